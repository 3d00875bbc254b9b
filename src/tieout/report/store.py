"""Where pages are kept: a folder or an S3 prefix, and the address at which people open them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Protocol
from urllib.parse import quote

from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError, TransientError

STORE_VARIABLE = "TIEOUT_REPORT_STORE"
URL_VARIABLE = "TIEOUT_REPORT_URL"
MEDIA_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json", ".csv": "text/csv; charset=utf-8"}


class Store(Protocol):
    """Paths are relative, with '/'. A reader never sees half a page."""

    @property
    def address(self) -> str: ...

    def write(self, path: str, text: str) -> None: ...

    def read(self, path: str) -> bytes | None: ...

    def exists(self, path: str) -> bool: ...

    def paths(self) -> list[str]: ...

    def delete(self, path: str) -> None: ...


def open_store(project: Project) -> Store:
    place = os.environ.get(STORE_VARIABLE, "")
    if place.startswith("s3://"):
        return Bucket(place)
    if "://" in place:
        raise ConfigError(f"{STORE_VARIABLE}: give a folder, or s3://bucket/prefix.")
    return Folder(project.root / Path(place).expanduser()) if place else Folder(project.state / "reports", private=True)


def is_local(project: Project) -> bool:
    return isinstance(open_store(project), Folder)


def base_url(project: Project) -> str:
    """Where people open the store. It ends in '/'."""
    url = os.environ.get(URL_VARIABLE, "")
    if url and not url.startswith(("http://", "https://")):
        raise ConfigError(f"{URL_VARIABLE}: give an address that starts with https:// or http://.")
    return (url or open_store(project).address).rstrip("/") + "/"


def write_page(project: Project, path: str, text: str) -> str:
    """Store a page, and give its URL."""
    open_store(project).write(path, text)
    return base_url(project) + quote(path)


def is_inside(path: str) -> bool:
    return not {"", ".", ".."} & set(path.split("/")) and not {"\\", "\0"} & set(path)


def _encoded(text: str) -> bytes:
    # A lone surrogate, from bytes that were not UTF-8, must not cost the whole page.
    return text.encode(errors="backslashreplace")


@dataclass(frozen=True)
class Folder:
    root: Path
    private: bool = False  # pages hold sample rows; a folder that the user chose follows the umask

    @property
    def address(self) -> str:
        return self.root.absolute().as_uri()

    def write(self, path: str, text: str) -> None:
        file = self.root / path
        draft = file.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            self.root.mkdir(0o700 if self.private else 0o777, parents=True, exist_ok=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_encoded(text))
            draft.replace(file)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise TieoutError(
                f"Cannot write {file}: {error.strerror}. Set {STORE_VARIABLE} to a folder that can be written."
            ) from None

    def read(self, path: str) -> bytes | None:
        try:
            file = (self.root / path).resolve()
            return file.read_bytes() if file.is_relative_to(self.root.resolve()) else None
        except OSError:
            return None

    def exists(self, path: str) -> bool:
        return (self.root / path).is_file()

    def paths(self) -> list[str]:
        return [file.relative_to(self.root).as_posix() for file in self.root.rglob("*") if file.is_file()]

    def delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):  # the first folder that is not empty
            for folder in PurePosixPath(path).parents[:-2]:
                (self.root / folder).rmdir()


@dataclass(frozen=True)
class Bucket:
    uri: str = field(repr=False)  # may hold keys

    @property
    def address(self) -> str:
        return "s3://" + self.uri.removeprefix("s3://").rpartition("@")[2].partition("?")[0].rstrip("/")

    def write(self, path: str, text: str) -> None:
        headers = {"Content-Type": MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")}
        with self._reached() as (files, root), files.open_output_stream(f"{root}/{path}", metadata=headers) as stream:
            stream.write(_encoded(text))

    def read(self, path: str) -> bytes | None:
        with self._reached() as (files, root), suppress(FileNotFoundError):
            return bytes(files.open_input_stream(f"{root}/{path}").read())
        return None

    def exists(self, path: str) -> bool:
        with self._reached() as (files, root):
            return bool(files.get_file_info(f"{root}/{path}").is_file)

    def paths(self) -> list[str]:
        from pyarrow.fs import FileSelector

        with self._reached() as (files, root):
            found = files.get_file_info(FileSelector(root, allow_not_found=True, recursive=True))
            return [entry.path.removeprefix(f"{root}/") for entry in found if entry.is_file]

    def delete(self, path: str) -> None:
        with self._reached() as (files, root), suppress(FileNotFoundError):
            files.delete_file(f"{root}/{path}")

    @cached_property
    def _files(self) -> tuple[Any, str]:
        from pyarrow.fs import FileSystem

        try:
            files, root = FileSystem.from_uri(self.uri)
        except ValueError:  # its text would quote the keys
            raise ConfigError(
                f"{STORE_VARIABLE}: write it as s3://bucket/prefix?region=NAME&endpoint_override=URL."
            ) from None
        return files, root.rstrip("/")

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        try:
            yield self._files
        except OSError as error:
            raise TransientError(f"The report store {self.address} cannot be used: {error}") from None
