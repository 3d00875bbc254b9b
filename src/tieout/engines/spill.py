"""Rows kept on disk, so that memory does not grow with the table."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import pyarrow as pa

from tieout.config.machine import spill_folder
from tieout.errors import disk_error


class Spill:
    """A list of batches in a file that has no name: only this process can read it, and any exit removes it."""

    def __init__(self) -> None:
        with _disk_errors():
            self._file = tempfile.TemporaryFile(dir=spill_folder())  # noqa: SIM115
        self._places: list[tuple[int, int]] = []
        self._schema: pa.Schema | None = None
        self.lengths: list[int] = []
        self.bytes = 0

    def append(self, batch: pa.RecordBatch) -> int:
        data = batch.serialize()
        with _disk_errors():
            self._file.write(data)
            self._file.flush()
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
        with suppress(AttributeError, OSError):  # never opened, or the disk is still full
            self._file.close()


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """A nameless file in the spill folder, for a file's bytes on their way to or from a store."""
    with _disk_errors(), tempfile.TemporaryFile(dir=spill_folder()) as file:
        yield file


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_error(error, f"Cannot write in {spill_folder()}: {error.strerror}. Set TIEOUT_SPILL_DIR.") from None
