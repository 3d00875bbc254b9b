"""What happened to each table on one business day, as data, JSON and CSV. It holds no row's values: it is emailed."""

import csv
import io
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime

import msgspec

from tieout.history import Mute, RunSummary, UndeliveredAlert
from tieout.model.wording import counted
from tieout.report.formatting import FORMULA_SIGNS, LABELS, RANK, DisplayStatus
from tieout.types.tolerance import Status

ATTENTION: tuple[DisplayStatus, ...] = ("fail", "error", "missing", "unfinished", "accepted")
_WORDS: dict[DisplayStatus, tuple[str, str]] = {
    "fail": ("does not tie out", "do not tie out"),
    "error": ("could not be checked",) * 2,
    "missing": ("did not run",) * 2,
    "unfinished": ("has not finished", "have not finished"),
    "accepted": ("was published by hand", "were published by hand"),
    "warn": ("ties out with warnings", "tie out with warnings"),
    "pass": ("ties out", "tie out"),
    "idle": ("is not due yet", "are not due yet"),
}
_COLUMNS = (
    "pipeline", "part", "standing", "owner", "published", "source_rows", "target_rows", "missing", "extra", "changed",
    "seconds", "runs", "run_id", "causes", "findings", "skipped",
)  # fmt: skip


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
        counts = Counter(line.standing for line in self.lines)
        return {name: counts[name] for name in LABELS if counts[name]}

    @property
    def anything_ran(self) -> bool:
        return any(line.runs for line in self.lines)

    @property
    def standing(self) -> DisplayStatus:
        if not self.anything_ran:
            return "missing"
        worst = min(self.counts, key=RANK.__getitem__)
        return "warn" if worst == "pass" and self.undelivered else worst

    @property
    def verdict(self) -> Status:
        match self.standing:
            case "fail" | "warn" | "pass" as same:
                return same
            case "accepted":
                return "warn"
        return "error"

    @property
    def headline(self) -> str:
        if not self.anything_ran:
            return "Nothing ran"
        due = sum(line.standing != "idle" for line in self.lines)
        if troubled := sum(line.standing in ATTENTION for line in self.lines):
            return f"{troubled:,} of {counted(due, 'table')} need{'s' if troubled == 1 else ''} attention"
        tying = "1 table ties out" if due == 1 else f"All {due:,} tables tie out"
        return (
            f"{tying}{' so far' if 'idle' in self.counts else ''}{', with warnings' if self.standing == 'warn' else ''}"
        )

    @property
    def tally(self) -> str:
        """'2 do not tie out, 1 did not run, 11 tie out.'"""
        phrases = [f"{count:,} {_WORDS[name][count != 1]}" for name, count in self.counts.items()]
        if self.undelivered:
            phrases.append(f"{counted(len(self.undelivered), 'alert')} not delivered")
        return f"{', '.join(phrases) or 'No run was recorded for this day, and none was scheduled'}."

    def standing_as(self, *names: DisplayStatus) -> list[TableSummary]:
        return [line for line in self.lines if line.standing in names]


def as_json(night: NightSummary) -> str:
    summary = {"verdict": night.verdict, "headline": night.headline, "counts": night.counts}
    return msgspec.json.format(msgspec.json.encode(summary | msgspec.to_builtins(night)), indent=1).decode()


def as_csv(night: NightSummary) -> str:
    """One row a table. Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["day", *_COLUMNS])
    writer.writerows([str(night.day), *(_cell(getattr(line, name)) for name in _COLUMNS)] for line in night.lines)
    return f"\ufeff{text.getvalue()}"


def _cell(value: object) -> object:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        value = " | ".join(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS) else value
