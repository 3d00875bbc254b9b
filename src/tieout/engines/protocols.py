"""All that the steps know of an engine. Rows travel as Arrow batches of text, spelled as `Kind` says."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple, Protocol

import pyarrow as pa

from tieout.config.pipeline import Guard
from tieout.model.selection import Figure, Filter, Profile, RangeDigest, Selection, Unseen
from tieout.model.staging import Destination, Digest, Publication, StagedTable, Staging, TargetState
from tieout.types.column import Column


class Source(Protocol):
    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def key(self) -> tuple[str, ...]:
        """The primary key, or nothing."""

    @property
    def identity(self) -> str | None:
        """The same for every route to one table."""

    @property
    def estimate(self) -> int | None:
        """A guess at the number of rows that costs no scan."""

    @property
    def sql(self) -> str | None:
        """The query that gives these rows, to show to people."""

    def within(self, wanted: Filter) -> "Source": ...

    def can_profile(self, figure: Figure) -> bool:
        """Whether the engine gives this figure exactly. The others are worked out from the rows."""

    def profile(self, figures: Sequence[Figure]) -> Profile: ...

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]: ...


class RangeDigests(Protocol):
    """A table whose server can hash ranges of its key. Any two servers give the same digest only for equal rows."""

    @property
    def most_rows(self) -> int:
        """A range of more has no digest."""

    def cuts(self, after: str | None, step: int, count: int) -> list[str]:
        """Every `step`th value of the key's first column beyond `after`, in order, and `count` of them at most."""

    def digests(self, ranges: Sequence[Filter], figures: Sequence[Figure] = ()) -> list[RangeDigest]: ...


class ChangeSetTarget(Protocol):
    """An existing table whose rows can be changed one by one, in a transaction."""

    row_id: tuple[Column, ...]
    has_unique_ids: bool  # or else rows that are alike in every column share an id

    def mark(self) -> str | None:
        """Notes this moment, where the engine can later tell which rows were written since."""

    def rows(
        self, staging: Staging, keys: str | None = None, outside: bool = False, absent_from: str | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows in scope, or outside the window, in staging's columns and with their ids.

        `keys` is a table of keys, which limits the rows to those and perhaps a few that look alike. `absent_from`
        is one whose rows are left out.
        """

    def in_scope(self, staging: Staging) -> Source: ...

    def range_digests(self, table: Source, names: Sequence[str], key: Sequence[str]) -> RangeDigests | None: ...

    def load_ranges(self, staging: Staging, equal: Sequence[tuple[Filter, str]]) -> str:
        """A change set's table of key ranges that are settled, and their digests."""

    def load_table(self, staging: Staging, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> str:
        """A change set's table of keys or of removals."""

    def read_table(self, name: str, columns: Sequence[Column] | None = None, change: str | None = None) -> Source:
        """A staging table, or the rows of an undo table that were "new", "updated" or "removed"."""

    def drop_tables(self, names: Iterable[str]) -> None: ...

    def materialized(self, staging: Staging) -> str:
        """The name of a new table that holds the rows in scope as they would be. It goes when staging does."""

    def strays(self, staging: Staging) -> int:
        """How many staged rows fall outside the scope."""

    def taken_keys(self, staging: Staging) -> int:
        """How many rows to add have the primary key of a row that stays."""

    def last_publication(self) -> Publication | None:
        """The newest publish that has not been taken back, if the target remembers it."""

    def whole_rows(self, last: Publication, columns: Sequence[Column]) -> Digest:
        """The checksum that the publication has under this name, as of now."""

    def unrestored(self, last: Publication, staged: str, columns: Sequence[Column]) -> int:
        """How many removed rows were staged with other values, as where a column holds values of any type."""

    def log(self, undo: Staging) -> None:
        """Take back a publish that changed no row."""

    def drop(self, created_by: Publication, undo: Staging) -> None:
        """Take back the publish that created the table."""


class Target(Protocol):
    columns: tuple[Column, ...] | None  # None if publishing is to create the table
    key: tuple[str, ...]
    identity: str | None
    sizes_decimals: bool  # whether a new decimal column needs to be told its digits

    @property
    def change_sets(self) -> ChangeSetTarget | None:
        """None for a table that is to be created, and for engines that can only overwrite."""
        return None

    @property
    def is_new_table(self) -> bool:
        """Whether publishing adds every row and replaces none."""
        return False

    def state(self) -> TargetState: ...

    def has_published(self, staging: Staging) -> bool:
        """Whether these rows are the last that were published here. Waits for a commit that is under way."""
        return self.state().run_id == staging.state.run_id

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        """New columns that hold every value of these."""

    def column(self, name: str, declared: str) -> Column:
        """A new column of the type that the user names."""

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        """How the table would be created, to show to people."""

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        """Store the rows where no reader looks. Raises UnstorableError for the first value that will not go in."""

    def staged(self, staging: Staging) -> Source:
        """The rows in scope, as they would be after publishing."""

    @property
    def digests_staging(self) -> bool:
        """Whether to ask `figures_if_stored`, before reading staging back."""
        return False

    def figures_if_stored(
        self,
        staging: Staging,
        names: Sequence[str],
        sent: Iterable[pa.RecordBatch],
        rows: int,
        figures: Sequence[Figure],
    ) -> list[Profile] | None:
        """The figures of each stretch of a table just loaded, if its digests show it to hold the text that was sent."""
        return None

    def collision(self, staging: Staging) -> dict[str, str | None] | None:
        """A value of the target's own key that two staged rows share, by the target's idea of equal."""

    def publish(self, staging: Staging) -> None:
        """Make the rows visible all at once, or raise RefusedError and change nothing. Safe to repeat."""

    def discard(self, staging: Staging) -> None: ...


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: str
    referenced: tuple[str, ...]


class Engine(Protocol):
    """The methods that have a body are optional. Those that raise are called only where `Capabilities` allows."""

    def tables(self, schema: str | None = None) -> list[str]: ...

    def source(self, selection: Selection) -> Source: ...

    def target(self, destination: Destination) -> Target: ...

    def close(self) -> None: ...

    def columns(self, selection: Selection) -> tuple[Column, ...] | None:
        """The columns, where they can be found without reading any row."""
        return None

    def can_filter(self, selection: Selection) -> bool:
        """Whether the selection's `where` can be applied here."""
        return False

    def unseen(self, selection: Selection, columns: Sequence[str], allowed: Sequence[Guard]) -> list[Unseen]:
        """What the login cannot see of the selection, or of just these `columns`. Nothing for an absent table."""
        return []

    def without_children(self, selection: Selection, others: Iterable[str]) -> str | None:
        """A condition that leaves out the rows which the table inherits from any of these other tables."""
        return None

    def slice_end(self, table: Source, column: Column, start: str | None, rows: int) -> str | None:
        """The value of `column` that comes about `rows` rows after `start`. None if the table ends first."""
        return None

    def range_digests(self, table: Source, names: Sequence[str], key: Sequence[str]) -> RangeDigests | None:
        """Digests of these columns, with rows in the order of `key`."""
        return None

    def reads_from(self, selection: Selection, target: Target) -> str | None:
        """The target's name, if the selection reads it through a view or a query."""
        return None

    def foreign_keys(self, selection: Selection) -> list[ForeignKey]:
        """Those by which a table refers to other tables of its schema."""
        return []

    def linked_groups(self, tables: Sequence[str]) -> list[list[int]]:
        """Places in `tables`, for each set that foreign keys link. Referenced tables come first."""
        return []

    def publish(self, stagings: Sequence[Staging]) -> None:
        """Publish one table, or a linked group all at once."""
        (staging,) = stagings
        self.target(staging.destination).publish(staging)

    def reader(self) -> "Engine":
        """Reads an embedded database while this engine writes it."""
        raise _unsupported(self)

    def remove(self, table: str) -> None:
        """Delete our own files of this name. One that someone else wrote or changed stays."""
        raise _unsupported(self)

    def key_ranges(self, table: Source, column: Column, count: int) -> list[Filter]:
        raise _unsupported(self)

    def share_snapshot(self, run_id: str, longest: timedelta) -> str:
        raise _unsupported(self)

    def join_snapshot(self, snapshot: str) -> None:
        raise _unsupported(self)

    def release_snapshots(self, run_ids: Sequence[str]) -> None:
        raise _unsupported(self)


def _unsupported(engine: Engine) -> Exception:
    return NotImplementedError(f"{type(engine).__name__} lacks a capability that it states.")
