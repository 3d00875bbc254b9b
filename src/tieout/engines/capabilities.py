"""What each engine can do. Code above `engines` asks this, and never an engine's name or class."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from tieout.config.address import Address


class PublishStrategy(Enum):
    """How staged rows become visible."""

    TRANSACTION = auto()  # a new table is renamed into place, where the engine can
    PARTITION_OVERWRITE = auto()
    FILE_OVERWRITE = auto()


@dataclass(frozen=True)
class Capabilities:
    publish: PublishStrategy | None = None  # None for an engine that is only a source
    key_ranges: bool = False  # many workers can read or load ranges of one table at once
    shared_snapshots: bool = False
    embedded: bool = False  # the database is a file, which the first write creates
    section: Literal["file", "http"] | None = None  # the settings of its own that it takes


_EMBEDDED = Capabilities(PublishStrategy.TRANSACTION, embedded=True)
_SERVER = Capabilities(PublishStrategy.TRANSACTION, key_ranges=True)
_FILES = Capabilities(PublishStrategy.FILE_OVERWRITE, section="file")
_BY_ENGINE = {
    "postgres": Capabilities(PublishStrategy.TRANSACTION, key_ranges=True, shared_snapshots=True),
    "mysql": _SERVER,
    "mssql": _SERVER,
    "sqlite": _EMBEDDED,
    "duckdb": _EMBEDDED,
    "folder": _FILES,
    "s3": _FILES,
    "maxcompute": Capabilities(PublishStrategy.PARTITION_OVERWRITE),
    "http": Capabilities(section="http"),
    "hook": Capabilities(),
}


def capabilities(address: Address) -> Capabilities:
    return _BY_ENGINE[address.engine]
