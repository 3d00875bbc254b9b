"""One side's rows in canonical text, read once and kept for whatever needs a second look."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tieout.engines.batches import text_batch
from tieout.engines.checksums import digest, hashes
from tieout.engines.spill import Spill
from tieout.model.staging import Digest
from tieout.types.column import Pair, Side
from tieout.types.equality import canonical


class Scan:
    def __init__(self, pairs: Sequence[Pair], side: Side, keep: bool = True) -> None:
        self.side = side
        self.names = [pair.name for pair in pairs]
        self.reads = [pair.on(side).name for pair in pairs]
        self.schema = pa.schema((name, pa.string()) for name in self.names)
        self.digest = Digest()
        self.rows, self.hashes = Spill(), Spill()
        self._rules = [canonical(pair, side) for pair in pairs]
        self._keep = keep

    def add(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Gives the batch in canonical text."""
        cells = [rule(batch[name]) for rule, name in zip(self._rules, self.reads, strict=True)]
        self.add_canonical(rows := text_batch(cells, self.names))
        return rows

    def add_canonical(self, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        hashed = hashes(batch.columns)
        self.digest += digest(hashed)
        if self._keep:
            self.rows.append(batch)
            self.hashes.append(pa.record_batch([hashed], ["hash"]))

    def add_all(self, batches: Iterable[pa.RecordBatch]) -> "Scan":
        for batch in batches:
            self.add(batch)
        return self

    def narrowed(self, pairs: Sequence[Pair]) -> "Scan":
        """The same rows in the same batches, with only these columns."""
        if [pair.name for pair in pairs] == self.names:
            return self
        narrow = Scan(pairs, self.side)
        for batch in self.rows:
            narrow.add_canonical(batch.select(narrow.names))
        return narrow

    def digest_where(self, chosen: NDArray[np.bool_]) -> Digest:
        return sum((digest(batch[0]) for batch in picked(self.hashes, chosen)), Digest())


def picked(spill: Spill, chosen: NDArray[np.bool_]) -> Iterator[pa.RecordBatch]:
    """The chosen rows. A batch that has none is not read."""
    start = 0
    for index, length in enumerate(spill.lengths):
        some, start = chosen[start : start + length], start + length
        if some.any():
            yield spill[index] if some.all() else spill[index].filter(some)
