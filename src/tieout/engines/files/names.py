"""File names: their format, their manifest's name, and the names of a split output."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tieout.config.files import Format, ReadFormat
from tieout.errors import ConfigError

WORK_FOLDER = "_tieout"  # Hive, Spark and Athena pass over names that start with '_'
MANIFEST = ".manifest.json"
NULL_GROUP = "@null"
MAX_NAME_BYTES = 230  # most file systems allow 255, and the manifest's name is longer
_FORMATS: dict[str, ReadFormat] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    ".json": "json",
}
_SUFFIX = re.compile(rf"(?i)({'|'.join(map(re.escape, _FORMATS))})?(\.gz)?\Z")


@dataclass(frozen=True)
class FileName:
    folder: str
    stem: str
    suffix: str

    @classmethod
    def of(cls, name: str) -> Self:
        folder, base = posixpath.split(name)
        found = _SUFFIX.search(base)
        assert found
        return cls(folder, base[: found.start()], found[0])

    def __str__(self) -> str:
        return self.beside(self.base)

    @property
    def base(self) -> str:
        return self.stem + self.suffix

    @property
    def is_gzip(self) -> bool:
        return self.suffix.lower().endswith(".gz")

    @property
    def manifest(self) -> str:
        return self.beside(f"_{self.base}{MANIFEST}")

    def beside(self, *names: str) -> str:
        return posixpath.join(self.folder, *names)

    @property
    def intent(self) -> str:
        """Lists the files about to be placed, so that after a crash they are still known to be ours."""
        return self.beside(WORK_FOLDER, f"{self.base}.publishing")

    def read_format(self, given: ReadFormat | None) -> ReadFormat:
        found = given or _FORMATS.get(self.suffix.lower().removesuffix(".gz"))
        if not found:
            raise ConfigError(
                f"{self}: end the name in .csv, .jsonl, .json or .parquet, or set 'file.format'. "
                "Excel is read from .xlsx only."
            )
        if found in ("parquet", "xlsx") and self.is_gzip:
            raise ConfigError(f"{self}: this format compresses itself. Remove '.gz'.")
        return found

    def format(self, given: ReadFormat | None) -> Format:
        """The format to write."""
        if (found := self.read_format(given)) == "xlsx":
            raise ConfigError(f"{self}: Excel is read, but not written. End the name in .csv, which Excel opens.")
        return found

    def split_name(self, group: Sequence[str | None], page: int | None) -> str:
        """The name of one file of a split output. Values are escaped, so names are unique and stay in the folder."""
        unsafe = r"^@|[/\\%\x00-\x1f\x7f]" + ("|_" if len(group) > 1 else "")
        labels = [NULL_GROUP if value is None else re.sub(unsafe, _escaped, value) for value in group]
        return "_".join([self.stem, *labels, *([] if page is None else [str(page)])]) + self.suffix


def _escaped(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def inside(table: str, where: str) -> str:
    """A name that stays within the connection's folder or prefix."""
    name = table.removeprefix("./")
    if any(step in ("", ".", "..") for step in name.split("/")) or "\0" in name:
        raise ConfigError(f"{where}: {table!r} is not a file inside it. Name one as orders.csv or daily/orders.csv.")
    return name


def is_hidden(name: str) -> bool:
    return any(step.startswith((".", "_", "~$")) for step in name.split("/"))
