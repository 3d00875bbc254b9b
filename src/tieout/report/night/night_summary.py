"""What happened to each table on one business day, as data, JSON and CSV. It holds no row's values: it is emailed."""

import csv
import io
from collections import Counter
from dataclasses import dataclass, field, fields
from datetime import date, datetime

import msgspec

from tieout.history import Mute, RunSummary, UndeliveredAlert
from tieout.model.staging import Changes
from tieout.model.wording import counted
from tieout.report.formatting import FORMULA_SIGNS, LABELS, RANK, DisplayStatus, figures
from tieout.types.tolerance import Status

ATTENTION: tuple[DisplayStatus, ...] = ("fail", "error", "missing", "unfinished", "undone", "accepted")
_WORDS: dict[DisplayStatus, tuple[str, str]] = {
    "fail": ("does not tie out", "do not tie out"),
    "error": ("could not be checked",) * 2,
    "missing": ("did not run",) * 2,
    "unfinished": ("has not finished", "have not finished"),
    "undone": ("had a publish taken back",) * 2,
    "accepted": ("was published by hand", "were published by hand"),
    "warn": ("ties out with warnings", "tie out with warnings"),
    "pass": ("ties out", "tie out"),
    "idle": ("is not due yet", "are not due yet"),
}
_COLUMNS = (
    "pipeline", "part", "standing", "owner", "published", "source_rows", "target_rows", "missing", "extra", "changed",
    "seconds", "runs", "run_id", "causes", "findings", "skipped",
)  # fmt: skip
_LATER_COLUMNS = ("outcome", "since", "open", "sweep", "is_table")
_CHANGES = tuple(count.name for count in fields(Changes))


@dataclass(frozen=True)
class OpenRun:
    """A run that did not tie out, and whose rows no later run has covered."""

    run_id: str
    day: date
    standing: DisplayStatus
    summary: str

    def __str__(self) -> str:
        return f"{LABELS[self.standing]}, {self.day}{f': {self.summary}' if self.summary else ''}"


@dataclass(frozen=True)
class TableSummary:
    """One table's day. The field names are those of the JSON and CSV exports."""

    pipeline: str
    part: str | None
    standing: DisplayStatus
    owner: str | None = None
    run_id: str | None = None  # of the run that decides its standing
    runs: int = 0
    published: bool = False
    outcome: str = ""
    source_rows: int | None = None
    target_rows: int | None = None
    missing: int | None = None
    extra: int | None = None
    changed: int | None = None
    seconds: float | None = None
    causes: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    month: list[DisplayStatus] = field(default_factory=list)  # 30 days, oldest first; empty if it has no runs
    is_table: bool = True  # and not a fault outside any table's steps, such as a dashboard's
    since: date | None = None  # the day of the deciding run, if that is an earlier one
    changes: Changes | None = None  # by the day's last publish
    sweep: str | None = None
    open: list[OpenRun] = field(default_factory=list)  # beside the deciding run

    @property
    def subject(self) -> str:
        return f"{self.pipeline} ({self.part})" if self.part else self.pipeline


@dataclass(frozen=True)
class NightSummary:
    day: date
    made_at: datetime
    lines: list[TableSummary]  # worst first
    backfills: list[RunSummary]  # made that night, for earlier days
    undelivered: list[UndeliveredAlert]
    mutes: list[Mute]

    @property
    def counts(self) -> dict[DisplayStatus, int]:
        counts = Counter(line.standing for line in self.lines if line.is_table)
        return {name: counts[name] for name in LABELS if counts[name]}

    @property
    def anything_ran(self) -> bool:
        return any(line.runs for line in self.lines)

    @property
    def standing(self) -> DisplayStatus:
        unrun: list[DisplayStatus] = [] if self.anything_ran else ["missing"]
        worst = min([*unrun, *(line.standing for line in self.lines)], key=RANK.__getitem__)
        return "warn" if worst == "pass" and self.undelivered else worst

    @property
    def verdict(self) -> Status:
        match self.standing:
            case "fail" | "warn" | "pass" as same:
                return same
            case "accepted" | "undone":
                return "warn"
        return "error"

    @property
    def headline(self) -> str:
        if not self.anything_ran:
            return "Nothing ran"
        due = sum(count for name, count in self.counts.items() if name != "idle")
        if troubled := sum(count for name, count in self.counts.items() if name in ATTENTION):
            return f"{troubled:,} of {counted(due, 'table')} need{'s' if troubled == 1 else ''} attention"
        tying = "1 table ties out" if due == 1 else f"All {due:,} tables tie out"
        if others := self._other_faults:
            return (
                f"{tying}, but {counted(others, 'other step')} failed" if due else f"{counted(others, 'step')} failed"
            )
        return (
            f"{tying}{' so far' if 'idle' in self.counts else ''}{', with warnings' if self.standing == 'warn' else ''}"
        )

    @property
    def tally(self) -> str:
        """'2 do not tie out, 1 did not run, 11 tie out.'"""
        phrases = [f"{count:,} {_WORDS[name][count != 1]}" for name, count in self.counts.items()]
        if others := self._other_faults:
            phrases.append(f"{counted(others, 'step')} outside any table failed")
        if self.undelivered:
            phrases.append(f"{counted(len(self.undelivered), 'alert')} not delivered")
        return f"{', '.join(phrases) or 'No run was recorded for this day, and none was scheduled'}."

    @property
    def _other_faults(self) -> int:
        return sum(not line.is_table for line in self.lines)

    def standing_as(self, *names: DisplayStatus) -> list[TableSummary]:
        return [line for line in self.lines if line.standing in names]


def as_json(night: NightSummary) -> str:
    summary = {"verdict": night.verdict, "headline": night.headline, "counts": night.counts}
    backfills = {"backfills": list(map(figures, night.backfills))}
    return msgspec.json.format(msgspec.json.encode(summary | msgspec.to_builtins(night) | backfills), indent=1).decode()


def as_csv(night: NightSummary) -> str:
    """One row a table. Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["day", *_COLUMNS, *_CHANGES, *_LATER_COLUMNS])
    for line in night.lines:
        cells = [getattr(line, name) for name in _COLUMNS] + [getattr(line.changes, name, None) for name in _CHANGES]
        writer.writerow(map(_cell, [night.day, *cells, *(getattr(line, name) for name in _LATER_COLUMNS)]))
    return f"\ufeff{text.getvalue()}"


def _cell(value: object) -> object:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        value = " | ".join(map(str, value))
    elif isinstance(value, date):
        value = str(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS) else value
