"""The types and values of a Parquet column, as ours."""

import math
import struct
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tieout.engines.files.columns import column
from tieout.engines.files.readers.spellings import clock, without_exponents
from tieout.types.cells import Cells
from tieout.types.column import Column, Kind

_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EXTENSIONS = {"arrow.uuid": Kind.UUID, "arrow.json": Kind.JSON}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31
_CYCLE_DAYS = 146_097  # the calendar repeats every 400 years
_as_json = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class Leaf(NamedTuple):
    """What Parquet says of a stored column, and Arrow's type does not."""

    is_interval: bool
    is_int96: bool
    has_infinities: bool  # in nanoseconds. For pandas, the largest value is a real moment in 2262


def column_of(name: str, held: pa.DataType, leaf: Leaf) -> Column:
    if types.is_dictionary(held):
        return column_of(name, held.value_type, leaf)
    if isinstance(held, pa.BaseExtensionType):
        kind = _EXTENSIONS.get(held.extension_name)
        return column(name, kind) if kind else column_of(name, held.storage_type, leaf)
    if types.is_nested(held):
        return column(name, Kind.JSON)
    if leaf.is_interval:
        return column(name, Kind.DURATION, scale=3)
    if types.is_integer(held):
        return column(name, Kind.INTEGER, held.bit_width, unsigned=types.is_unsigned_integer(held))
    if types.is_floating(held):
        return column(name, Kind.FLOAT, max(held.bit_width, 32))
    if types.is_decimal(held):
        return column(name, Kind.DECIMAL, held.precision, held.scale)
    if types.is_timestamp(held):
        scale = 6 if leaf.is_int96 else _PLACES[held.unit]
        return column(name, Kind.INSTANT if held.tz else Kind.TIMESTAMP, scale=scale)
    if types.is_time(held) or types.is_duration(held):
        return column(name, Kind.TIME if types.is_time(held) else Kind.DURATION, scale=_PLACES[held.unit])
    tests = {Kind.BOOLEAN: types.is_boolean, Kind.DATE: types.is_date, Kind.BINARY: _is_binary}
    return column(name, next((kind for kind, test in tests.items() if test(held)), Kind.TEXT))


def as_text(values: pa.Array, nanos: pa.Array, leaves: Iterator[Leaf]) -> Cells:
    """`nanos` is the same column with INT96 read in nanoseconds, which wrap around outside 1677 to 2262."""
    held = values.type
    if types.is_dictionary(held):
        return as_text(values.dictionary_decode(), nanos.dictionary_decode(), leaves)
    if isinstance(held, pa.BaseExtensionType) and held.extension_name != "arrow.uuid":
        return as_text(values.storage, nanos.storage, leaves)
    if types.is_nested(held):
        nested = _nested(values, nanos, leaves)
        return pa.array([one if one is None else _as_json(one) for one in nested], pa.string())
    leaf = next(leaves)
    if isinstance(held, pa.BaseExtensionType):
        return _spelled(values.storage, lambda raw: str(UUID(bytes=raw)))
    if _is_binary(held):
        return _spelled(values, _interval if leaf.is_interval else bytes.hex)
    if types.is_duration(held):
        return _spelled(values.cast(pa.int64()), lambda ticks: clock(Decimal(ticks).scaleb(-_PLACES[held.unit])))
    if types.is_decimal(held):
        cells = values.cast(pa.string())
        return without_exponents(cells) if held.scale > 6 else cells  # only below 1e-6 does Arrow use one
    if types.is_timestamp(held) or types.is_date(held):
        return _moments(values, nanos, leaf)
    if types.is_time(held):  # Arrow cannot spell the end of the day
        end = 86_400 * 10 ** _PLACES[held.unit]
        is_end = pc.equal(values.view(pa.int64() if held.bit_width == 64 else pa.int32()), end)
        return pc.if_else(is_end, "24:00:00", values.cast(pa.string()))
    if types.is_boolean(held) or types.is_float16(held):
        values = values.cast(pa.int8() if types.is_boolean(held) else pa.float32())
    return values.cast(pa.string())


def _nested(values: pa.Array, nanos: pa.Array, leaves: Iterator[Leaf]) -> list[Any]:
    """As Python's lists and dicts. A map is a list of pairs, and what JSON or Python cannot hold is text."""
    held = values.type
    if isinstance(held, pa.BaseExtensionType) and types.is_nested(held.storage_type):
        return _nested(values.storage, nanos.storage, leaves)
    if types.is_struct(held):
        members = [_nested(*both, leaves) for both in zip(values.flatten(), nanos.flatten(), strict=True)]
        rows = zip(values.is_valid().to_pylist(), *members, strict=True)
        return [dict(zip(held.names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    if types.is_map(held):
        lists = (one.cast(pa.list_(one.type.field(0).type)) for one in (values, nanos))
        return [row and [list(pair.values()) for pair in row] for row in _nested(next(lists), next(lists), leaves)]
    if types.is_nested(held):
        items = iter(_nested(values.flatten(), nanos.flatten(), leaves))
        return [n if n is None else list(islice(items, n)) for n in pc.list_value_length(values).to_pylist()]
    leaf = next(leaves)
    if types.is_temporal(held) or leaf.is_interval:
        cells = pc.replace_substring_regex(as_text(values, nanos, iter([leaf])), r"\.0+$", "")
        zone = "Z" if getattr(held, "tz", None) else ""
        return list(pc.replace_substring_regex(cells, r"^([\d-]{10}) ([\d:.]+)$", rf"\1T\2{zone}").to_pylist())
    if types.is_floating(held):
        return [one if one is None or math.isfinite(one) else _NOT_FINITE[str(one)] for one in values.to_pylist()]
    return list(values.to_pylist())


def _moments(values: pa.Array, nanos: pa.Array, leaf: Leaf) -> Cells:
    """Arrow spells the years 1 to 9999. The others are spelled here, as PostgreSQL does."""
    is_date = types.is_date(values.type)
    values = values.cast(pa.date32() if is_date else pa.timestamp(values.type.unit))
    places = 0 if is_date else _PLACES[values.type.unit]
    ticks = values.view(pa.int32() if is_date else pa.int64()).fill_null(0).to_numpy()
    per_day, largest = 1 if is_date else 86_400 * 10**places, np.iinfo(ticks.dtype).max
    cells = values.cast(pa.string())
    if leaf.is_int96:  # read in milliseconds. The difference is right even where both terms wrap around
        rest = nanos.view(pa.int64()).fill_null(0).to_numpy() - ticks * 1_000_000
        digits = pc.utf8_lpad(pa.array(rest).cast(pa.string()), 6, "0")
        cells = pc.binary_join_element_wise(cells, pc.replace_substring_regex(digits, "000$", ""), "")
    low, high = int(ticks.min(initial=0)), int(ticks.max(initial=0))
    if low // per_day >= _FIRST_DAY and high // per_day <= _LAST_DAY and max(-low, high) < largest:
        return cells
    is_infinite = ((ticks == largest) | (ticks <= -largest)) & (places < 9 or leaf.has_infinities)
    is_far = is_infinite | (ticks // per_day < _FIRST_DAY) | (ticks // per_day > _LAST_DAY)

    def spelled(index: int) -> str:
        if is_infinite[index]:
            return "infinity" if ticks[index] > 0 else "-infinity"
        days, within = divmod(int(ticks[index]), per_day)
        cycles, days = divmod(days, _CYCLE_DAYS)
        day = date(1970, 1, 1) + timedelta(days)
        year = day.year + 400 * cycles
        finer = int(rest[index]) if leaf.is_int96 else 0
        seconds = (Decimal(within).scaleb(-places) + Decimal(finer).scaleb(-9)).normalize()
        time = "" if is_date else f" {clock(seconds)}"
        return f"{year if year > 0 else 1 - year:04}-{day:%m-%d}{time}{' BC' * (year < 1)}"

    return pc.replace_with_mask(
        cells, pa.array(is_far), pa.array(map(spelled, np.flatnonzero(is_far).tolist()), pa.string())
    )


def _interval(raw: bytes) -> str:
    months, days, milliseconds = struct.unpack("<III", raw)
    return f"{months} months " * bool(months) + f"{days} days " * bool(days) + clock(Decimal(milliseconds).scaleb(-3))


def _is_binary(held: pa.DataType) -> bool:
    tests = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary, types.is_binary_view)
    return any(test(held) for test in tests)


def _spelled(values: pa.Array, spell: Any) -> Cells:
    return pa.array([value if value is None else spell(value) for value in values.to_pylist()], pa.string())
