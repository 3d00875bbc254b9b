"""Comparing two multisets of hashes, a bucket at a time."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tieout.reconcile.hashing import HASH, hashes, identities, ranks
from tieout.reconcile.scan import Scan
from tieout.reconcile.spill import bucket_count, bucketed

_NUMBERED = pa.schema([("row", pa.int64()), ("hash", HASH)])
_ENTRY_BYTES = 100  # of memory, while a bucket is in a hash table


class Standing(IntEnum):
    MATCHED = 0
    UNMATCHED = 1
    REPEATED = 2  # the other side has this very row, but fewer times


def standings(source: Scan, target: Scan) -> list[NDArray[np.uint8]]:
    """Each row's standing, for each side."""
    scans = (source, target)
    found = [np.zeros(scan.digest.rows, np.uint8) for scan in scans]
    count = bucket_count(max(map(len, found)) * _ENTRY_BYTES)
    buckets = (bucketed(_numbered(batch[0] for batch in scan.hashes), _NUMBERED, count) for scan in scans)
    for both in zip(*buckets, strict=True):
        numbers, distinct = identities(*(bucket["hash"] for bucket in both))
        counts = [np.bincount(side, minlength=distinct) for side in numbers]
        for side, (own, other) in enumerate([counts, counts[::-1]]):
            (suspects,) = np.nonzero((own > other)[numbers[side]])
            twins = other[numbers[side][suspects]]
            beyond = ranks(numbers[side][suspects]) >= twins
            rows = both[side]["row"].to_numpy()[suspects[beyond]]
            found[side][rows] = np.where(twins[beyond], Standing.REPEATED, Standing.UNMATCHED)
    return found


def repeats(scan: Scan, key: Sequence[str]) -> int:
    """How many rows have a key that an earlier row has. With no key, the whole row counts."""
    hashed = (hashes(batch.select(key).columns) for batch in scan.rows) if key else (batch[0] for batch in scan.hashes)
    buckets = bucketed(_numbered(hashed), _NUMBERED, bucket_count(scan.digest.rows * _ENTRY_BYTES))
    return sum(len(bucket) - len(bucket["hash"].unique()) for bucket in buckets)


def _numbered(hashed: Iterable[pa.Array]) -> Iterator[pa.RecordBatch]:
    start = 0
    for some in hashed:
        yield pa.record_batch([np.arange(start, start + len(some)), some], schema=_NUMBERED)
        start += len(some)
