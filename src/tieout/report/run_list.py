"""A list of runs, for a terminal or a script."""

from collections.abc import Sequence

import msgspec

from tieout.history import RunSummary
from tieout.report import formatting

_HEADINGS = ("Run", "Day", "Verdict", "Published", "Source rows", "Target rows", "Time")
_FIRST_FIGURE = 4


def as_json(runs: Sequence[RunSummary]) -> str:
    listed = [{"standing": formatting.status_of(run), **formatting.figures(run)} for run in runs]
    return msgspec.json.encode({"runs": listed}).decode()


def as_text(runs: Sequence[RunSummary], pipeline: str | None = None) -> str:
    """One line a run, never wrapped or cut: ids get copied, and lines get piped to grep."""
    if not runs:
        return f"No run {f'of {pipeline} ' if pipeline else ''}is stored."
    rows = [_HEADINGS, *map(_row, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{'<' if index < _FIRST_FIGURE else '>'}{width}" for index, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, forms)) for row in rows)


def _row(run: RunSummary) -> tuple[str, ...]:
    return (
        f"{run.id} ({formatting.printable(run.part)})" if run.part else run.id,
        str(run.day or ""),
        formatting.LABELS[formatting.status_of(run)],
        "yes" if run.published else "no" if run.finished_at else "unknown",
        formatting.count(run.source_rows),
        formatting.count(run.target_rows),
        formatting.duration(run.seconds),
    )
