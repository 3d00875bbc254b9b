"""Where pages are kept: a folder or an S3 prefix, and the address at which people open them."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol
from urllib.parse import quote

from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError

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
        from tieout.report.bucket import open_bucket  # boto3 is slow to import

        return open_bucket(place)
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


def encoded(text: str) -> bytes:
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
            draft.write_bytes(encoded(text))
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
