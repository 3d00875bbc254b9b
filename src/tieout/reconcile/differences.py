"""The rows that differ, paired by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tieout.engines.checksums import HASH, digest, hashes, identities, ranks
from tieout.model.staging import Digest
from tieout.reconcile.buckets import ROW_BYTES, bucketed
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.multiset_diff import Match, match_rows
from tieout.reconcile.scan import Scan
from tieout.types.cells import Cells
from tieout.types.tolerance import SEVERITY, Tolerance
from tieout.types.values import distance, number


@dataclass(frozen=True)
class Difference:
    """Some of the differing rows. `before` and `after` are the changed ones, in step."""

    missing: pa.RecordBatch
    extra: pa.RecordBatch
    before: pa.RecordBatch
    after: pa.RecordBatch
    missing_repeats: int
    extra_repeats: int

    @cached_property
    def changed(self) -> dict[str, Cells]:
        """Which cells differ, for each column where any does."""
        masks = {name: differ(self.before[name], self.after[name]) for name in self.before.schema.names}
        return {name: mask for name, mask in masks.items() if mask.true_count}


def differ(before: Cells, after: Cells) -> Cells:
    return pc.coalesce(pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null()))


def severities(comparison: Comparison, difference: Difference) -> NDArray[np.int8]:
    """Of each changed row: that of its worst cell."""
    worst = np.zeros(len(difference.before), np.int8)
    for name, cells in difference.changed.items():
        changed = cells.to_numpy(zero_copy_only=False)
        if tolerance := comparison.tolerance("rows", name):
            before, after = (rows[name].filter(cells).to_pylist() for rows in (difference.before, difference.after))
            worst[changed] = np.maximum(
                worst[changed], [_severity(tolerance, *both) for both in zip(before, after, strict=True)]
            )
        else:
            worst[changed] = SEVERITY["fail"]
    return worst


@lru_cache(10_000)
def _severity(tolerance: Tolerance, before: str | None, after: str | None) -> int:
    return SEVERITY[tolerance.status(distance(before, after), number(before) or 0)]


class Differences:
    def __init__(self, source: Scan, target: Scan) -> None:
        self._scans = (source, target)
        self._matches = match_rows(source, target)
        self._schema = source.schema.append(pa.field("", pa.bool_())).append(pa.field("", HASH))

    def by(self, key: Sequence[str]) -> Iterator[Difference]:
        """With no key, no rows pair up."""
        sizes = (
            (scan.rows.bytes // max(len(found), 1) + ROW_BYTES) * np.count_nonzero(found)
            for scan, found in zip(self._scans, self._matches, strict=True)
        )
        sides = [self._keyed(side, key or self._scans[0].names) for side in (0, 1)]
        for bucket in bucketed(sides, [self._schema] * 2, int(max(sizes))):
            yield _paired(*bucket.sides)

    def agreeing_columns(self) -> list[str]:
        """Those that hold the same values among the differing rows of both sides. They can stand in for a key."""
        if len({np.count_nonzero(found) for found in self._matches}) > 1:
            return []
        sums = [dict.fromkeys(self._scans[0].names, Digest()) for _ in self._scans]
        for side, totals in enumerate(sums):
            for batch, _ in self._unmatched(side):
                for name in totals:
                    totals[name] += digest(hashes([batch[name]]))
        return [name for name in sums[0] if sums[0][name] == sums[1][name]]

    def _unmatched(self, side: int) -> Iterator[tuple[pa.RecordBatch, Cells]]:
        spill, start = self._scans[side].rows, 0
        for index, length in enumerate(spill.lengths):
            found = self._matches[side][start : start + length]
            start += length
            if len(rows := np.flatnonzero(found)):
                yield spill[index].take(rows), pa.array(found[rows] == Match.REPEATED)

    def _keyed(self, side: int, key: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch, repeated in self._unmatched(side):
            yield pa.record_batch([*batch.columns, repeated, hashes(batch.select(key).columns)], schema=self._schema)


def _paired(source: pa.RecordBatch, target: pa.RecordBatch) -> Difference:
    """The first row of a key on one side goes with the first on the other, the second with the second."""
    numbers, distinct = identities(source.columns[-1], target.columns[-1])
    ranked_keys = [ranks(side) * distinct + side for side in numbers]
    _, before, after = np.intersect1d(ranked_keys[0], ranked_keys[1], assume_unique=True, return_indices=True)
    missing, extra = (
        rows.take(np.delete(np.arange(len(rows)), taken)) for rows, taken in ((source, before), (target, after))
    )
    values = range(source.num_columns - 2)
    return Difference(
        missing.select(values),
        extra.select(values),
        source.select(values).take(before),
        target.select(values).take(after),
        missing.columns[-2].true_count,
        extra.columns[-2].true_count,
    )
