"""Rows to and from Python's sqlite3."""

import marshal
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.batches import BATCH_BYTES, text_batch
from tieout.types.cells import Cells, as_utc, each
from tieout.types.column import Column, Kind
from tieout.types.values import NUMBER, plain

_SHORT_NUMBER = r"^-?\d{1,11}(\.\d{1,4})?$"  # a float holds any 15 digits
_ARROW = {int: pa.int64(), float: pa.float64(), str: pa.string()}


def fetch(cursor: Iterator[Any], count: int) -> list[Any]:
    """Fewer than `count` rows, if they are large."""
    rows, room, weigh = [], BATCH_BYTES, marshal.dumps  # the quickest way to size values of mixed types
    for row in islice(cursor, count):
        rows.append(row)
        if (room := room - len(weigh(row, 2))) < 0:
            break
    return rows


def to_batch(columns: Sequence[Column], rows: Sequence[Any]) -> pa.RecordBatch:
    return text_batch(list(map(_read, columns, zip(*rows, strict=True))), [column.name for column in columns])


def _read(column: Column, values: Sequence[Any]) -> Cells:
    if column.kind is Kind.BINARY:
        as_bytes = (value if isinstance(value, bytes | None) else str(value).encode() for value in values)
        return pa.array([value if value is None else value.hex() for value in as_bytes], pa.string())
    held = set(map(type, values)) - {type(None)}
    if len(held) == 1 and bytes not in held:
        cells = pa.array(values, _ARROW[next(iter(held))]).cast(pa.string())
    elif (
        held == {int, float} and column.kind is Kind.DECIMAL and max(map(abs, filter(None, values)), default=0) < 2**53
    ):
        cells = pa.array(values, pa.float64()).cast(pa.string())  # 4.00 is stored as an integer, among floats
    else:
        cells = pa.array([v if v is None else v.hex() if isinstance(v, bytes) else str(v) for v in values], pa.string())
    if float in held and column.kind is Kind.DECIMAL:
        return each(cells, lambda text: plain(Decimal(text)), where=r"^-?[\d.]+e[+-]?\d{1,3}$")
    return cells


def to_rows(columns: Sequence[Column], batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_bound, columns, batch.columns), strict=True)


def _bound(column: Column, cells: Cells) -> list[Any]:
    """Python reads the floats: SQLite's own reading can be off in the last bit."""
    if column.kind is Kind.DECIMAL and not pc.match_substring_regex(cells, _SHORT_NUMBER).false_count:
        numbers = cells.cast(pa.float64()).to_pylist()
        return [int(number) if number is not None and number.is_integer() else number for number in numbers]
    values: list[Any] = (as_utc(cells) if column.kind is Kind.INSTANT else cells).to_pylist()
    if column.kind is Kind.BINARY:
        return [value if value is None else bytes.fromhex(value) for value in values]
    if column.kind is Kind.FLOAT:
        return [value and _float(value) for value in values]
    if column.kind is Kind.DECIMAL or (not column.declared and column.size):
        return [value and _number(value) for value in values]
    return values


def _float(text: str) -> float | str:
    if text.lower() == "nan":
        return "NaN"  # as a float, SQLite would store NULL
    return float(text) if NUMBER.fullmatch(text) or re.fullmatch(r"(?i)-?inf(inity)?", text) else text


def _number(text: str) -> int | float | str:
    """A number where one holds the value exactly, so that SQL can add it up, and otherwise text."""
    if not NUMBER.fullmatch(text):
        return text
    exact = Decimal(text)
    if exact == exact.to_integral_value() and -(2**63) <= exact < 2**63:
        return int(exact)
    return float(text) if len(text) <= 15 or Decimal(repr(float(text))) == exact else text
