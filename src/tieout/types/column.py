"""A column, described the same way for every engine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, TypeAlias

from tieout.errors import ConfigError, suggestion

Side: TypeAlias = Literal["source", "target"]
_SIZE = re.compile(r"\s*\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)")


class Kind(StrEnum):
    """What a column holds. Rows travel as Arrow text, and each kind has one spelling that loses nothing."""

    BOOLEAN = "boolean"  # 0 or 1
    INTEGER = "integer"  # -12
    DECIMAL = "decimal"  # -12.50, of any width
    FLOAT = "float"  # the shortest text that gives the same bits back
    TEXT = "text"
    BINARY = "binary"  # lower-case hex
    DATE = "date"  # 2024-05-01
    TIMESTAMP = "timestamp"  # 2024-05-01 08:10:00.25, on a wall clock
    INSTANT = "instant"  # the same, in UTC
    TIME = "time"  # 08:10:00.25
    DURATION = "duration"  # -130:15:00, or with years, months and days in front
    UUID = "uuid"
    JSON = "json"
    OTHER = "other"  # as the engine prints it


class Shape(StrEnum):
    """What a column's text stands for, where its kind does not say. See shapes.py."""

    BITS = "bits"  # 0101
    ARRAY = "array"  # {1,"a b",NULL}
    LIST = "list"  # [1, 'a, b', NULL]
    SET = "set"  # mon,wed
    MAP = "map"  # "colour"=>"red"
    POINT = "point"  # (4.5,52.25), or as bytes
    ROUNDED = "rounded"  # a float that stands for a number of `scale` places
    PERIOD = "period"  # the start or end of a row's version, which the engine sets


AMOUNTS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
NUMBERS = AMOUNTS | {Kind.BOOLEAN}
MOMENTS = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT})
CLOCKS = frozenset({Kind.TIME, Kind.DURATION})


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    declared: str = ""  # the type as `engine` writes it
    engine: str = ""
    size: int | None = None  # bits of a number, digits of a decimal, length of text or binary
    scale: int | None = None  # digits after the point, of a decimal or of seconds
    collation: str | None = None
    unsigned: bool = False
    padded: bool = False  # CHAR(n)
    loose: bool = False  # the engine does not hold values to the type
    nullable: bool = True
    automatic: bool = False  # has a default, or numbers itself
    generated: bool = False  # computed by the engine, so it cannot be written
    fixed: bool = False  # can be inserted, but not updated
    dated: bool = False  # text that holds nothing but dates and times
    shape: Shape | None = None
    element: Kind | None = None  # of an array

    @property
    def ignores_case(self) -> bool:
        return self.declared == "citext" or "_ci" in (self.collation or "").lower()

    @property
    def has_plain_order(self) -> bool:
        """Ranges of it can be given by their bounds."""
        is_ordered = self.kind in {*MOMENTS, Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID}
        return is_ordered and not self.declared.startswith(("enum", "set", "bit"))

    @property
    def signed_bits(self) -> int:
        """The width of a signed integer that holds every value of this integer column."""
        return (self.size or 64) + self.unsigned


@dataclass(frozen=True)
class Pair:
    """A source column and the target column that must equal it."""

    source: Column
    target: Column
    zone: str = "UTC"  # of a time that has none

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_zoned(self) -> bool:
        """A time with no zone may meet an instant here, and that zone is not UTC."""
        if self.zone == "UTC" or not self.either(MOMENTS) or not self.both(MOMENTS | {Kind.TEXT}):
            return False
        instants = {column.kind is Kind.INSTANT for column in (self.source, self.target)}
        untyped = {column.loose or column.kind is Kind.TEXT for column in (self.source, self.target)}
        return len(instants) > 1 or (instants == {False} and len(untyped) > 1)  # text may have an offset

    @property
    def on_wall_clock(self) -> bool:
        """Instants are compared as the zone's clocks read them, as one side can hold no more than that."""
        return self.is_zoned and self.either({Kind.DATE, Kind.TIMESTAMP})

    def reads_clock(self, side: Side) -> bool:
        """This side's instants are compared as readings of the clock, which repeat and can go backwards."""
        return self.on_wall_clock and self.on(side).kind is Kind.INSTANT

    @property
    def ignores_case(self) -> bool:
        return self.source.ignores_case and self.target.ignores_case

    def on(self, side: Side) -> Column:
        return self.source if side == "source" else self.target

    def both(self, kinds: frozenset[Kind]) -> bool:
        return self.source.kind in kinds and self.target.kind in kinds

    def either(self, kinds: frozenset[Kind] | set[Kind]) -> bool:
        return self.source.kind in kinds or self.target.kind in kinds


def find(columns: Sequence[Column], name: str) -> Column | None:
    """The column of this name, or else the only one that differs from it in letter case."""
    alike = [column for column in columns if column.name.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else next((column for column in alike if column.name == name), None)


def require(columns: Sequence[Column], name: str, setting: str) -> Column:
    if column := find(columns, name):
        return column
    raise ConfigError(f"{setting}: there is no column '{name}'.{suggestion(name, (c.name for c in columns))}")


def match(source: Sequence[Column], target: Sequence[Column]) -> list[Pair]:
    """By name, and then by name in any letter case."""
    exact = {column.name: column for column in target}
    taken = {column.name for column in source}
    free = [column for column in target if column.name not in taken]
    unmatched = [column for column in source if column.name not in exact]
    found = ((one, exact.get(one.name) or _only(unmatched, free, one)) for one in source)
    return [Pair(one, other) for one, other in found if other]


def _only(unmatched: Sequence[Column], free: Sequence[Column], column: Column) -> Column | None:
    is_alone = sum(other.name.casefold() == column.name.casefold() for other in unmatched) == 1
    return find(free, column.name) if is_alone else None


class Declared(NamedTuple):
    name: str  # in lower case, without its numbers
    first: int | None
    second: int | None


def parse_type(declared: str) -> Declared:
    """Takes apart a type as SQL writes it."""
    size = _SIZE.search(declared)
    first, second = (None if number is None else int(number) for number in size.groups()) if size else (None, None)
    return Declared(_SIZE.sub("", declared).strip().lower(), first, second)
