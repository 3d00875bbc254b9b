"""A pipeline for one period, and each of its tables with its settings merged."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, timedelta, tzinfo
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

from tieout.config.address import Address, without_secrets
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline, Scheduled
from tieout.config.reconciliation import Reconciliation
from tieout.errors import ConfigError, suggestion
from tieout.model.period import Period, Reads, wall_clock
from tieout.model.selection import Filter, OtherSide, Progress, Selection, no_progress
from tieout.model.staging import Destination
from tieout.types.column import Column, find

# PostgreSQL's array literals also start with two braces, so only a lower-case word counts.
PLACEHOLDER = re.compile(r"(?<!\{)\{\{ *([a-z_]+) *\}\}|\$\{(?:bdp\.system\.)?bizdate\}")


@dataclass(frozen=True)
class DifferingRows:
    columns: tuple[Column, ...]
    batches: Iterable[Any]  # of Arrow text, made as they are read
    count: int


Export = Callable[[DifferingRows], str | None]  # gives the place where it put them


@dataclass(frozen=True)
class Job:
    """What a user or a schedule asks for."""

    pipeline: Pipeline
    period: Period
    connections: Connections = field(default_factory=Connections)
    backfill: bool = False  # the user chose the day
    progress: Progress = no_progress
    repair: bool = False  # compare the whole selection, and apply the difference

    def for_part(self, part: str | None) -> "TableJob":
        """One table of many, one hop, or with None the only table."""
        whole, has_many = self.pipeline, bool(self.pipeline.source.tables)
        own = whole.for_table(part) if has_many and part else whole.hops()[part]
        shared = (*own.reconcile.mask, *whole.reconcile.ignore, *whole.values) if has_many else ()
        inherited = own.masks - {name.casefold() for hop in whole.then for name in hop.reconcile.mask}
        optional = shared or (() if own is whole else inherited)
        first_hop = whole if whole.then and own is not whole else None
        if self.repair and own.target.query:
            raise ConfigError("A target that is a query cannot be repaired.")
        if self.repair and own.mode == "verify":
            own = own.model_copy(update={"mode": "replace"})
        asked = (self.period, self.connections, self.backfill, self.progress, self.repair)
        return TableJob(own, *asked, part, whole if has_many else None, (*optional,), first_hop)

    @property
    def dates(self) -> dict[str, str]:
        """The value of each placeholder."""
        day, ends = self.period.business_day, {"start": self.period.start, "end": self.period.end}
        zones: dict[str, tzinfo] = {"": ZoneInfo(self.period.zone), "_utc": UTC}
        moments = {
            f"{end}{mark}": wall_clock(moment, zone) for end, moment in ends.items() for mark, zone in zones.items()
        }
        return {"day": f"{day}", "day_nodash": f"{day:%Y%m%d}", **moments}

    def dated(self, text: str) -> str:
        """`text` with its placeholders filled in."""

        def fill(match: re.Match[str]) -> str:
            if (name := match[1] or "day_nodash") in self.dates:
                return self.dates[name]
            if " " in match[0]:
                raise ConfigError(f"Unknown placeholder {match[0]}.{suggestion(name, self.dates)}")
            return match[0]

        return PLACEHOLDER.sub(fill, text)

    def is_dated(self, text: str | None) -> bool:
        return text is not None and self.dated(text) != text

    @property
    def source_address(self) -> Address:
        return self.connections.address(self.pipeline.source.connection)

    @property
    def target_address(self) -> Address:
        return self.connections.address(self.pipeline.target.connection)


@dataclass(frozen=True)
class TableJob(Job):
    """One source and one target. Its `pipeline` has the table's or the hop's own settings merged in."""

    part: str | None = None
    all_tables: Pipeline | None = None  # for one table of many
    optional_columns: tuple[str, ...] = ()  # named by settings that it shares with other tables or hops
    first_hop: Pipeline | None = None  # for a later hop
    range: Filter | None = None  # of a table that is split
    snapshot: str | None = None  # that its ranges share
    export: Export | None = None
    other_side: OtherSide = field(default_factory=OtherSide)  # the target, once it has been opened

    @property
    def is_one_of_many(self) -> bool:
        return self.all_tables is not None

    @property
    def source(self) -> Selection:
        given = self.pipeline.source
        table, query, where = (text and self.dated(text) for text in (given.table, given.query, given.where))
        return Selection(table, query, where, given.file, given.http, self.other_side)

    @property
    def target(self) -> Selection:
        given = self.pipeline.target
        table, query, where = (text and self.dated(text) for text in (given.table, given.query, given.where))
        return Selection(table or None, query, where, given.file)

    @property
    def destination(self) -> Destination:
        given = self.pipeline.target
        connection, table = without_secrets(given.connection), self.dated(given.table)
        return Destination(connection, table, given.staging_schema, given.partition, given.file)

    @property
    def is_of_one_period(self) -> bool:
        """Whether a partition or a placeholder keeps the run from the rows of other periods."""
        source, target = self.pipeline.source, self.pipeline.target
        texts = [source.where, target.table, target.where]
        if self.pipeline.mode != "replace":  # a replace leaves nothing of what another day's source gave
            texts += [source.table, source.query, self.pipeline.transform.sql if self.pipeline.transform else None]
        return bool(target.partition) or any(map(self.is_dated, texts))

    @property
    def lookback(self) -> timedelta:
        """How far before its period it covers the rows of earlier runs."""
        window = None if self.is_of_one_period else self.pipeline.window
        return (window and window.lookback) or timedelta(0)

    @property
    def reads(self) -> Reads:
        if self.pipeline.window or self.is_of_one_period:
            return "period"
        if self.pipeline.incremental and not self.repair:
            return "period" if self.backfill else "new"
        return "all"

    @property
    def route(self) -> tuple[str, str]:
        """The source and the target, as people read them."""
        source = f"{without_secrets(self.pipeline.source.connection)}: {self.source.table or 'query'}"
        return source, f"{self.destination.connection}: {self.destination.table or 'query'}"

    @property
    def settings_hash(self) -> str:
        """Changes with any setting that bears on the rows or their checks, and with where the connections lead."""
        places = [self.source_address.identity, self.target_address.identity]
        unused = dict.fromkeys(Scheduled.model_fields, True) | {end: {"connection"} for end in ("source", "target")}
        named = [
            *(f"checks/{check.name}.sql" for check in self.pipeline.checks),
            *(f"expectations/{suite}.json" for suite in self.pipeline.expectations),
            *(f"expectations/{suite.replace('.', '/')}.json" for suite in self.pipeline.expectations if "." in suite),
        ]
        files = [self.transform_code, *map(self._text_of, named)]
        return short_hash(places, files, self.pipeline.model_dump(exclude=unused, warnings=False))

    @property
    def origin(self) -> str:
        """A hash of where the rows come from, whichever day is read."""
        given = self.pipeline.source
        return short_hash(self.source_address.identity, given.table, given.query, given.where)

    @property
    def transform_code(self) -> str:
        transform = self.pipeline.transform
        return (transform.sql or self._text_of((transform.python or "").rpartition(":")[0])) if transform else ""

    def _text_of(self, file: str) -> str:
        path = self.connections.folder / file
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def zone_of(self, column: str) -> str:
        """The zone of this column's times, where they have none."""
        pipeline = self.pipeline
        for by in (pipeline.window, pipeline.incremental, pipeline.lag):
            names = (by.column, pipeline.renamed(by.column)) if by and by.column else ()
            if by and by.timezone and column.casefold() in map(str.casefold, names):
                return by.timezone
        return pipeline.naive_timezone or self.period.zone

    def applicable(self, names: Iterable[str], columns: Sequence[Column]) -> tuple[str, ...]:
        """`names`, less the optional ones that this table lacks."""
        return tuple(name for name in names if name not in self.optional_columns or find(columns, name))

    def reconciliation(self, columns: Sequence[Column]) -> Reconciliation:
        """`reconcile`, in terms of these columns."""
        given, masks = self.pipeline.reconcile, self.pipeline.masks
        masked = tuple(column.name for column in columns if column.name.casefold() in masks)
        return given.model_copy(update={"ignore": self.applicable(given.ignore, columns), "mask": masked})


def short_hash(*facts: object) -> str:
    return sha256(ascii(facts).encode()).hexdigest()[:16]
