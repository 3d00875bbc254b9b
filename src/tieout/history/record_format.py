"""A run record as it is stored: its JSON, in this format or the first, and the summary that is kept beside it."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal, Self

import msgspec

from tieout.config.fields import Settings
from tieout.errors import ErrorKind, TieoutError
from tieout.model.check import null_counts
from tieout.model.period import Reads
from tieout.model.record import RunRecord
from tieout.types.tolerance import Status


class _Header(msgspec.Struct):
    format: int = 1


def encode(record: RunRecord) -> str:
    return msgspec.json.encode(record, enc_hook=lambda settings: settings.model_dump(mode="json")).decode()


def decode(run_id: str, stored: str) -> RunRecord:
    try:
        if msgspec.json.decode(stored, type=_Header).format == 1:
            return msgspec.convert(_upgraded(msgspec.json.decode(stored)), RunRecord, dec_hook=_settings, str_keys=True)
        return msgspec.json.decode(stored, type=RunRecord, dec_hook=_settings)
    except msgspec.DecodeError as error:
        raise TieoutError(f"Cannot read the record of run '{run_id}': {error}. Did a newer Tieout write it?") from None


def _settings(model: type[Settings], stored: Any) -> Settings:
    return model.model_validate(stored)


def _upgraded(record: dict[str, Any]) -> dict[str, Any]:
    for fault in record.get("errors", ()):
        kind = ErrorKind.SETUP if fault["setup"] else ErrorKind.TRANSIENT if fault["transient"] else ErrorKind.OTHER
        fault |= {"kind": kind.value, "summary": fault["message"] if fault["setup"] else TieoutError("").summary}
    if staging := record.get("staging"):
        options = staging["destination"].pop("options")
        staging["destination"] |= {"partition": options.pop("partition", None), "file": options or None}
        staging["state"] = staging.pop("position")
        staging["tables"] = [{"name": staged.pop("table"), **staged} for staged in staging.pop("parts")]
    for result in (record.get("split") or {}).get("staged", {}).values():
        _upgraded(result)
    return record


class Extent(msgspec.Struct, frozen=True, omit_defaults=True):
    """The rows of its table that a run speaks for."""

    rows: Reads | Literal["none"] = "all"  # none for a fault outside any table's steps
    start: datetime | None = None  # of its period
    end: datetime | None = None
    lookback: timedelta = timedelta(0)
    read_all: bool = False  # whatever it was meant to read
    round_began_at: datetime | None = None  # of the last sweep that has covered the whole table
    verifies: bool = False
    in_doubt: bool = False  # whether its commit went through
    has_error: bool = False
    undoes: str | None = None
    undone_by: str | None = None
    may_be: Reads | None = None  # an older record does not tell an increment, or a day in a filter or a name

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        reads = record.reads or ("period" if record.windowed else "all")
        may_be: Reads | None = None if record.scope else "new" if record.windowed else "period"
        return cls(
            reads if record.required or record.undoes else "none",
            record.period.start if record.period else None,
            record.period.end if record.period else None,
            record.lookback,
            record.read_all,
            record.sweep.round_began_at if record.sweep else None,
            record.mode == "verify",
            record.publishing,
            bool(record.errors),
            record.undoes,
            record.undone_by,
            may_be if record.required and not record.reads else None,
        )


@dataclass(frozen=True, slots=True)
class RunSummary:
    """The few figures of a run that lists and charts need, so that its record need not be decoded."""

    id: str
    pipeline: str | None
    part: str | None
    day: date | None
    started_at: datetime
    finished_at: datetime | None
    verdict: Status
    published: bool
    accepted: bool
    source_rows: int | None
    target_rows: int | None
    seconds: float  # of all steps
    amount_totals: dict[str, str]  # of the source, by column, exact
    null_rates: dict[str, float]  # of the source, by column, from 0 to 1
    extent: Extent = field(default_factory=Extent)
    suites: tuple[str, ...] = ()  # that have Data Docs

    @property
    def undoes(self) -> str | None:
        return self.extent.undoes

    @property
    def is_unfinished(self) -> bool:
        return self.verdict == "error" and not self.finished_at and not self.extent.has_error

    def covering(self, rows: Reads) -> "RunSummary":
        return replace(self, extent=msgspec.structs.replace(self.extent, rows=rows))


def trends(record: RunRecord) -> tuple[dict[str, str], dict[str, float]]:
    totals, rates = {}, {}
    for check in record.checks:
        if check.group or check.column is None or check.source is None:
            continue
        if check.name == "amount_total":
            totals[check.column] = check.source
        elif check.name == "null_rate":
            nulls, rows = null_counts(check.source)
            rates[check.column] = nulls / (rows or 1)
    return totals, rates
