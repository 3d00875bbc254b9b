"""What the stage step leaves for publishing."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Literal, Self

from tieout.config.files import FileWriting
from tieout.config.pipeline import Guard
from tieout.model.selection import Filter
from tieout.types.column import Column, Pair

KEEP = "_tieout_keep"  # in a table of removals: how many rows with this id stay, or OUTSIDE
OUTSIDE = -1  # a merge's keys find this row, but it is not one of theirs
_MODULUS = 2**64


@dataclass(frozen=True)
class Digest:
    """A checksum of rows in any order: their count, and the sums of the halves of their 128-bit hashes."""

    rows: int = 0
    high: int = 0
    low: int = 0

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(self.rows + other.rows, (self.high + other.high) % _MODULUS, (self.low + other.low) % _MODULUS)

    def __sub__(self, other: Self) -> "Digest":
        return self + Digest(-other.rows, -other.high, -other.low)


@dataclass(frozen=True)
class Changes:
    """What publishing does to the rows of the target that a run covers."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0

    def __add__(self, other: Self) -> "Changes":
        return Changes(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Settled:
    """Rows in scope that the servers' digests proved equal. They were never read, so no checksum has their hashes."""

    table: str  # of their key ranges, each with its digest
    rows: int
    columns: tuple[str, ...]
    key: tuple[str, ...]
    where: str | None = None  # limits the rows of each range


@dataclass(frozen=True)
class ChangeSet:
    """How to bring an existing table up to date. Its staging table has the rows to write, each with the id of the
    row that it updates, or none."""

    counts: Changes
    row_id: tuple[Column, ...]
    written: Digest  # of the staging table
    replaced: Digest  # of the rows to update or remove, as they were
    expected: Digest  # of the rows in scope afterwards, with those that a merge's keys find by chance
    removals: str | None = None  # a table of the ids of rows to remove
    keys: str | None = None  # for a merge, a table of the keys that it covers
    has_twins: bool = False  # some row to remove has the same id as a row that stays
    displaces: bool = False  # it updates rows that it found by key, outside its window
    mark: str | None = None  # the engine's own note of when the target was read, where it has one
    settled: Settled | None = None  # these rows are no part of `expected`


@dataclass(frozen=True)
class StagedTable:
    """A staging table or folder. A table that is split has one for each key range."""

    name: str
    digest: Digest  # of the rows that were compared, of which the settled ones are only counted
    seal: str | None = None  # the engine's own proof that the table is untouched, where it has one
    change_set: ChangeSet | None = None

    @property
    def names(self) -> list[str]:
        more = (self.change_set.removals, self.change_set.keys) if self.change_set else ()
        settled = self.change_set.settled if self.change_set else None
        return [self.name, *filter(None, more), *([settled.table] if settled else [])]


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
    state: TargetState  # one generation after the one seen before the source was read, with this run's watermarks
    creates: bool
    columns: tuple[Column, ...]
    added: tuple[str, ...] = ()  # of the columns, those that the target does not have yet
    widened: tuple[str, ...] = ()  # and those that it has in a narrower type
    compared: tuple[Pair, ...] = ()
    key: tuple[str, ...] = ()  # empty unless it was measured to be unique
    null_keys: bool = False
    scope: tuple[Filter, ...] = ()  # the rows of the target that a replace covers
    where: str | None = None  # limits the scope further, in the target's SQL
    origin: str = ""  # a hash of the source and its filter
    window: tuple[Filter, ...] = ()  # the days that a merge has read
    key_pairs: tuple[Pair, ...] = ()
    updates: tuple[str, ...] | None = None  # the columns that an update sets, if not all
    undo_seconds: float = 0  # how long the old values are kept
    undoes: int | None = None  # the generation that this takes back
    allow: tuple[Guard, ...] = ()
    never_shrink: bool = False
    tables: tuple[StagedTable, ...] = ()

    @property
    def table(self) -> str:
        return ", ".join(staged.name for staged in self.tables)

    @property
    def change_sets(self) -> list[ChangeSet]:
        return [staged.change_set for staged in self.tables if staged.change_set]

    @property
    def digest(self) -> Digest:
        return sum((staged.digest for staged in self.tables), Digest())


@dataclass(frozen=True)
class Publication:
    """One publish, as the target remembers it."""

    generation: int
    staging: Staging
    watermarks_before: dict[str, str]
    undo_until: float  # in seconds since 1970
    undo_table: str | None = None  # holds the old rows, and the keys of the new
    whole_rows: Digest | None = None  # of the rows with those keys afterwards, in every column
    linked: dict[str, str] = field(default_factory=dict)  # each table of its transaction and its run, parents first


def row_id_names(row_id: Sequence[Column]) -> list[str]:
    """What the columns that identify a target row are called in batches and in staging."""
    return [f"_tieout_id_{place}" for place in range(len(row_id))]
