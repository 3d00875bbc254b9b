"""Splitting rows by hash into buckets that each fit in memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tieout.engines.checksums import halves
from tieout.engines.spill import Spill

BUCKET_BYTES = 8_000_000
_SORTED_BYTES = 16_000_000


def bucket_count(size: int) -> int:
    return size // BUCKET_BYTES + 1


def bucketed(batches: Iterable[pa.RecordBatch], schema: pa.Schema, count: int) -> Iterator[pa.RecordBatch]:
    """Regroup by the hash in the last column into `count` batches. Equal hashes meet, and keep their order."""
    empty = pa.RecordBatch.from_pylist([], schema)
    if count == 1:
        yield pa.concat_batches([empty, *batches])
        return
    spill = Spill()
    pieces: list[list[int]] = [[] for _ in range(count)]
    for batch in _joined(batches):
        buckets = (halves(batch.columns[-1])[:, 0] % count).astype(np.min_scalar_type(count))
        ordered = batch.take(np.argsort(buckets, kind="stable"))
        for bucket, (start, end) in enumerate(pairwise([0, *np.bincount(buckets).cumsum()])):
            if end > start:
                pieces[bucket].append(spill.append(ordered[start:end]))
    for indices in pieces:
        yield pa.concat_batches([empty, *(spill[index] for index in indices)])


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if size >= _SORTED_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
