"""Files on a disk. Each appears by a rename, after its bytes have reached the disk."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from tieout.config.address import Address
from tieout.engines.files.names import WORK_FOLDER, inside
from tieout.engines.files.store import MissingError, content_hash
from tieout.errors import ConfigError, ErrorKind, TransientError, disk_error

LOCK_WAIT_SECONDS = 60


class Folder:
    def __init__(self, address: Address) -> None:
        self.label, self.root = address.label, Path(address.database)

    def name_of(self, table: str) -> str:
        """A folder can stand in for S3: each bucket is then a folder within it."""
        return inside(table.removeprefix("s3://"), self.label)

    def identity(self, name: str) -> str:
        return f"file:{os.path.realpath(self.root / name)}"

    def names(self, folder: str, deep: bool = False, start: str = "") -> list[str]:
        with self._errors(folder):
            tops = [path for path in (self.root / folder).glob("*") if path.name.startswith(start)]
            paths = [*tops, *(path for top in tops if deep for path in top.rglob("*"))]
            return sorted(path.relative_to(self.root).as_posix() for path in paths if path.is_file())

    def exists(self, name: str) -> bool:
        with self._errors(name):
            return (self.root / name).is_file()

    def fingerprint(self, name: str) -> str | None:
        with suppress(MissingError), self.open(name) as file:
            return content_hash(file)
        return None

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        path = self.root / name
        with self._errors(name):
            if len(path.name.encode()) > 255 or not path.exists():
                raise MissingError(f"{self.label}: there is no file '{name}'.", place=self.label)
            if not path.is_file():
                raise ConfigError(f"{self.label}: '{name}' is not a file. For a folder's files, use '{name}/*.csv'.")
            with path.open("rb") as file:
                yield file

    def put(self, name: str, content: IO[bytes]) -> str:
        return self._write(name, content, (self.root / name).parent)

    def write(self, name: str, content: bytes, media_type: str) -> None:
        with self._replacing(name, (self.root / name).parent) as file:
            file.write(content)

    def place(self, staged: str, name: str) -> str:
        with self.open(staged) as content:
            return self._write(name, content, (self.root / staged).parent)

    def delete(self, names: list[str]) -> None:
        for name in names:
            with self._errors(name):
                (path := self.root / name).unlink(missing_ok=True)
            if path.parent.parent.name == WORK_FOLDER:
                with suppress(OSError):  # until its last file goes
                    path.parent.rmdir()

    @contextmanager
    def lock(self, name: str, holder: str) -> Iterator[Callable[[], None]]:
        """One file lock for the whole folder, as a lock file cannot safely be deleted. It ends with its process."""
        lock = FileLock((self.root / name).with_name("lock"), LOCK_WAIT_SECONDS)
        with self._errors(name):
            try:
                lock.acquire()
            except Timeout:
                message = f"{self.label}: another run is publishing in this folder."
                raise TransientError(message, ErrorKind.LOCKED, place=self.label) from None
        try:
            yield lambda: None
        finally:
            lock.release()

    def close(self) -> None:
        """Nothing is held open."""

    def _write(self, name: str, content: IO[bytes], workplace: Path) -> str:
        with self._replacing(name, workplace) as file:
            shutil.copyfileobj(content, file, 2**20)
            file.flush()
            os.fsync(file.fileno())
            return content_hash(content)

    @contextmanager
    def _replacing(self, name: str, workplace: Path) -> Iterator[IO[bytes]]:
        path, draft = self.root / name, workplace / f".tieout-{secrets.token_hex(8)}"
        with self._errors(name):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    with suppress(FileNotFoundError):
                        shutil.copymode(path, draft)
                    yield file
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise disk_error(error, f"{self.label}: cannot use '{name}': {error.strerror}.", self.label) from None
