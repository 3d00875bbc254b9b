"""A folder or a bucket, and opening a file in it. Names are relative, with '/' between folders."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Protocol, cast

import pyarrow as pa
import xxhash

from tieout.errors import ConfigError, TransientError, data_error, errors_at


class MissingError(ConfigError):
    """There is no file of this name."""


class Store(Protocol):
    @property
    def label(self) -> str: ...

    def name_of(self, table: str) -> str:
        """The name that a user's `table` stands for."""

    def identity(self, name: str) -> str: ...

    def names(self, folder: str, deep: bool = False, start: str = "") -> list[str]:
        """The files of a folder whose names begin with `start`, sorted."""

    def exists(self, name: str) -> bool: ...

    def fingerprint(self, name: str) -> str | None:
        """Changes whenever the content does. None if there is no such file."""

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Seekable. Raises MissingError."""

    def put(self, name: str, content: IO[bytes]) -> str:
        """The file appears whole or not at all. Gives its fingerprint."""

    def write(self, name: str, content: bytes, media_type: str) -> None:
        """A quicker `put`, for a file that can be made again: it has no fingerprint, and may not survive a crash."""

    def place(self, staged: str, name: str) -> str:
        """As `put`, from a file that is already in the store."""

    def delete(self, names: list[str]) -> None: ...

    def close(self) -> None: ...

    def lock(self, name: str, holder: str) -> AbstractContextManager[Callable[[], None]]:
        """Gives a function to call between steps, which raises if the lock was lost."""


def content_hash(content: IO[bytes]) -> str:
    hashed = xxhash.xxh3_128()
    content.seek(0)
    for block in iter(partial(content.read, 2**20), b""):
        hashed.update(block)
    content.seek(0)
    return hashed.hexdigest()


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
