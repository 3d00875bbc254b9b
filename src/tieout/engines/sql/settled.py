"""The key ranges of a change set that digests proved equal. Publishing asks for the target's digests again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from tieout.engines.batches import text_batch
from tieout.engines.ranges import as_filters, between, joined
from tieout.engines.sql.loading import StagingArea
from tieout.engines.sql.range_digests import SqlRangeDigests
from tieout.engines.sql.source import SqlSource
from tieout.model.selection import Filter
from tieout.model.staging import Settled, Staging
from tieout.types.column import Column, Kind

_NAMES = ("place", "low", "high", "digest")
_COLUMNS = tuple(Column(name, Kind.TEXT, size=200) for name in _NAMES)


def load_ranges(area: StagingArea, staging: Staging, equal: Sequence[tuple[Filter, str]]) -> str:
    """In a table, since a record must hold no key that is masked, nor grow with the rows."""
    rows = [(str(place), bounds.low, bounds.high, digest) for place, (bounds, digest) in enumerate(equal)]
    batch = text_batch([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], _NAMES)
    return area.load(staging, area.session.plan(_COLUMNS, ()), [batch]).name


@dataclass(frozen=True)
class SettledRanges:
    settled: Settled
    ranges: Sequence[Filter]
    digests: Sequence[str]

    @classmethod
    def read(cls, area: StagingArea, parts: Sequence[Settled]) -> "SettledRanges":
        """A table that is split has a part for each of its ranges, in order."""
        settled, rows = replace(parts[0], rows=sum(part.rows for part in parts)), []
        for part in parts:
            batches = SqlSource(area.session, area.qualified(part.table), _COLUMNS).read(_NAMES)
            rows += sorted((row for batch in batches for row in batch.to_pylist()), key=lambda row: int(row["place"]))
        ranges = [Filter(settled.key[0], row["low"], row["high"]) for row in rows]
        return cls(settled, ranges, [row["digest"] for row in rows])

    @property
    def inside(self) -> list[Filter]:
        return as_filters(joined(self.ranges), self.settled.key[0])

    @property
    def outside(self) -> list[Filter]:
        return as_filters(between(self.ranges, self.settled.key[0]), self.settled.key[0])

    def are_unchanged(self, table: SqlSource) -> bool:
        if not (server := SqlRangeDigests.of(table, self.settled.columns, self.settled.key)):
            return False
        found = server.digests(self.ranges)
        return [one.digest for one in found] == self.digests and sum(one.rows for one in found) == self.settled.rows
