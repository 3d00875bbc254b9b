"""Rows kept on disk, so that memory does not grow with the table."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tieout.config.machine import spill_folder
from tieout.errors import ConfigError, TransientError
from tieout.reconcile.hashing import halves

BUCKET_BYTES = 8_000_000
_SORTED_BYTES = 16_000_000


class Spill:
    """A list of batches in a file that has no name: only this process can read it, and any exit removes it."""

    def __init__(self) -> None:
        self._folder = spill_folder()
        try:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        except OSError as error:
            raise ConfigError(f"Cannot write in {self._folder}: {error.strerror}. Set TIEOUT_SPILL_DIR.") from None
        self._places: list[tuple[int, int]] = []
        self._schema: pa.Schema | None = None
        self.lengths: list[int] = []
        self.bytes = 0

    def append(self, batch: pa.RecordBatch) -> int:
        data = batch.serialize()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise TransientError(f"Cannot write in {self._folder}: {error.strerror}. Set TIEOUT_SPILL_DIR.") from None
        self._schema = self._schema or batch.schema
        self._places.append((data.size, self.bytes))
        self.lengths.append(len(batch))
        self.bytes += data.size
        return len(self._places) - 1

    def __getitem__(self, index: int) -> pa.RecordBatch:
        return pa.ipc.read_record_batch(os.pread(self._file.fileno(), *self._places[index]), self._schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.__getitem__, range(len(self._places)))

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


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
