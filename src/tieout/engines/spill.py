"""Rows kept on disk, so that memory does not grow with the table."""

import os
import tempfile
from collections.abc import Iterator

import pyarrow as pa

from tieout.config.machine import spill_folder
from tieout.errors import ConfigError, TransientError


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
