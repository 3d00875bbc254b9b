"""All that the steps know of an engine. Rows travel as Arrow batches of text, spelled as `Kind` says."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias

import pyarrow as pa

from tieout.model.selection import Figure, Filter, Profile, Selection
from tieout.model.staging import Destination, Digest, StagedTable, Staging, TargetState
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


DigestOf: TypeAlias = Callable[[Source], Digest]


class Target(Protocol):
    @property
    def columns(self) -> tuple[Column, ...] | None:
        """None if publishing is to create the table."""

    @property
    def key(self) -> tuple[str, ...]: ...

    @property
    def identity(self) -> str | None: ...

    @property
    def sizes_decimals(self) -> bool:
        """Whether a new decimal column needs to be told its digits."""

    def position(self) -> TargetState: ...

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
    def tables(self, schema: str | None = None) -> list[str]: ...

    def source(self, selection: Selection) -> Source: ...

    def target(self, destination: Destination) -> Target: ...

    def close(self) -> None: ...
