"""An unknown driver's rows, kept on disk as text: unless it is reflected, a column's kind comes from its values."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.batches import fetched, text_batch
from tieout.engines.files.rows import RowSource
from tieout.engines.spill import Spill
from tieout.errors import ConfigError, ErrorKind, TransientError
from tieout.types.cells import Cells, each
from tieout.types.column import CLOCKS, MOMENTS, NUMBERS, Column, Kind, Pair
from tieout.types.equality import canonical
from tieout.types.values import plain

ENGINE = "hook"
# For a column with no value to go by: a word in the driver's name for its type.
_NAMED = {"TIMESTAMP|DATETIME": Kind.TIMESTAMP, "DATE": Kind.DATE, r"INT(?!ERVAL)": Kind.INTEGER}
_NAMED |= {"NUMBER|NUMERIC|DECIMAL": Kind.DECIMAL}
# The kinds of value that a reflected column's text can be made from.
_STAND_INS = {
    **dict.fromkeys(NUMBERS, NUMBERS | {Kind.TEXT}),
    **dict.fromkeys([Kind.TEXT, Kind.JSON, Kind.OTHER], frozenset(Kind) - {Kind.BINARY, Kind.INSTANT}),
    Kind.TIMESTAMP: frozenset({Kind.DATE, Kind.TEXT}),
    Kind.BINARY: frozenset(),
}
_FLOAT_DIGITS = 15
_NANOSECOND_LENGTH = len("2024-05-01 08:10:00.123456789")


def source_of(cursor: Any, sql: str, label: str, reflected: Sequence[Column] = ()) -> RowSource:
    if not cursor.description:
        raise ConfigError(f"{label}: the query gives no rows to read.")
    names = _without_table([str(field[0]) for field in cursor.description])
    held = [ColumnValues(name, str(field[1]), label) for name, field in zip(names, cursor.description, strict=True)]
    if reflected:
        names, held = [one.name for one in reflected], [ColumnValues(one.name, "", label, one) for one in reflected]

    def fetch(count: int) -> Sequence[Any]:
        try:
            return list(cursor.fetchmany(count))
        except OSError as error:
            message = f"{label}: the connection broke off ({type(error).__name__})."
            raise TransientError(message, ErrorKind.NETWORK, place=label) from None

    def to_batch(rows: Sequence[Any]) -> pa.RecordBatch:
        by_column = zip(*map(cells_of, rows), strict=True)
        return text_batch([values.spelled(cells) for values, cells in zip(held, by_column, strict=True)], names)

    spill, by_name = Spill(), dict(zip(names, held, strict=True))
    for batch in fetched(fetch, to_batch):
        spill.append(batch)

    def batches(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (text_batch([by_name[name].settled(batch[name]) for name in wanted], wanted) for batch in spill)

    return RowSource(tuple(values.column for values in held), batches, sum(spill.lengths), sql=sql)


def cells_of(row: Any) -> Sequence[Any]:
    return list(row.values()) if isinstance(row, dict) else row


def _without_table(names: list[str]) -> list[str]:
    """Hive calls a column `orders.id`."""
    tables = {name.partition(".")[0] for name in names}
    is_prefixed = len(tables) == 1 and all("." in name for name in names)
    return [name.partition(".")[2] for name in names] if is_prefixed else names


class ColumnValues:
    def __init__(self, name: str, type_name: str, label: str, reflected: Column | None = None) -> None:
        self._reflected = reflected
        self._name, self._type_name, self._where = name, type_name.upper(), f"{label}: '{name}'"
        self._kinds: set[Kind] = set()
        self._scale = 6

    def spelled(self, values: Sequence[Any]) -> Cells:
        texts: list[str | None] = []
        for value in values:
            if value is None:
                texts.append(None)
                continue
            kind, text = self._spelled(value)
            self._kinds.add(kind)
            texts.append(text)
            if kind in (Kind.TIMESTAMP, Kind.INSTANT) and len(text) == _NANOSECOND_LENGTH:
                self._scale = 9
        return pa.array(texts, pa.string())

    @property
    def column(self) -> Column:
        if self._reflected:
            return self._reflected
        kind = self._kind()
        size = 64 if kind in (Kind.INTEGER, Kind.FLOAT) else None
        scale = self._scale if kind in CLOCKS | {Kind.TIMESTAMP, Kind.INSTANT} else None
        return Column(self._name, kind, "", ENGINE, size, scale)

    def settled(self, cells: Cells) -> Cells:
        """Cells of a narrower kind, as the column's kind spells them."""
        if self._reflected:
            return self._as_reflected(self._reflected, cells)
        if len(self._kinds) > 1 and self._kind() is Kind.DECIMAL:
            return each(cells, lambda text: plain(Decimal(text)), where=r"\de|^-?(inf|nan)$")
        if len(self._kinds) > 1 and self._kind() is Kind.TIMESTAMP:
            return each(cells, lambda day: f"{day} 00:00:00", where=r"^[\d-]+$")
        return cells

    def _as_reflected(self, column: Column, cells: Cells) -> Cells:
        """Drivers give some types as text, or as a neighbouring type."""
        others = self._kinds - {column.kind}
        is_rounded = Kind.FLOAT in others and column.kind in NUMBERS and not 0 < (column.size or 0) <= _FLOAT_DIGITS
        if is_rounded or others - _STAND_INS.get(column.kind, {Kind.TEXT}):
            given = " and ".join(sorted(others))
            raise ConfigError(f"{self._where} is {column.kind}, but the driver gives {given}. Cast it in a 'query'.")
        if others and column.kind in NUMBERS | MOMENTS | {Kind.UUID}:
            return canonical(Pair(Column("", Kind.TEXT), column), "source")(cells)
        return pc.ascii_rtrim(cells, " ") if column.padded else cells

    def _kind(self) -> Kind:
        kinds = self._kinds
        if not kinds:
            return next((kind for word, kind in _NAMED.items() if re.search(word, self._type_name)), Kind.TEXT)
        if len(kinds) == 1:
            return next(iter(kinds))
        if kinds <= NUMBERS:
            return Kind.DECIMAL
        if kinds == {Kind.DATE, Kind.TIMESTAMP}:
            return Kind.TIMESTAMP
        if kinds & {Kind.BINARY, Kind.INSTANT}:  # their text alone would not say what it is
            raise ConfigError(f"{self._where} mixes {' and '.join(sorted(kinds))} values. Cast it in a 'query'.")
        return Kind.TEXT

    def _spelled(self, value: Any) -> tuple[Kind, str]:
        match value:
            case str():
                return Kind.TEXT, value
            case bool():
                return Kind.BOOLEAN, str(int(value))
            case int():
                return Kind.INTEGER if -(2**63) <= value < 2**63 else Kind.DECIMAL, str(value)
            case float():
                return Kind.FLOAT, repr(float(value))
            case Decimal():
                return Kind.DECIMAL, format(value, "f")
            case datetime() if value.utcoffset() is None:
                return Kind.TIMESTAMP, value.isoformat(" ")
            case datetime():
                return Kind.INSTANT, value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
            case date():
                return Kind.DATE, value.isoformat()
            case time():
                return Kind.TEXT if value.tzinfo else Kind.TIME, value.isoformat()
            case timedelta():
                hours, rest = divmod(abs(value), timedelta(hours=1))
                clock = f"{hours:02}:{rest.seconds // 60:02}:{rest.seconds % 60:02}.{rest.microseconds:06}"
                return Kind.DURATION, f"-{clock}" if value.days < 0 else clock
            case bytes() | bytearray() | memoryview():
                return Kind.BINARY, value.hex()
            case UUID():
                return Kind.UUID, str(value)
            case dict() | list() | tuple():
                return Kind.JSON, json.dumps(value, ensure_ascii=False, default=lambda part: self._spelled(part)[1])
        if callable(getattr(value, "read", None)):  # Oracle's large objects
            return self._spelled(value.read())
        if str(value) == object.__repr__(value):
            raise ConfigError(f"{self._where} holds a {type(value).__name__}, which has no text. Cast it in a 'query'.")
        return Kind.OTHER, str(value)
