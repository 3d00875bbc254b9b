"""Opening a file's bytes or text, with clear errors for damaged content."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, cast

import pyarrow as pa

from tieout.engines.files.store import Store
from tieout.errors import ConfigError, TransientError, data_error, errors_at


@dataclass(frozen=True)
class File:
    """One version of a file. It is read more than once, and must be the same each time."""

    store: Store
    name: str
    fingerprint: str | None
    gzip: bool

    def __str__(self) -> str:
        return f"{self.store.label}: {self.name}"

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with errors_at(self.store.label), self.store.open(self.name) as raw:
                try:
                    yield cast(IO[bytes], gzip.GzipFile(fileobj=raw, mode="rb")) if self.gzip else raw
                except (gzip.BadGzipFile, EOFError, zlib.error, pa.ArrowException) as error:
                    raise data_error(f"{self} is damaged, or is not what its name says. ", error, instead="") from None
        except ConfigError:
            self._refuse_if_changed()
            raise
        self._refuse_if_changed()

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        with self.binary() as raw, io.TextIOWrapper(raw, encoding, newline="") as text:
            try:
                yield text
            except UnicodeError:
                raise ConfigError(
                    f"{self} is not {encoding.removesuffix('-sig').upper()} text. "
                    "Save it as UTF-8, or set 'file.encoding', as cp1252 or utf-16."
                ) from None

    def _refuse_if_changed(self) -> None:
        if self.fingerprint and self.store.fingerprint(self.name) != self.fingerprint:
            raise TransientError(f"{self} changed while it was being read. Run again.", place=self.store.label)
