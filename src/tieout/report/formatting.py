"""Values, times and statuses, as pages and lists show them."""

import unicodedata
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

import msgspec

if TYPE_CHECKING:
    from tieout.history import RunSummary
    from tieout.model.record import RunRecord

MAX_CHARACTERS = 200
_LEAD_IN = 40

# A verdict, or else accepted, undone, unfinished, missing or not due. The JSON and CSV exports call it `standing`.
DisplayStatus: TypeAlias = Literal[
    "fail", "error", "missing", "unfinished", "undone", "accepted", "warn", "pass", "idle"
]

# Worst first.
LABELS: dict[DisplayStatus, str] = {
    "fail": "Does not tie out",
    "error": "Could not be checked",
    "missing": "Did not run",
    "unfinished": "Not finished",
    "undone": "Taken back",
    "accepted": "Published by hand",
    "warn": "Ties out, with warnings",
    "pass": "Ties out",
    "idle": "Not due yet",
}
RANK: dict[DisplayStatus, int] = {name: rank for rank, name in enumerate(LABELS)}
FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # to a spreadsheet; with their full-width forms


def printable(value: str, other: str | None = None) -> str:
    """A long value is cut around the place where it leaves `other`. Characters that print nothing are spelt out."""
    start = 0
    if len(value) > MAX_CHARACTERS and other is not None:
        unequal = (index for index, (one, two) in enumerate(zip(value, other, strict=False)) if one != two)
        start = max(0, next(unequal, min(len(value), len(other))) - _LEAD_IN)
    end = start + MAX_CHARACTERS
    text = "".join(map(_visible, value[start:end]))
    return f"{'…' if start else ''}{text}{'…' if end < len(value) else ''}"


def with_blanks_shown(text: str) -> str:
    return text if text == text.strip() else f'"{text}"'


def literal(value: object) -> str:
    """A value as a list shows it. Text is quoted where it would be taken for NULL, or its blanks would not show."""
    if not isinstance(value, str):
        return "NULL" if value is None else str(value)
    text = printable(value)
    return f'"{text}"' if not text or text != text.strip() or text.upper() == "NULL" or "," in text else text


def _visible(character: str) -> str:
    unseen = character != " " and unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs", "Zl", "Zp")
    return ascii(character)[1:-1] if unseen else character


def count(rows: int | None) -> str:
    return "" if rows is None else f"{rows:,}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(at: datetime, zone: str | None = None) -> str:
    return f"{at.astimezone(ZoneInfo(zone) if zone else UTC):%Y-%m-%d %H:%M %Z}"


def long_day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def short_day(day: date) -> str:
    return f"{day.day} {day:%b}"


def figures(run: "RunSummary") -> dict[str, Any]:
    """A summary for JSON, without what only the pages need."""
    return {name: value for name, value in msgspec.to_builtins(run).items() if name not in ("extent", "suites")}


def status_of(run: "RunRecord | RunSummary") -> DisplayStatus:
    if run.accepted:
        return "undone" if run.undoes else "accepted"
    return "unfinished" if run.is_unfinished else run.verdict
