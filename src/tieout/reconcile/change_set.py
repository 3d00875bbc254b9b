"""Which rows to add, update and remove, so that a table's rows become the wanted ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tieout.engines.checksums import HASH, halves, hashes, identities, ranks
from tieout.engines.spill import Spill
from tieout.reconcile.buckets import ROW_BYTES, bucketed
from tieout.reconcile.multiset_diff import match_rows
from tieout.reconcile.scan import Scan, picked
from tieout.types.cells import Cells
from tieout.types.column import Pair, Side

Mask: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]


class Collected:
    """One side's rows in canonical text, each with the columns to carry along: its values as read, or its id."""

    def __init__(self, pairs: Sequence[Pair], side: Side, carried: Sequence[str]) -> None:
        self.scan, self.carried, self.names = Scan(pairs, side), Spill(), list(carried)

    def __len__(self) -> int:
        return self.scan.digest.rows

    def keep(self, canonical: pa.RecordBatch) -> None:
        """Adds rows that the other side is known to have, so that nothing need be carried."""
        self.scan.add_canonical(canonical)
        self.carried.append(pa.record_batch([pa.nulls(len(canonical), pa.string())] * len(self.names), self.names))

    def add_all(self, batches: Iterable[pa.RecordBatch]) -> "Collected":
        for batch in filter(len, batches):
            self.scan.add(batch)
            self.carried.append(batch.select(self.names))
        return self


@dataclass
class Diff:
    """`writes` has the carried columns of each wanted row to write, and then those of the row that it updates."""

    to_write: Mask  # of the wanted rows
    stale: Mask  # of the current rows: those with no equal
    updated: Mask  # of the stale rows: those that a wanted row updates
    writes: Spill = field(default_factory=Spill)


def diff(wanted: Collected, current: Collected, key: Sequence[Pair], pairable: Mask | None = None) -> Diff:
    """With no key, no row is updated. `pairable` can rule out some wanted rows as updates."""
    if wanted.scan.digest == current.scan.digest or not len(wanted) or not len(current):
        is_new = wanted.scan.digest != current.scan.digest
        to_write, stale = np.full(len(wanted), is_new), np.full(len(current), is_new)
    else:
        to_write, stale = (found.astype(np.bool_) for found in match_rows(wanted.scan, current.scan))
    return paired(wanted, current, key, Diff(to_write, stale, np.zeros(len(current), np.bool_)), pairable)


def paired(
    wanted: Collected, current: Collected, key: Sequence[Pair], found: Diff, pairable: Mask | None = None
) -> Diff:
    """Fills in `updated` and `writes`."""
    to_pair = found.to_write & bool(key and found.stale.any()) & (True if pairable is None else pairable)
    for batch in picked(wanted.carried, found.to_write & ~to_pair):
        nothing = [pa.nulls(len(batch), pa.string())] * len(current.names)
        found.writes.append(pa.record_batch([*batch.columns, *nothing], [*wanted.names, *current.names]))
    if not to_pair.any():
        return found
    size = wanted.carried.bytes * np.count_nonzero(to_pair) // len(wanted) + ROW_BYTES * np.count_nonzero(found.stale)
    sides = [_keyed(wanted, to_pair, key), _keyed(current, found.stale, key)]
    for (new, old), _ in bucketed(sides, [_schema(wanted), _schema(current)], int(size)):
        partner = _partners(new, old)
        found.updated[old.columns[-3].to_numpy()[partner[partner >= 0]]] = True
        ids = old.select(range(len(current.names))).take(pa.array(partner, mask=partner < 0))
        if len(new):
            found.writes.append(pa.record_batch([*new.columns[:-3], *ids.columns], [*wanted.names, *current.names]))
    return found


def key_hashes(rows: pa.RecordBatch, key: Sequence[Pair], fold: bool = True) -> Hashes:
    """Half of each key's hash, which is enough to look it up."""
    return halves(_hashed_key(rows, key, fold))[:, 0]


def has_key_in(rows: pa.RecordBatch, key: Sequence[Pair], ordered: Hashes, fold: bool = True) -> Mask:
    hashed = key_hashes(rows, key, fold)
    return np.searchsorted(ordered, hashed) < np.searchsorted(ordered, hashed, side="right")


def _hashed_key(rows: pa.RecordBatch, key: Sequence[Pair], fold: bool) -> pa.Array:
    """With `fold`, keys that both sides' collations may take for the same have the same hash."""
    return hashes([_folded(rows[pair.name]) if fold and pair.ignores_case else rows[pair.name] for pair in key])


def _schema(side: Collected) -> pa.Schema:
    carried = [(name, pa.string()) for name in side.names]
    return pa.schema([*carried, ("", pa.int64()), ("", HASH), ("", HASH)])


def _keyed(side: Collected, chosen: Mask, key: Sequence[Pair]) -> Iterator[pa.RecordBatch]:
    """The carried columns, the row's number, and hashes of its key: as it is, and as a collation may see it."""
    numbers, start = np.flatnonzero(chosen), 0
    for rows, carried in zip(picked(side.scan.rows, chosen), picked(side.carried, chosen), strict=True):
        exact = _hashed_key(rows, key, fold=False)
        folded = _hashed_key(rows, key, fold=True) if any(pair.ignores_case for pair in key) else exact
        yield pa.record_batch(
            [*carried.columns, numbers[start : start + len(rows)], exact, folded], schema=_schema(side)
        )
        start += len(rows)


def _folded(cells: Cells) -> Cells:
    plain = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFD"), r"\p{Mn}", "")
    return pc.ascii_rtrim(pc.utf8_lower(plain), " ")


def _partners(new: pa.RecordBatch, old: pa.RecordBatch) -> NDArray[np.int64]:
    """For each new row, the place of the old row with its key, or -1. Exact keys pair first."""
    partner, is_free = np.full(len(new), -1), np.ones(len(old), np.bool_)
    for column in (-2, -1):
        mine, theirs = np.flatnonzero(partner < 0), np.flatnonzero(is_free)
        numbers, distinct = identities(new.columns[column].take(mine), old.columns[column].take(theirs))
        ranked = [ranks(side) * distinct + side for side in numbers]
        _, first, second = np.intersect1d(ranked[0], ranked[1], assume_unique=True, return_indices=True)
        partner[mine[first]], is_free[theirs[second]] = theirs[second], False
    return partner
