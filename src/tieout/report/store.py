"""Where pages are kept: a folder or an S3 prefix, and the address at which people open them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote

from tieout.config.address import from_folder, from_url
from tieout.config.machine import airflow_setting
from tieout.config.project import PLUGIN_PREFIX, Project
from tieout.engines.files.store import MissingError, Store
from tieout.engines.folder import Folder
from tieout.errors import ConfigError, TieoutError, disk_error, errors_at

STORE_VARIABLE = "TIEOUT_REPORT_STORE"
URL_VARIABLE = "TIEOUT_REPORT_URL"
MEDIA_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json", ".csv": "text/csv; charset=utf-8"}
_PLACE = "The report store"


@dataclass(frozen=True)
class ReportStore:
    """Pages in a folder or a bucket. Paths are relative, with '/'. A reader never sees half a page."""

    address: str
    files: Callable[[], Store]  # opened on first use, as a link to a page needs only the address
    root: Path | None = None  # where the store is a folder
    mode: int = 0o777

    @errors_at(_PLACE)
    def write(self, path: str, text: str) -> None:
        self._make_root(path)
        media_type = MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")
        # A lone surrogate, from bytes that were not UTF-8, must not cost the whole page.
        self.files().write(path, text.encode(errors="backslashreplace"), media_type)

    @errors_at(_PLACE)
    def put(self, path: str, content: IO[bytes]) -> None:
        """For a file that may not fit in memory."""
        self._make_root(path)
        self.files().put(path, content)

    def _make_root(self, path: str) -> None:
        if self.root:
            try:
                self.root.mkdir(self.mode, parents=True, exist_ok=True)
            except OSError as error:
                advice = f"Set {STORE_VARIABLE} to a folder that can be written."
                raise disk_error(error, f"Cannot write {self.root / path}: {error.strerror}. {advice}") from None

    def read(self, path: str) -> bytes | None:
        blocks = self.stream(path)
        return None if blocks is None else b"".join(blocks)

    @errors_at(_PLACE)
    def stream(self, path: str) -> Iterator[bytes] | None:
        """None if there is no such file."""
        if self.root and not Path(os.path.realpath(self.root / path)).is_relative_to(self.root.resolve()):
            return None
        blocks = self._blocks(path)
        with suppress(TieoutError if self.root else MissingError):
            return chain([next(blocks, b"")], blocks)
        return None

    def _blocks(self, path: str) -> Iterator[bytes]:
        with self.files().open(path) as file:
            yield from iter(partial(file.read, 2**20), b"")

    @errors_at(_PLACE)
    def exists(self, path: str) -> bool:
        return self.files().exists(path)

    @errors_at(_PLACE)
    def paths(self, folder: str = "", deep: bool = True) -> list[str]:
        return self.files().names(folder, deep=deep)

    @errors_at(_PLACE)
    def delete(self, path: str) -> None:
        self.files().delete([path])
        if self.root:
            with suppress(OSError):  # the first folder that is not empty
                for folder in PurePosixPath(path).parents[:-2]:
                    (self.root / folder).rmdir()


def open_store(project: Project) -> ReportStore:
    place = os.environ.get(STORE_VARIABLE, "")
    if place.startswith("s3://"):
        at = from_url(place, Path())
        address = f"s3://{at.host}/{at.database}".rstrip("/")
        return ReportStore(address, partial(_bucket, place, f"{_PLACE} {address}"))
    if "://" in place:
        raise ConfigError(f"{STORE_VARIABLE}: give a folder, or s3://bucket/prefix.")
    root = project.root / Path(place).expanduser() if place else project.state / "reports"
    folder = partial(Folder, from_folder("", root, f"{_PLACE} {root}"))
    # Pages hold sample rows. A folder that the user chose follows the umask.
    return ReportStore(root.absolute().as_uri(), folder, root, 0o777 if place else 0o700)


@cache
def _bucket(url: str, label: str) -> Store:
    """One for the process, as a client takes longer to make than a page to write."""
    from tieout.engines.s3 import Bucket  # boto3 is slow to import

    return Bucket(replace(from_url(url, Path()), label=label))


def is_local(project: Project) -> bool:
    return open_store(project).root is not None


def base_url(project: Project) -> str:
    """Where people open the store. It ends in '/'."""
    url = os.environ.get(URL_VARIABLE, "")
    if url and not url.startswith(("http://", "https://", "file://")):
        raise ConfigError(f"{URL_VARIABLE}: give an address that starts with https:// or http://.")
    if not url and project.in_airflow:
        here = f"http://localhost:{airflow_setting('api', 'port') or 8080}"  # as in Airflow's own links to logs
        url = (airflow_setting("api", "base_url") or here).rstrip("/") + PLUGIN_PREFIX
    return (url or open_store(project).address).rstrip("/") + "/"


def write_page(project: Project, path: str, text: str) -> str:
    """Store a page, and give its URL."""
    open_store(project).write(path, text)
    return base_url(project) + quote(path)


def is_inside(path: str) -> bool:
    return not {"", ".", ".."} & set(path.split("/")) and not {"\\", "\0"} & set(path)
