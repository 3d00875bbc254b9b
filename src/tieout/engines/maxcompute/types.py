"""MaxCompute's types and pyodps's values, to and from ours."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa
from odps.types import validate_data_type

from tieout.errors import ConfigError
from tieout.types.cells import Cells
from tieout.types.column import Column, Kind, parse_type

ENGINE = "maxcompute"
_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64, "float": 32, "double": 64}
_SCALES = {"datetime": 3, "timestamp": 9, "timestamp_ntz": 9}
_KINDS = {
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    **dict.fromkeys(["float", "double"], Kind.FLOAT),
    **dict.fromkeys(["string", "varchar", "char"], Kind.TEXT),
    "binary": Kind.BINARY,
    "date": Kind.DATE,
    **dict.fromkeys(["datetime", "timestamp"], Kind.INSTANT),  # stored since 1970, and shown in the project's zone
    "timestamp_ntz": Kind.TIMESTAMP,
}
_TYPES = {
    Kind.BOOLEAN: "boolean",
    Kind.BINARY: "binary",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp_ntz",
    Kind.INSTANT: "timestamp",
}


def _truth(text: str) -> bool:
    if text not in ("0", "1"):
        raise ValueError("a boolean is 0 or 1")
    return text == "1"


def _integer(text: str) -> int:
    if int(text) == -(2**63):  # pyodps lets it through
        raise ValueError("BIGINT starts at -9223372036854775807")
    return int(text)


def _moment(text: str) -> Any:
    try:
        return pd.Timestamp(text).as_unit("ns")
    except pd.errors.OutOfBoundsDatetime:
        raise ValueError("pyodps reads timestamps only from 1677 to 2262. Use datetime or string") from None


_FROM_TEXT: dict[Kind, Callable[[str], Any]] = {
    Kind.BOOLEAN: _truth,
    Kind.INTEGER: _integer,
    Kind.DECIMAL: Decimal,
    Kind.FLOAT: float,
    Kind.TEXT: str,
    Kind.BINARY: bytes.fromhex,
    Kind.DATE: lambda text: date.fromisoformat(text.removesuffix(" 00:00:00")),
    Kind.TIMESTAMP: _moment,
    Kind.INSTANT: lambda text: _moment(text).tz_localize(UTC),
}
_AS_TEXT: dict[Kind, Callable[[Any], str]] = {
    Kind.BOOLEAN: lambda value: str(int(value)),
    Kind.DECIMAL: lambda value: format(value, "f"),
    Kind.BINARY: bytes.hex,
    **dict.fromkeys([Kind.TIMESTAMP, Kind.INSTANT], lambda value: value.replace(tzinfo=None).isoformat(" ")),
}


def column(name: str, declared: str) -> Column:
    try:
        declared = validate_data_type(declared).name
    except (ValueError, TypeError, LookupError):
        raise ConfigError(f"MaxCompute has no type '{declared}'.") from None
    base, first, second = parse_type(declared)
    kind = _KINDS.get(base, Kind.OTHER)
    if kind is Kind.DECIMAL:
        return Column(name.lower(), kind, declared, ENGINE, first or 54, (second or 0) if first else 18)
    return Column(
        name.lower(), kind, declared, ENGINE, _BITS.get(base, first), _SCALES.get(base), padded=base == "char"
    )


def type_for(source: Column) -> str:
    size, scale = source.size, source.scale or 0
    match source.kind:
        case _ if source.engine == ENGINE:
            return source.declared
        case Kind.INTEGER if (size or 64) <= 64:
            return "bigint" if source.signed_bits <= 64 else "decimal(20,0)"
        case Kind.DECIMAL if size and size <= 38 and 0 <= scale <= min(size, 18):
            return f"decimal({size},{scale})"
        case Kind.FLOAT:
            return "float" if size == 32 else "double"
    return _TYPES.get(source.kind, "string")


def refuse_inexact(columns: Sequence[Column]) -> None:
    """pyodps passes JSON's numbers through floats, and arrays, maps and structs have no one text."""
    if found := next((column for column in columns if column.kind is Kind.OTHER), None):
        raise ConfigError(f"'{found.name}' is {found.declared}, which cannot be read or written exactly. Leave it out.")


def from_text(column: Column, text: str) -> Any:
    if column.declared == "datetime":
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return _FROM_TEXT[column.kind](text)


def as_text(column: Column, values: Sequence[Any]) -> Cells:
    if column.kind is Kind.FLOAT:
        return pa.array(values, pa.float32() if column.size == 32 else pa.float64()).cast(pa.string())
    spell = (lambda text: text.rstrip(" ")) if column.padded else _AS_TEXT.get(column.kind, str)
    return pa.array([None if value is None else spell(value) for value in values], pa.string())
