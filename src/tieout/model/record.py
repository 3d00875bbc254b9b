"""The run record: all that is known about one run. Reports and alerts are made from it alone."""

import re
import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

import msgspec

from tieout.config.pipeline import RECONCILE, Mode
from tieout.errors import ErrorKind, TieoutError, TransientError, kind_of
from tieout.model.check import Check
from tieout.model.period import Period, Reads
from tieout.model.selection import Filter
from tieout.model.staging import Changes, Staging
from tieout.types.tolerance import SEVERITY, Status

LISTING, STAGE, PUBLISH = "tables", "stage", "publish"
OLD_VALUES = "the old values"  # the source of an undo
FORMAT = 2
EXIT_STATUS: dict[Status, int] = {"pass": 0, "warn": 0, "fail": 1, "error": 2}


@dataclass(frozen=True)
class Sample:
    """One differing row. `source` and `target` hold all its columns, or for a changed row those that differ."""

    kind: Literal["missing", "extra", "changed"]
    key: dict[str, str | None]
    source: dict[str, str | None]
    target: dict[str, str | None]
    tolerated: bool = False


@dataclass(frozen=True)
class Rows:
    """Counts are None where they were not measured."""

    source: int | None = None
    target: int | None = None
    missing: int | None = None
    extra: int | None = None
    changed: int | None = None
    tolerated: int = 0  # of the changed rows
    unexplained: int = 0  # differing rows that no named cause fits
    late: int = 0  # rows that differed at first, and agreed at a second look
    read: int | None = None  # rows before a transform
    mapped: dict[str, int] = field(default_factory=dict)  # values changed on purpose, by column
    by_column: dict[str, int] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)


@dataclass(frozen=True)
class Cause:
    kind: str
    column: str | None
    rows: int
    summary: str  # never holds a row's values
    example: str | None = None  # may hold a row's values


@dataclass(frozen=True)
class Bridge:
    """Where the gap in a total comes from. The three parts add up to it exactly."""

    column: str
    gap: str
    missing: str
    extra: str
    changed: str


@dataclass(frozen=True)
class Sweep:
    """The slice of its table that an incremental run compared beside the new rows."""

    rows: int
    increment: int  # rows that the watermark alone would have given
    is_whole: bool
    deleted: int | None = None  # rows that only the target has. None where that cannot be told
    round_began_at: datetime | None = None  # of the last round that covered the whole table
    round_ended_at: datetime | None = None


@dataclass(frozen=True)
class Acceptance:
    reason: str
    by: str
    at: datetime


@dataclass(frozen=True)
class Fault:
    """An error, as a record keeps it."""

    step: str
    message: str  # never holds a secret, but a server's words in it may quote a value
    transient: bool = False
    setup: bool = False  # a mistake in the settings
    kind: ErrorKind = ErrorKind.OTHER
    place: str = ""  # the connection or store that failed
    summary: str = ""  # never holds a row's values
    from_airflow: bool = False  # a callback wrote it, because no task of Tieout's could

    @classmethod
    def of(cls, error: BaseException, step: str) -> "Fault":
        if isinstance(error, TieoutError):
            is_transient, is_setup = isinstance(error, TransientError), error.kind is ErrorKind.SETUP
            return cls(step, str(error), is_transient, is_setup, error.kind, error.place, error.summary)
        name, kind = type(error).__name__, kind_of(error)
        # Its own text may hold a secret.
        text = (
            f"Unexpected {name}. The log has its traceback." if isinstance(error, Exception) else f"Stopped by {name}."
        )
        return cls(step, text, kind=kind, summary=text)

    def as_error(self) -> TieoutError:
        error = TransientError if self.transient else TieoutError
        return error(self.message, self.kind, place=self.place, summary=self.summary)


def now() -> datetime:
    return datetime.now(UTC)


def new_run_id(name: str) -> str:
    stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]
    return f"{stem}-{now():%Y%m%d}-{secrets.token_hex(4)}"


@dataclass(frozen=True, kw_only=True)
class StageResult:
    """What the stage step measured and staged. Its checks are not judged yet."""

    key: tuple[str, ...] = ()
    scope: tuple[Filter, ...] = ()  # the rows of the target that the run covers
    where: str | None = None  # limits them further, in the target's SQL
    source_columns: dict[str, str] = field(default_factory=dict)  # name to type
    rows: Rows = field(default_factory=Rows)
    checks: list[Check] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    bridges: list[Bridge] = field(default_factory=list)
    covered: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    sql: dict[str, str] = field(default_factory=dict)
    changes: Changes | None = None  # None where the target can only be overwritten
    sweep: Sweep | None = None
    diff_files: tuple[str, ...] = ()  # of every differing row: `compare`'s file, or paths in the report store
    read_all: bool = False  # no window, watermark or date in the settings left any row out
    staging: Staging | None = None


@dataclass(frozen=True, kw_only=True)
class RangeResult(StageResult):
    fingerprint: str | None = None  # of the source's rows, where the ranges cannot share a snapshot
    seconds: dict[str, float] = field(default_factory=dict)
    errors: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class Split:
    """A table cut into key ranges, and what each has staged so far."""

    ranges: list[Filter]
    snapshot: str | None = None
    generation: int = 0  # of the target, noted before the snapshot was taken
    is_lost: bool = False  # the snapshot
    staged: dict[int, RangeResult] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRecord(StageResult):
    """One table's run. Only `runner.recorder.Recorder` makes a changed one."""

    id: str
    pipeline: str | None = None
    part: str | None = None  # which table or hop, in a pipeline that has several
    owner: str | None = None
    tags: tuple[str, ...] = ()
    mode: Mode = "verify"
    source: str = ""
    target: str = ""
    day: date | None = None
    period: Period | None = None
    windowed: bool = False
    reads: Reads | None = None  # None in records that are older than this field
    lookback: timedelta = timedelta(0)  # how far before its period it reads
    repair: bool = False
    undoes: str | None = None  # the run that this one took back
    undone_by: str | None = None
    plan_id: str | None = None  # shared by the tables of one run, and by a run that resumes it
    settings_hash: str | None = None
    dag_id: str | None = None
    dag_run_id: str | None = None
    log_url: str | None = None  # of the Airflow task that last worked on this run
    started_at: datetime = field(default_factory=now)
    finished_at: datetime | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    required: list[str] = field(default_factory=lambda: [RECONCILE])  # the steps that publishing waits for
    done: list[str] = field(default_factory=list)
    data_docs: dict[str, str] = field(default_factory=dict)  # suite to page
    split: Split | None = None
    publishing: bool = False  # the commit has begun, and only the target knows how it ended
    published: bool = False
    accepting: Acceptance | None = None  # becomes `accepted` if that commit went through
    accepted: Acceptance | None = None
    errors: list[Fault] = field(default_factory=list)
    format: int = FORMAT

    @property
    def is_done(self) -> bool:
        return self.published or (self.mode == "verify" and self.ties_out)

    @property
    def is_unfinished(self) -> bool:  # in progress or killed, with no error to say otherwise
        return self.verdict == "error" and not self.finished_at and not self.errors

    @property
    def is_stand_in(self) -> bool:  # for a DAG run or a task in which Tieout checked nothing
        return not self.required and not self.checks and self.dag_id is not None

    @property
    def pending(self) -> list[str]:
        return [step for step in self.required if step not in self.done]

    @property
    def checks_verdict(self) -> Status:
        statuses: list[Status] = [check.status for check in self.checks]
        statuses.append("error" if self.errors or self.pending else "pass")
        return max(statuses, key=SEVERITY.__getitem__)

    @property
    def verdict(self) -> Status:
        """Of the table that readers see, so a transfer that has not been published never passes."""
        if self.accepted:
            return "warn"
        is_owed = self.mode != "verify" and not self.published
        return max(self.checks_verdict, "error" if is_owed else "pass", key=SEVERITY.__getitem__)

    @property
    def passes_checks(self) -> bool:
        return self.checks_verdict in ("pass", "warn")

    @property
    def ties_out(self) -> bool:
        return not self.accepted and self.verdict in ("pass", "warn")

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = msgspec.to_builtins(replace(self, staging=None, split=None))
        del fields["split"], fields["accepting"]
        return {"verdict": self.verdict, **fields, "staging": self.staging and self.staging.table}
