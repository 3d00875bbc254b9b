"""How far an incremental pipeline has come. Its bookmark is stored in the publishing transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from itertools import chain
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import ConfigError
from tieout.extract import windows
from tieout.model.job import TableJob, short_hash
from tieout.model.selection import Figure
from tieout.reconcile.aggregator import decimals
from tieout.reconcile.measure import Reading
from tieout.types.cells import Cells, matching
from tieout.types.column import Column, Kind, Pair, find
from tieout.types.zones import to_utc


@dataclass(frozen=True)
class Bookmark:
    """Each field is text, and is empty where it has no value yet."""

    watermark: str = ""
    rules: str = ""  # a hash of all that decides what the rows are
    sweep_from: str = ""
    sweep_began_at: str = ""  # this round
    round_began_at: str = ""  # the last round that ended
    round_ended_at: str = ""

    @classmethod
    def of(cls, job: TableJob, columns: Sequence[Column], stored: Mapping[str, str]) -> Self:
        """A watermark belongs to its source, filter, columns and rules. If any has changed there is none."""
        pipeline = job.pipeline
        # The types of a file's columns are inferred from each night's values.
        shape = [(column.name, "" if column.loose else column.declared) for column in columns]
        settings = pipeline.model_dump(include={"values", "key", "timezone", "naive_timezone", "names"}, warnings=False)
        read = pipeline.source.model_dump(include={"columns", "rename", "file"})
        rules = short_hash(job.origin, shape, settings, read, job.transform_code, pipeline.target.where)
        found = cls(**{field.name: stored.get(_stored_name(job, field.name), "") for field in fields(cls)})
        return found if found.rules == rules and not job.repair else cls(rules=rules)

    def stored(self, job: TableJob) -> dict[str, str]:
        return {_stored_name(job, name): text for name, text in asdict(self).items()}

    def advanced(self, job: TableJob, started_at: datetime, source: Reading) -> Self:
        """With the watermark moved past these rows."""
        incremental = job.pipeline.incremental
        assert incremental
        columns = [pair.source for pair in source.comparison.pairs]
        column = find(columns, job.pipeline.renamed(incremental.column)) or find(columns, incremental.column)
        if not column and job.is_one_of_many:
            return self
        if not column:
            raise ConfigError(f"incremental: '{incremental.column}' must be copied, and not ignored.")
        unread = pa.array([source.settled.get(Figure("max", column.name))], pa.string())
        batches = chain([unread], (batch[column.name] for batch in source.scan.rows))
        if column.kind is Kind.INTEGER:
            highest, ceiling = (pc.max(decimals(cells)).as_py() for cells in batches), None
        else:
            moments = (_as_the_source_sorts(source.comparison.pair(column.name), cells) for cells in batches)
            highest = (pc.max(matching(cells, r"^[1-9]\d{3}-\d\d-\d\d")).as_py() for cells in moments)
            clock = windows.clock_of(column, job.zone_of(column.name), "incremental")
            ceiling = windows.bound(started_at, column, clock)
        latest = max((value for value in highest if value is not None), default=None)
        mark = windows.advanced(self.watermark or None, None if latest is None else str(latest), ceiling)
        return replace(self, watermark=mark or "")

    def swept(self, started_at: datetime, up_to: str | None) -> Self:
        """After a slice that ends at `up_to`, or with None at the end of the table."""
        now = started_at.isoformat(timespec="seconds")
        began = self.sweep_began_at or now
        if up_to is not None:
            return replace(self, sweep_from=up_to, sweep_began_at=began)
        return replace(self, sweep_from="", sweep_began_at="", round_began_at=began, round_ended_at=now)


def _as_the_source_sorts(pair: Pair, canonical: Cells) -> Cells:
    """Never later than that, which would skip rows. Where the source has untyped times, it sorts an offset's in UTC."""
    if pair.reads_clock("source"):
        return to_utc(canonical, pair.zone)
    if pair.on_wall_clock and pair.source.loose:
        return pc.min_element_wise(canonical, to_utc(canonical, pair.zone))
    return canonical


def _stored_name(job: TableJob, field: str) -> str:
    """A bookmark means nothing to another pipeline, or on another column."""
    assert job.pipeline.incremental
    name = f"{job.pipeline.name}.{job.pipeline.incremental.column}"
    return name if field == "watermark" else f"{name}#{field}"
