"""How much two figures may differ."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["pass", "warn", "error", "fail"]
# A known mismatch outranks a check that could not run: either way, the data does not tie out.
SEVERITY: dict[Status, int] = {"pass": 0, "warn": 1, "error": 2, "fail": 3}

SECONDS: dict[str, Fraction | int] = {"ms": Fraction(1, 1000), "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LIMIT = re.compile(r"(\d[\d_]*\.?\d*|\.\d+)([eE][+-]?\d{1,2})? ?(%|ms|s|min|m|h|d)?", re.ASCII)


@dataclass(frozen=True)
class Limit:
    amount: Fraction
    unit: Literal["absolute", "relative", "time"]

    def of(self, base: Fraction) -> Fraction:
        return self.amount * abs(base) if self.unit == "relative" else self.amount


@cache
def limit(text: str) -> Limit:
    """Read `0.50`, `0.1%` or `5m`."""
    if not (match := _LIMIT.fullmatch(text)):
        raise ValueError(f"'{text}' is not an amount such as 0.50, a share such as 0.1% or a time such as 5m")
    amount = Fraction(Decimal(match[1] + (match[2] or "")))
    if match[3] == "%":
        return Limit(amount / 100, "relative")
    return Limit(amount * SECONDS[match[3]], "time") if match[3] else Limit(amount, "absolute")


@dataclass(frozen=True)
class Tolerance:
    """A gap above `warn` is a warning, and one above `fail` a failure."""

    warn: str = "0"
    fail: str = "0"

    def status(self, gap: Fraction | Decimal | int | None, base: Fraction | Decimal | int) -> Status:
        if gap is None:
            return "fail"
        size, whole = abs(Fraction(gap)), Fraction(base)
        if size > limit(self.fail).of(whole):
            return "fail"
        return "warn" if size > limit(self.warn).of(whole) else "pass"

    @property
    def units(self) -> set[str]:
        return {found.unit for found in map(limit, (self.warn, self.fail)) if found.amount}

    def __str__(self) -> str:
        return self.fail if self.warn == self.fail else f"warn {self.warn}, fail {self.fail}"
