"""Python values of an unknown driver as text, and the kind that holds all of a column's values."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from tieout.errors import ConfigError
from tieout.types.cells import Cells, each
from tieout.types.column import CLOCKS, NUMBERS, Column, Kind
from tieout.types.values import plain

ENGINE = "hook"
# For a column with no value to go by: a word in the driver's name for its type.
_NAMED = {"TIMESTAMP|DATETIME": Kind.TIMESTAMP, "DATE": Kind.DATE, r"INT(?!ERVAL)": Kind.INTEGER}
_NAMED |= {"NUMBER|NUMERIC|DECIMAL": Kind.DECIMAL}
_NANOSECOND_LENGTH = len("2024-05-01 08:10:00.123456789")


class ColumnValues:
    def __init__(self, name: str, type_name: str, label: str) -> None:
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
        kind = self._kind()
        size = 64 if kind in (Kind.INTEGER, Kind.FLOAT) else None
        scale = self._scale if kind in CLOCKS | {Kind.TIMESTAMP, Kind.INSTANT} else None
        return Column(self._name, kind, "", ENGINE, size, scale)

    def settled(self, cells: Cells) -> Cells:
        """Cells of a narrower kind, as the column's kind spells them."""
        if len(self._kinds) > 1 and self._kind() is Kind.DECIMAL:
            return each(cells, lambda text: plain(Decimal(text)), where=r"\de|^-?(inf|nan)$")
        if len(self._kinds) > 1 and self._kind() is Kind.TIMESTAMP:
            return each(cells, lambda day: f"{day} 00:00:00", where=r"^[\d-]+$")
        return cells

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
