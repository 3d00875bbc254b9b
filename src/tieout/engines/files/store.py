"""A folder or a bucket, for data files and report pages. Names are relative, with '/' between folders."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import IO, Protocol

import xxhash

from tieout.errors import ConfigError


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
