"""What the stage step leaves for publishing."""

from dataclasses import dataclass, field
from typing import Literal, Self

from tieout.config.files import FileWriting
from tieout.config.pipeline import Guard
from tieout.model.selection import Filter
from tieout.types.column import Column, Pair

_MODULUS = 2**64


@dataclass(frozen=True)
class Digest:
    """A checksum of rows in any order: their count, and the sums of the halves of their 128-bit hashes."""

    rows: int = 0
    high: int = 0
    low: int = 0

    def __add__(self, other: Self) -> "Digest":
        return Digest(self.rows + other.rows, (self.high + other.high) % _MODULUS, (self.low + other.low) % _MODULUS)


@dataclass(frozen=True)
class StagedTable:
    """A staging table or folder. A table that is split has one for each key range."""

    name: str
    digest: Digest
    seal: str | None = None  # the engine's own proof that the table is untouched, where it has one


@dataclass(frozen=True)
class TargetState:
    """What was last published to a target."""

    generation: int = 0
    run_id: str | None = None
    watermarks: dict[str, str] = field(default_factory=dict)  # by pipeline


@dataclass(frozen=True)
class Destination:
    connection: str  # a name, or a URL without its password
    table: str
    staging_schema: str | None = None
    partition: str | None = None
    file: FileWriting | None = None


@dataclass(frozen=True)
class Staging:
    destination: Destination
    mode: Literal["replace", "merge"]
    state: TargetState  # what publishing writes: one generation after the one seen before the source was read
    creates: bool
    columns: tuple[Column, ...]
    added: tuple[str, ...] = ()  # of the columns, those that the target does not have yet
    compared: tuple[Pair, ...] = ()
    key: tuple[str, ...] = ()  # empty unless it was measured to be unique
    null_keys: bool = False
    scope: tuple[Filter, ...] = ()  # the rows of the target that a replace covers
    allow: tuple[Guard, ...] = ()
    never_shrink: bool = False
    tables: tuple[StagedTable, ...] = ()

    @property
    def table(self) -> str:
        return ", ".join(staged.name for staged in self.tables)

    @property
    def digest(self) -> Digest:
        return sum((staged.digest for staged in self.tables), Digest())
