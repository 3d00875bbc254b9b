"""A measured check, and the one rule that judges it."""

from dataclasses import dataclass, replace
from fractions import Fraction

from tieout.types.tolerance import SEVERITY, Status, Tolerance
from tieout.types.values import distance, number

MEASURED = ("schema", "storable", "row_count", "null_rate", "duplicates", "date_range", "amount_total", "rows")
GUARD = "guard"  # a refusal to publish
CLOCK_CHANGE = "clock_change"
FIGURES = ("row_count", "null_rate", "duplicates", "date_range", "amount_total")


@dataclass(frozen=True)
class Check:
    name: str
    column: str | None = None
    status: Status = "error"  # until it is judged
    source: str | None = None
    target: str | None = None
    part: str | None = None  # which end of a date range; the name of a SQL check, a suite or a guard
    group: str | None = None
    tolerance: Tolerance | None = None
    faults: int = 0  # counted things that are wrong
    doubts: int = 0  # counted things that deserve a warning
    summary: str = ""  # never holds a row's values
    example: str | None = None  # may hold a row's values


def judge(check: Check, exact: bool = False) -> Check:
    """Give a measured check its status. With `exact`, nothing is tolerated and a warning fails."""
    tolerance = Tolerance() if exact else check.tolerance or Tolerance()
    if check.name == "rows":
        status = tolerance.status(check.faults, int(check.source or 0))
    elif check.faults:
        status = "fail"
    elif check.name not in FIGURES or check.source == check.target:
        status = "pass"
    elif check.name == "null_rate":
        status = _null_rate_status(check, tolerance)
    else:
        status = tolerance.status(distance(check.source, check.target), number(check.source) or 0)
    if check.doubts:
        status = max(status, "fail" if exact else "warn", key=SEVERITY.__getitem__)
    return replace(check, status=status)


def null_counts(figure: str | None) -> tuple[int, int]:
    """A null rate is kept as 'nulls/rows', so that it is exact."""
    nulls, _, rows = (figure or "0/0").partition("/")
    return int(nulls), int(rows)


def _null_rate_status(check: Check, tolerance: Tolerance) -> Status:
    (nulls, rows), (target_nulls, target_rows) = null_counts(check.source), null_counts(check.target)
    # Lost rows move the count or the rate, and are the row count's to report. New NULLs move both.
    rate_gap = Fraction(target_nulls, target_rows or 1) - Fraction(nulls, rows or 1)
    return tolerance.status(min(abs(rate_gap) * (rows or 1), Fraction(abs(target_nulls - nulls))), rows)
