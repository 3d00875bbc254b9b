"""Comparing two multisets of hashes, a bucket at a time."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tieout.engines.checksums import HASH, halves, hashes, identities, ranks
from tieout.reconcile.buckets import ROW_BYTES, bucketed
from tieout.reconcile.scan import Scan

_NUMBERED = pa.schema([("row", pa.int64()), ("hash", HASH)])
_SLOTS = 2**20


class Match(IntEnum):
    MATCHED = 0
    UNMATCHED = 1
    REPEATED = 2  # the other side has this very row, but fewer times


def match_rows(source: Scan, target: Scan) -> list[NDArray[np.uint8]]:
    """For each side, whether each row has an equal on the other."""
    scans = (source, target)
    found = [np.zeros(scan.digest.rows, np.uint8) for scan in scans]
    uneven = _uneven_slots(source, target)
    size = int(max(map(len, found)) * uneven.mean()) * ROW_BYTES
    for both, earlier in bucketed([_suspects(scan, uneven) for scan in scans], [_NUMBERED] * 2, size):
        numbers, distinct = identities(*(bucket["hash"] for bucket in both))
        counts = [np.bincount(side, minlength=distinct) for side in numbers]
        for side, (own, other) in enumerate([counts, counts[::-1]]):
            (suspects,) = np.nonzero((own > other)[numbers[side]])
            twins = other[numbers[side][suspects]]
            beyond = ranks(numbers[side][suspects]) >= twins
            rows = both[side]["row"].to_numpy()[suspects[beyond]]
            found[side][rows] = np.where(twins[beyond] + earlier[1 - side], Match.REPEATED, Match.UNMATCHED)
    return found


def _uneven_slots(source: Scan, target: Scan) -> NDArray[np.bool_]:
    """A sieve. Half of a hash picks a slot and the other half is added to it, so most equal rows cancel out."""
    sums = np.zeros(min(_SLOTS, 1 << (source.digest.rows + target.digest.rows).bit_length()), np.uint64)
    for scan, operation in ((source, np.add), (target, np.subtract)):
        for batch in scan.hashes:
            operation.at(sums, _slots(batch[0], len(sums)), halves(batch[0])[:, 0])
    return sums.astype(np.bool_)


def _slots(hashed: pa.Array, count: int) -> NDArray[np.int64]:
    return halves(hashed)[:, 1].view(np.int64) & (count - 1)


def _suspects(scan: Scan, uneven: NDArray[np.bool_]) -> Iterator[pa.RecordBatch]:
    for batch in _numbered(batch[0] for batch in scan.hashes):
        yield batch.filter(uneven[_slots(batch["hash"], len(uneven))])


def repeats(scan: Scan, key: Sequence[str]) -> int:
    """How many rows have a key that an earlier row has. With no key, the whole row counts."""
    hashed = (hashes(batch.select(key).columns) for batch in scan.rows) if key else (batch[0] for batch in scan.hashes)
    buckets = bucketed([_numbered(hashed)], [_NUMBERED], scan.digest.rows * ROW_BYTES)
    return scan.digest.rows - sum(len(rows["hash"].unique()) for (rows,), (earlier,) in buckets if not earlier)


def _numbered(hashed: Iterable[pa.Array]) -> Iterator[pa.RecordBatch]:
    start = 0
    for some in hashed:
        yield pa.record_batch([np.arange(start, start + len(some)), some], schema=_NUMBERED)
        start += len(some)
