"""What to read from a connection, and which figures to ask of it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tieout.config.ends import HttpRequest
from tieout.config.files import FileReading
from tieout.config.pipeline import Guard
from tieout.types.column import Column, Kind

_OPENING = re.compile(r"(?is)(?>\s|--[^\n]*|/\*.*?\*/)*(?:(?P<with>WITH(?:\s+RECURSIVE)?)\b|(?=SELECT\b))")

# Told the step's name, the rows done so far and an estimate of all its rows.
Progress: TypeAlias = Callable[[str, int, int | None], None]


def no_progress(step: str, done: int, total: int | None) -> None:
    """For callers that show nothing."""


@dataclass(frozen=True)
class OtherSide:
    """The table that rows go to or are compared with, for sources that have no types or that match many files."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)  # by its own names, case folded
    named: Callable[[str], str] = field(default=str, compare=False)  # its name for a column of this side
    identity: str | None = None
    on_any_day: str = ""  # a pattern for its identity, where its name holds the run's dates
    zone_of: Callable[[str], str] = field(default=lambda name: "UTC", compare=False)  # of times that have none

    def kind_of(self, name: str) -> Kind | None:
        return self.kinds.get(self.named(name).casefold())


NO_OTHER_SIDE = OtherSide()


@dataclass(frozen=True)
class Selection:
    table: str | None = None
    query: str | None = None
    where: str | None = None
    file: FileReading | None = None
    http: HttpRequest | None = None
    other: OtherSide = field(default_factory=OtherSide, compare=False)


@dataclass(frozen=True)
class SqlTable:
    """Rows as SQLAlchemy reaches them, which is how Great Expectations reads them."""

    url: str = field(repr=False)  # holds the password
    query: str
    columns: tuple[Column, ...] = ()  # with their own types, also where the query reads a copy
    is_shallow: bool = False  # its parser takes few levels of subqueries
    setup: tuple[str, ...] = ()  # to run before each statement
    exact_query: str | None = None  # where `query` compares text in a collation that ignores case or blanks


def with_query_in_front(statement: str, name: str, query: str) -> str | None:
    """Define `name` in a WITH clause, so that the two depths do not add up. None if the statement takes none."""
    if not (opening := _OPENING.match(statement)):
        return None
    before, after, named = statement[: opening.end()], statement[opening.end() :], f"{name} AS ({query}\n)"
    return f"{before} {named},{after}" if opening["with"] else f"{before}WITH {named} {after}"


@dataclass(frozen=True)
class Filter:
    """Rows whose column is from `low` up to but not including `high`, or one of `values`. Bounds are canonical text."""

    column: str
    low: str | None = None
    high: str | None = None
    values: tuple[str, ...] | None = None
    nulls: bool = False  # and the rows where it is NULL
    also: "Filter | None" = None  # and the rows that pass this one

    def is_apart_from(self, other: "Filter") -> bool:
        """Whether no row can pass both. Bounds are dates and times, whose text sorts as they do."""
        if self.column != other.column or (self.nulls and other.nulls):
            return False
        if self.values is not None and other.values is not None:
            return set(self.values).isdisjoint(other.values)
        return any(end and start and end <= start for end, start in ((self.high, other.low), (other.high, self.low)))

    def __str__(self) -> str:
        if self.values is not None:
            return f"{self.column} is {' or '.join(self.values)}"
        ends = (self.low and f"from {self.low}", self.high and f"before {self.high}")
        return f"{self.column} is {' and '.join(filter(None, ends)) or 'anything'}{', or NULL' if self.nulls else ''}"


class Unseen(NamedTuple):
    """A part of a table that the login cannot see."""

    guard: Guard
    what: str
    remedy: str


class Figure(NamedTuple):
    """One aggregate. A count with no column counts rows; with one, its values that are not NULL."""

    function: Literal["count", "min", "max", "sum"]
    column: str | None = None


ROW_COUNT = Figure("count")
Profile: TypeAlias = dict[Figure, str | None]


class RangeDigest(NamedTuple):
    """What a server says of the rows in one key range."""

    rows: int
    digest: str | None  # None if there are no rows, or it may not cover them all
    figures: Profile
