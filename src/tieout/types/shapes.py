"""Types with an inner shape, which meet their counterparts by value: bit strings, lists, mappings and points.

A text that cannot be read as its shape stays as it is. It then equals nothing else, or the target refuses it.
"""

import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from tieout.types.cells import CellTransform, each, unchanged
from tieout.types.column import AMOUNTS, NUMBERS, Column, Kind, Shape
from tieout.types.values import NUMBER, plain, read_json, write_json

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ARRAY_PART = re.compile(rf'{_QUOTED}|[^{{}},"]+|[{{}}]', re.DOTALL)
_LIST_PART = re.compile(r"'(?:[^'\\]|\\.)*'|[^\[\],' ][^\[\],]*|[\[\]]", re.DOTALL)
# Of each shape that nests: its brackets, its quote, and its parts.
_SYNTAX: dict[Shape | None, tuple[str, str, str, re.Pattern[str]]] = {
    Shape.ARRAY: ("{", "}", '"', _ARRAY_PART),
    Shape.LIST: ("[", "]", "'", _LIST_PART),
}
_MAP_ENTRY = re.compile(rf"({_QUOTED})=>({_QUOTED}|NULL)", re.DOTALL)
# Coordinate system 0, little-endian, a point. A point in any other system would lose that.
_POINT_START = "000000000101000000"
_LISTS = (Shape.ARRAY, Shape.LIST, Shape.SET)
_UNREADABLE = (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError, msgspec.DecodeError)


def by_value(column: Column, other: Column) -> CellTransform | None:
    """How to bring `column` to canonical text, if the shape of one of the two decides that."""
    shapes = {column.shape, other.shape}
    if Shape.BITS in shapes:
        is_bits = column.shape is Shape.BITS and other.kind in NUMBERS
        return partial(each, rewrite=lambda bits: str(Decimal(int(bits, 2))), where="^[01]+$") if is_bits else None
    if _are_points(column, other):
        return _rewriting(lambda text: "({!r},{!r})".format(*_point(column, text)))
    if _are_collections(column, other):
        order = partial(sorted, key=write_json) if Shape.SET in shapes else list
        return _rewriting(lambda text: _as_json(_value(column, text), order))
    if Shape.ROUNDED in shapes and column.kind is Kind.FLOAT and not (_is_single(column) and _is_single(other)):
        if column.shape is Shape.ROUNDED:
            return _rewriting(lambda text: _printed(column, _stored(column, float(text))))
        if not _is_single(column):
            return _rewriting(partial(_beside_rounded, other))
    return None


def respelled(source: Column, target: Column) -> CellTransform | None:
    """How to spell the source's values for the target, if the shape of one of the two decides that."""
    if target.shape is Shape.BITS and source.kind in NUMBERS:
        width = source.size if source.declared.startswith("bit") else 1
        return _rewriting(lambda text: f"{_whole(text):0{width}b}")
    if _are_points(source, target) and target.kind is Kind.BINARY:
        return _rewriting(lambda text: _POINT_START + struct.pack("<dd", *_point(source, text)).hex())
    if _are_collections(source, target):
        return _rewriting(lambda text: _spelled(target, _value(source, text)))
    if source.shape in (Shape.BITS, Shape.POINT, Shape.ROUNDED) and target.kind is not Kind.JSON:
        is_same_type = (source.engine, source.declared) == (target.engine, target.declared)
        return unchanged if is_same_type else by_value(source, target)
    return None


def _rewriting(rewrite: Callable[[str], str]) -> CellTransform:
    def attempt(text: str) -> str:
        with suppress(*_UNREADABLE):
            return rewrite(text)
        return text

    return partial(each, rewrite=attempt)


def _whole(text: str) -> int:
    if (number := Decimal(text)) < 0 or number != int(number):
        raise ValueError
    return int(number)


def _are_points(one: Column, other: Column) -> bool:
    return one.shape is other.shape is Shape.POINT and one.kind is not other.kind


def _point(column: Column, text: str) -> tuple[float, ...]:
    if column.kind is not Kind.BINARY:
        return tuple(map(float, text.strip("()").split(",")))
    if not text.startswith(_POINT_START):
        raise ValueError
    return struct.unpack("<dd", bytes.fromhex(text.removeprefix(_POINT_START)))


def _are_collections(one: Column, other: Column) -> bool:
    if one.shape in _LISTS and other.shape in _LISTS:
        return one.shape is not other.shape or (one.shape is not Shape.SET and one.declared != other.declared)
    return any(a.shape in (*_LISTS, Shape.MAP) and b.kind is Kind.JSON for a, b in ((one, other), (other, one)))


def _as_json(value: Any, order: Callable[[list[Any]], list[Any]]) -> str:
    return write_json(order(value) if isinstance(value, list) else value).decode()


def _value(column: Column, text: str) -> Any:
    if column.shape is Shape.SET:
        return text.split(",") if text else []
    if column.shape is Shape.MAP:
        return {
            _unquoted(key): None if value == "NULL" else _unquoted(value) for key, value in _MAP_ENTRY.findall(text)
        }
    return _array(column, text) if column.shape in _SYNTAX else read_json(text)


def _array(column: Column, text: str) -> Any:
    opening, closing, quote, parts = _SYNTAX[column.shape]
    if not text.startswith(opening):  # its bounds come first, and a list has none
        raise ValueError
    open_lists: list[list[Any]] = [[]]
    for part in parts.findall(text):
        if part == opening:
            open_lists.append([])
        else:
            is_null = part == "NULL"
            item = open_lists.pop() if part == closing else None if is_null else _item(column, _unquoted(part, quote))
            open_lists[-1].append(item)
    return open_lists[0][0]


def _item(array: Column, text: str) -> Any:
    if array.element is Kind.JSON or (array.element in AMOUNTS and NUMBER.fullmatch(text)):
        return read_json(text)
    return text in ("t", "true") if array.element is Kind.BOOLEAN else text


def _unquoted(text: str, quote: str = '"') -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.DOTALL) if text.startswith(quote) else text


def _spelled(column: Column, value: Any) -> str:
    if column.kind is Kind.JSON:
        return write_json(value).decode()
    if not isinstance(value, dict if column.shape is Shape.MAP else list):
        return f" {write_json(value).decode()}?"  # so that the object {} is refused, and not taken for an empty array
    if isinstance(value, dict):
        return ", ".join(f"{_quoted(key)}=>{_quoted(item)}" for key, item in value.items())
    if column.shape is Shape.SET:
        return ",".join(value)
    if column.element is Kind.JSON:
        value = [item if item is None else write_json(item).decode() for item in value]
    opening, closing, quote, _ = _SYNTAX[column.shape]
    items = (_spelled(column, one) if isinstance(one, list) else _quoted(one, quote) for one in value)
    return opening + ",".join(items) + closing


def _quoted(item: Any, quote: str = '"') -> str:
    if item is None:
        return "NULL"
    text = item if isinstance(item, str) else write_json(item).decode()
    return quote + text.replace("\\", "\\\\").replace(quote, f"\\{quote}") + quote


def _is_single(column: Column) -> bool:
    return column.kind is Kind.FLOAT and column.size == 32


def _stored(column: Column, number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0]) if _is_single(column) else number


def _printed(column: Column, number: float) -> str:
    shortest, places = plain(Decimal(repr(number))), column.scale or 0
    return shortest if len(shortest.partition(".")[2]) <= places else plain(Decimal(f"{number:.{places}f}"))


def _beside_rounded(rounded: Column, text: str) -> str:
    """A double that has the very bits which the rounded column stores equals what that column prints."""
    number = float(text)
    whole, scale = math.floor(number), 10.0 ** (rounded.scale or 0)
    is_as_stored = number == _stored(rounded, whole + round((number - whole) * scale) / scale)  # MySQL's own rounding
    return _printed(rounded, number) if is_as_stored else plain(Decimal(repr(number)))
