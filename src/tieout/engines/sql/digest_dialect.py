"""How a server spells a row as a line, and hashes the lines of a key range.

Every engine must give the same bytes for the same values, and no two rows may give the same line. A line is its fields
with commas between them:

- a number, a date or a time is its text, which holds no comma, and NULL is nothing;
- any other value is two fields: its length in bytes, and its UTF-8. NULL has no length. Past `LONG` bytes, the value's
  SHA-256 stands in for it, so a line has a known greatest width.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from tieout.types.column import CLOCKS, MOMENTS, NUMBERS, Column, Kind

LONG = 400
RANGE_BYTES = 16_000_000  # the most that a server holds for one digest
DELIMITED = NUMBERS | MOMENTS | CLOCKS


class Cell(NamedTuple):
    column: Column
    name: str  # quoted
    text: str  # the expression by which rows are read


def may_be_long(column: Column) -> bool:
    return column.kind is not Kind.UUID and not (column.kind is Kind.TEXT and 0 < (column.size or 0) * 4 <= LONG)


def line_width(columns: Sequence[Column]) -> int:
    """In bytes, at most, but for a decimal that declares no digits."""

    def width(column: Column) -> int:
        if column.kind in DELIMITED:
            return (column.size or 100) + 4 if column.kind is Kind.DECIMAL else 32
        return (LONG if may_be_long(column) else 4 * (column.size or 9)) + 12

    return sum(map(width, columns))


class DigestDialect(ABC):
    was_cut: str | None = None  # a query that gives more than 0 if the last statement cut a value short
    page_count: str | None = None  # a query for the pages of the table named in {}, where `in_pages` can read some

    def can_spell(self, column: Column) -> bool:
        return True

    def can_order(self, column: Column) -> bool:
        return column.has_plain_order

    @abstractmethod
    def digest(self, cells: Sequence[Cell]) -> str:
        """An aggregate: the SHA-256, in hex, of the rows' lines with line feeds between them."""

    @abstractmethod
    def in_key_order(self, table: str, where: str, key: str, limit: int) -> str:
        """What can follow FROM, and feeds these rows to an aggregate. It may stop at `limit`.

        Another order gives another digest, which costs time and never a wrong answer.
        """

    def in_pages(self, table: str, first: int, end: int | None, limit: int) -> str:
        """Like `in_key_order`, for the rows of these pages as they lie."""
        raise NotImplementedError

    def cuts(self, table: str, key: str, start: str, step: int, count: int) -> str:
        """A query for `place` and `cut`: every `step`th key of those that meet `start`, `count` of them at most."""
        first = f"SELECT {key} AS cut FROM {table} t WHERE {start} ORDER BY {key} LIMIT {step * count}"
        numbered = f"SELECT cut, row_number() OVER (ORDER BY cut) AS place FROM ({first}) AS first_keys"
        return f"SELECT place, cut FROM ({numbered}) AS numbered WHERE place % {step} = 0"
