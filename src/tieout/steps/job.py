"""One table's transfer for one period."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from time import perf_counter
from zoneinfo import ZoneInfo

from tieout.config.address import Address, without_secrets
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline
from tieout.config.reconciliation import Reconciliation
from tieout.errors import ConfigError, suggestion
from tieout.model.period import Period
from tieout.model.record import Fault, RunRecord, new_run_id
from tieout.model.selection import Filter, Progress, Selection, no_progress
from tieout.model.staging import Destination
from tieout.types.column import Column

# PostgreSQL's array literals also start with two braces, so only a lower-case word counts.
_PLACEHOLDER = re.compile(r"(?<!\{)\{\{ *([a-z_]+) *\}\}|\$\{(?:bdp\.system\.)?bizdate\}")


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    period: Period
    connections: Connections = field(default_factory=Connections)
    part: str | None = None
    backfill: bool = False  # the user chose the day
    progress: Progress = no_progress
    range: Filter | None = None  # of a table that is split
    snapshot: str | None = None  # that its ranges share

    def for_part(self, part: str | None) -> "Job":
        """One table of many, or one hop."""
        whole = self.pipeline
        return replace(
            self, pipeline=whole.for_table(part) if whole.source.tables and part else whole.hops()[part], part=part
        )

    @property
    def dates(self) -> dict[str, str]:
        day, ends = self.period.business_day, {"start": self.period.start, "end": self.period.end}
        zones: dict[str, tzinfo] = {"": ZoneInfo(self.period.zone), "_utc": UTC}
        moments = {
            f"{end}{mark}": wall_clock(moment, zone) for end, moment in ends.items() for mark, zone in zones.items()
        }
        return {"day": f"{day}", "day_nodash": f"{day:%Y%m%d}", **moments}

    def dated(self, text: str) -> str:
        def fill(match: re.Match[str]) -> str:
            if (name := match[1] or "day_nodash") in self.dates:
                return self.dates[name]
            if " " in match[0]:
                raise ConfigError(f"Unknown placeholder {match[0]}.{suggestion(name, self.dates)}")
            return match[0]

        return _PLACEHOLDER.sub(fill, text)

    @property
    def addresses(self) -> tuple[Address, Address]:
        return self.connections.address(self.pipeline.source.connection), self.target_address

    @property
    def target_address(self) -> Address:
        return self.connections.address(self.pipeline.target.connection)

    @property
    def source(self) -> Selection:
        given = self.pipeline.source
        table, query, where = (text and self.dated(text) for text in (given.table, given.query, given.where))
        return Selection(table, query, where, given.options)

    @property
    def target(self) -> Selection:
        given = self.pipeline.target
        return Selection(self.dated(given.table), None, given.where and self.dated(given.where), given.options)

    @property
    def destination(self) -> Destination:
        given = self.pipeline.target
        return Destination(
            without_secrets(given.connection), self.dated(given.table), given.staging_schema, given.options
        )

    def reconciliation(self, columns: Sequence[Column]) -> Reconciliation:
        """In a pipeline of many tables, a column to ignore or to mask need not be in each."""
        given = self.pipeline.reconcile
        if not self.pipeline.source.tables:
            return given
        known = {column.name.casefold() for column in columns}
        names = {"ignore": given.ignore, "mask": given.mask}
        present = {key: tuple(name for name in listed if name.casefold() in known) for key, listed in names.items()}
        return given.model_copy(update=present)

    def new_record(self) -> RunRecord:
        pipeline = self.pipeline
        return RunRecord(
            new_run_id(pipeline.name),
            pipeline.name,
            self.part,
            owner=pipeline.owner,
            tags=pipeline.tags,
            mode=pipeline.mode,
            source=f"{without_secrets(pipeline.source.connection)}: {self.source.table or 'query'}",
            target=f"{self.destination.connection}: {self.destination.table}",
            day=self.period.business_day,
            period=self.period,
            windowed=bool(pipeline.window or pipeline.incremental or pipeline.target.partition),
            required=pipeline.required_steps,
        )


def wall_clock(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).replace(tzinfo=None).isoformat(" ")


@contextmanager
def recording(record: RunRecord, step: str) -> Iterator[None]:
    """Time a step, and keep its error. A step that is tried again starts clean."""
    record.errors = [fault for fault in record.errors if fault.step != step]
    started = perf_counter()
    try:
        yield
    except BaseException as error:
        record.errors.append(Fault.of(error, step))
        raise
    finally:
        record.seconds[step] = round(perf_counter() - started, 3)
