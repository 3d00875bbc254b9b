"""Splitting rows by hash into buckets that each fit in memory, however the hashes are spread."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.checksums import halves
from tieout.engines.spill import Spill
from tieout.types.cells import concatenated

BUCKET_BYTES = 4_000_000
ROW_BYTES = 100  # of memory beside its values, while a row is in a hash table
_SORTED_BYTES = 8_000_000


class Bucket(NamedTuple):
    sides: list[pa.RecordBatch]
    earlier: list[int]  # where one hash fills many buckets: how many of its rows each side has given already


def bucketed(sides: Sequence[Iterable[pa.RecordBatch]], schemas: Sequence[pa.Schema], size: int) -> Iterator[Bucket]:
    """Regroup by the hash in the last column. `size` is a guess at the larger side's bytes.

    The rows of one hash keep their order, and its nth row on one side meets its nth on the other.
    """
    for bucket in _buckets(sides, [pa.RecordBatch.from_pylist([], schema) for schema in schemas], size, 1, None):
        pa.default_memory_pool().release_unused()  # it holds on to freed blocks, which the next sizes may not fit
        yield bucket


@dataclass
class _Pile:
    """One side's rows of one bucket, on disk."""

    spill: Spill
    pieces: list[int] = field(default_factory=list)
    size: int = 0

    def append(self, batch: pa.RecordBatch) -> None:
        self.pieces.append(self.spill.append(batch))
        self.size += _size(batch)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.spill.__getitem__, self.pieces)


def _buckets(
    sides: Sequence[Iterable[pa.RecordBatch]], empty: list[pa.RecordBatch], size: int, used: int, common: bytes | None
) -> Iterator[Bucket]:
    """A bucket that comes out too large is split again, with its commonest hash set apart."""
    count = size // BUCKET_BYTES + 1
    *others, apart = zip(*(_piles(side, count, used, common) for side in sides), strict=True)
    yield from _in_step(apart, empty)
    for piles in others:
        largest = max(piles, key=lambda pile: pile.size)
        if largest.size > 2 * BUCKET_BYTES:
            yield from _buckets(piles, empty, largest.size, used * count, _commonest(largest))
        elif largest.size:
            whole = [concatenated([none, *pile]) for none, pile in zip(empty, piles, strict=True)]
            yield Bucket(whole, [0] * len(piles))


def _piles(batches: Iterable[pa.RecordBatch], count: int, used: int, common: bytes | None) -> list[_Pile]:
    """`count` piles, and one for the `common` hash. Earlier splits have `used` the hash's lowest digits."""
    spill = Spill()
    piles = [_Pile(spill) for _ in range(count + 1)]
    for batch in _joined(batches):
        hashed = halves(batch.columns[-1])
        places = (hashed[:, 0] // min(used, 2**48) % count).astype(np.min_scalar_type(count))
        if common:
            places[(hashed == np.frombuffer(common, "<u8")).all(axis=1)] = count
        ordered = batch.take(np.argsort(places, kind="stable"))
        for pile, (start, end) in zip(piles, pairwise([0, *np.bincount(places).cumsum()]), strict=False):
            if end > start:
                pile.append(ordered[start:end])
    return piles


def _commonest(pile: _Pile) -> bytes:
    """Judged by the longest piece."""
    counted = pile.spill[max(pile.pieces, key=pile.spill.lengths.__getitem__)].columns[-1].value_counts()
    counts = counted.field("counts")
    return bytes(counted.field("values")[pc.index(counts, pc.max(counts)).as_py()].as_py())


def _in_step(piles: Sequence[_Pile], empty: list[pa.RecordBatch]) -> Iterator[Bucket]:
    """The rows of one hash, as many at a time from each side that has any left."""
    streams, held, earlier = [iter(pile) for pile in piles], empty, [0] * len(piles)
    while True:
        held = [rows if len(rows) else next(stream, rows) for rows, stream in zip(held, streams, strict=True)]
        if not (step := min(filter(None, map(len, held)), default=0)):
            return
        yield Bucket([rows[:step] for rows in held], earlier)
        earlier = [count + min(step, len(rows)) for count, rows in zip(earlier, held, strict=True)]
        held = [rows[step:] for rows in held]


def _size(batch: pa.RecordBatch) -> int:
    return int(batch.nbytes) + ROW_BYTES * len(batch)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += _size(batch)
        if size >= _SORTED_BYTES:
            joined, held, size = concatenated(held), [], 0
            yield joined
    if held:
        yield concatenated(held)
