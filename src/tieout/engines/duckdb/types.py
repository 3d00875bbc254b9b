"""DuckDB's types, to and from ours."""

import pyarrow.compute as pc

from tieout.types.cells import Cells
from tieout.types.column import MOMENTS, Column, Kind, Shape, parse_type

ENGINE = "duckdb"
_INTEGERS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64, "hugeint": 128}
_FLOATS = {"float": 32, "double": 64}
_TYPES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.TEXT: "VARCHAR",
    Kind.BINARY: "BLOB",
    Kind.DATE: "DATE",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.INSTANT: "TIMESTAMP WITH TIME ZONE",
    Kind.TIME: "TIME",
    Kind.DURATION: "INTERVAL",
    Kind.UUID: "UUID",
    Kind.JSON: "JSON",
}
_KINDS = {declared.lower(): kind for kind, declared in _TYPES.items()}
_TIMESTAMP_SCALES = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9}


def column(name: str, declared: str) -> Column:
    if declared.endswith("[]"):
        element = column(name, declared.rstrip("[]")).kind
        shape = None if element in (Kind.OTHER, Kind.JSON) else Shape.LIST
        return Column(name, Kind.OTHER, declared, ENGINE, shape=shape, element=element)
    base, first, second = parse_type(declared)
    if bits := _INTEGERS.get(base.removeprefix("u")):
        return Column(name, Kind.INTEGER, declared, ENGINE, bits, unsigned=base.startswith("u"))
    if base in _FLOATS:
        return Column(name, Kind.FLOAT, declared, ENGINE, _FLOATS[base])
    if base == "decimal":
        return Column(name, Kind.DECIMAL, declared, ENGINE, first, second)
    if base in _TIMESTAMP_SCALES:
        return Column(name, Kind.TIMESTAMP, declared, ENGINE, scale=_TIMESTAMP_SCALES[base])
    is_enum = base.startswith("enum(") and base.endswith(")")
    return Column(name, Kind.TEXT if is_enum else _KINDS.get(base, Kind.OTHER), declared, ENGINE)


def type_for(source: Column) -> str:
    if source.engine == ENGINE:
        return source.declared
    if source.kind is Kind.INTEGER:
        return next((name.upper() for name, bits in _INTEGERS.items() if bits >= source.signed_bits), "VARCHAR")
    if source.kind is Kind.DECIMAL and source.size and source.size <= 38:
        return f"DECIMAL({source.size},{source.scale or 0})"
    if source.kind is Kind.FLOAT:
        return "FLOAT" if source.size == 32 else "DOUBLE"
    if source.kind in (Kind.TIMESTAMP, Kind.INSTANT, Kind.TIME) and (source.scale or 0) > 6:
        return "VARCHAR"  # TIMESTAMP_NS spans only 1677 to 2262
    return _TYPES.get(source.kind, "VARCHAR")


def read_era(column: Column, cells: Cells) -> Cells:
    """DuckDB prints (BC) after the date. It travels as BC after the time."""
    is_dated = column.kind in MOMENTS and pc.match_substring(cells, "BC").true_count
    return pc.replace_substring_regex(cells, r" \(BC\)(.*)", r"\1 BC") if is_dated else cells


def write_era(column: Column, cells: Cells) -> Cells:
    is_dated = column.kind in MOMENTS and pc.ends_with(cells, " BC").true_count
    return pc.replace_substring_regex(cells, r"^([\d-]+)(.*) BC$", r"\1 (BC)\2") if is_dated else cells
