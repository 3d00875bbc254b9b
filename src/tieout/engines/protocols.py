"""All that the steps know of an engine. Rows travel as Arrow batches of text, spelled as `Kind` says."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Protocol, TypeAlias

import pyarrow as pa

from tieout.model.selection import Figure, Filter, Profile, Selection
from tieout.model.staging import Destination, Digest, StagedTable, Staging, TargetState
from tieout.types.column import Column, Pair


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


DigestOf: TypeAlias = Callable[[Sequence[Pair], Source], Digest]


class Target(Protocol):
    columns: tuple[Column, ...] | None  # None if publishing is to create the table
    key: tuple[str, ...]
    identity: str | None
    sizes_decimals: bool  # whether a new decimal column needs to be told its digits

    def state(self) -> TargetState: ...

    def has_published(self, staging: Staging) -> bool:
        """Whether these rows are the last that were published here. Waits for a commit that is under way."""
        return self.state().run_id == staging.state.run_id

    def displaces(self, staging: Staging) -> bool:
        """Whether rows outside the scope have staged keys."""
        return False

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        """New columns that hold every value of these."""

    def column(self, name: str, declared: str) -> Column:
        """A new column of the type that the user names."""

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        """How the table would be created, to show to people."""

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        """Store the rows where no reader looks. Raises UnstorableError for the first value that will not go in."""

    def staged(self, staging: Staging) -> Source: ...

    def collision(self, staging: Staging) -> dict[str, str | None] | None:
        """A value of the target's own key that two staged rows share, by the target's idea of equal."""

    def publish(self, staging: Staging, digest_of: DigestOf) -> None:
        """Make the rows visible all at once, or raise RefusedError and change nothing. Safe to repeat."""

    def discard(self, staging: Staging) -> None: ...


class Engine(Protocol):
    """The methods that have a body are optional. Those that raise are called only where `Capabilities` allows."""

    def tables(self, schema: str | None = None) -> list[str]: ...

    def source(self, selection: Selection) -> Source: ...

    def target(self, destination: Destination) -> Target: ...

    def close(self) -> None: ...

    def columns(self, selection: Selection) -> tuple[Column, ...] | None:
        """The columns, where they can be found without reading any row."""
        return None

    def reads_from(self, selection: Selection, target: Target) -> str | None:
        """The target's name, if the selection reads it through a view or a query."""
        return None

    def linked_groups(self, tables: Sequence[str]) -> list[list[int]]:
        """Places in `tables`, for each set that foreign keys link. Referenced tables come first."""
        return []

    def publish(self, stagings: Sequence[Staging], digest_of: DigestOf) -> None:
        """Publish one table, or a linked group all at once."""
        (staging,) = stagings
        self.target(staging.destination).publish(staging, digest_of)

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
