"""How a run stands in a list. An accepted run is never a pass, and one still at work is not yet an error."""

from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from tieout.history import RunSummary
    from tieout.model.record import RunRecord

Standing: TypeAlias = Literal["fail", "error", "missing", "unfinished", "accepted", "warn", "pass", "idle"]

# Worst first.
LABELS: dict[Standing, str] = {
    "fail": "Does not tie out",
    "error": "Could not be checked",
    "missing": "Did not run",
    "unfinished": "Not finished",
    "accepted": "Published by hand",
    "warn": "Ties out, with warnings",
    "pass": "Ties out",
    "idle": "Not due yet",
}
RANK: dict[Standing, int] = {name: rank for rank, name in enumerate(LABELS)}


def of(run: "RunRecord | RunSummary") -> Standing:
    if run.accepted:
        return "accepted"
    return "unfinished" if run.verdict == "error" and not run.finished_at else run.verdict
