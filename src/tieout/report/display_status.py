"""The status that lists and reports show: a verdict, or else accepted, unfinished, missing or not due.

The JSON and CSV exports call it `standing`.
"""

from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from tieout.history import RunSummary
    from tieout.model.record import RunRecord

DisplayStatus: TypeAlias = Literal["fail", "error", "missing", "unfinished", "accepted", "warn", "pass", "idle"]

# Worst first.
LABELS: dict[DisplayStatus, str] = {
    "fail": "Does not tie out",
    "error": "Could not be checked",
    "missing": "Did not run",
    "unfinished": "Not finished",
    "accepted": "Published by hand",
    "warn": "Ties out, with warnings",
    "pass": "Ties out",
    "idle": "Not due yet",
}
RANK: dict[DisplayStatus, int] = {name: rank for rank, name in enumerate(LABELS)}


def of(run: "RunRecord | RunSummary") -> DisplayStatus:
    if run.accepted:
        return "accepted"
    return "unfinished" if run.verdict == "error" and not run.finished_at else run.verdict
