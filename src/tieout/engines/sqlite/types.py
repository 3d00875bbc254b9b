"""SQLite's types, to and from ours. A declared type is only a hint: any cell can hold anything."""

import re
from dataclasses import replace

from tieout.types.column import MOMENTS, NUMBERS, Column, Kind, parse_type

ENGINE = "sqlite"
FLOAT_DIGITS = 15
# The first pattern that fits wins. The last four are SQLite's own rules of affinity.
_KINDS = {
    "^bool": Kind.BOOLEAN,
    "^(dec|num|money)": Kind.DECIMAL,
    "^(timestamptz|timestamp with time zone)": Kind.INSTANT,
    "^(datetime|timestamp)": Kind.TIMESTAMP,
    "^date$": Kind.DATE,
    "^time$": Kind.TIME,
    "^(duration|interval)": Kind.DURATION,
    "^uuid": Kind.UUID,
    "^json": Kind.JSON,
    "int": Kind.INTEGER,
    "char|clob|text": Kind.TEXT,
    "blob": Kind.BINARY,
    "real|floa|doub": Kind.FLOAT,
}
# TEXT or BLOB in a name stops SQLite from turning '1e5' or a long number into a float.
_TYPES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.FLOAT: "REAL",
    Kind.BINARY: "BLOB",
    Kind.DATE: "DATE",
    Kind.TIMESTAMP: "DATETIME",
    Kind.INSTANT: "TIMESTAMPTZ",
    Kind.TIME: "TIME",
    Kind.DURATION: "DURATION",
    Kind.UUID: "UUID",
    Kind.JSON: "JSON_TEXT",
}
INTEGER, REAL, TEXT, BLOB, DAY, MOMENT, NUMERAL, FLAG, FINE = 1, 2, 4, 8, 16, 32, 64, 128, 256
DAY_GLOB = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def column(name: str, declared: str) -> Column:
    declared = "" if declared.upper() == "ANY" else declared  # outside a STRICT table, ANY would turn '007' into 7
    base, first, second = parse_type(declared)
    kind = next((kind for pattern, kind in _KINDS.items() if re.search(pattern, base)), Kind.TEXT)
    size = 64 if kind in (Kind.INTEGER, Kind.FLOAT) else first if kind is Kind.DECIMAL else None
    return Column(
        name, kind, declared, ENGINE, size, (second or 0) if kind is Kind.DECIMAL and size else None, loose=True
    )


def alike(source: Column) -> Column:
    """A new column for one of SQLite's own. UUIDs that are stored as bytes stay so."""
    kind = Kind.BINARY if source.kind is Kind.UUID and source.size else source.kind
    return replace(source, kind=kind, nullable=True, automatic=False, generated=False)


def type_for(source: Column) -> str:
    if source.kind is Kind.INTEGER:
        return "BIGINT" if source.signed_bits <= 64 else "DECIMAL_BLOB"
    if source.kind is Kind.DECIMAL:
        digits = f"({source.size},{source.scale or 0})" if source.size else ""
        return f"DECIMAL{'' if source.size and source.size <= FLOAT_DIGITS else '_BLOB'}{digits}"
    return _TYPES.get(source.kind, "TEXT")


def holding(column: Column, name: str) -> str:
    """SQL for what one cell holds, as one of the flags above."""
    text = str(TEXT)
    if column.kind in MOMENTS or column.kind is Kind.TEXT:
        past_micros = f"substr({name}, 20, 7) GLOB '.{'[0-9]' * 6}' AND ltrim(substr({name}, 27), '0') GLOB '[1-9]*'"
        timed = f"WHEN {name} GLOB '{DAY_GLOB}[ T][0-9]*' THEN CASE WHEN {past_micros} THEN {FINE} ELSE {MOMENT} END"
        text = f"CASE WHEN {name} GLOB '{DAY_GLOB}' THEN {DAY} {timed} ELSE {TEXT} END"
    elif column.kind in NUMBERS:
        numeral = f"{name} = 'NaN' OR {name} GLOB '*[0-9]' AND NOT {name} GLOB '?*[^0-9.]*' AND {name} GLOB '[-0-9]*'"
        text = f"CASE WHEN {numeral} THEN {NUMERAL} ELSE {TEXT} END"
    whole = f"CASE WHEN {name} IN (0, 1) THEN {FLAG} ELSE {INTEGER} END" if column.kind is Kind.BOOLEAN else INTEGER
    flags = {"integer": whole, "real": REAL, "blob": BLOB, "text": text}
    return f"CASE typeof({name}) {' '.join(f'WHEN {held!r} THEN {flag}' for held, flag in flags.items())} END"


def as_found(column: Column, held: int) -> Column:
    """The kind that fits what the column really holds."""
    kind = _kind_holding(column, held)
    if kind is not column.kind:
        column = replace(column, kind=kind, size=64 if kind in (Kind.INTEGER, Kind.FLOAT) else None, scale=None)
    if kind is Kind.UUID and held == BLOB:
        return replace(column, size=16)
    dated = kind is Kind.TEXT and not held & ~(DAY | MOMENT | FINE)
    return replace(column, dated=dated, scale=9 if held & FINE and (dated or kind in MOMENTS) else column.scale)


def _kind_holding(column: Column, held: int) -> Kind:
    kind = column.kind
    if held & BLOB:
        return kind if kind is Kind.UUID else Kind.BINARY
    if held in (0, FLAG) or kind is Kind.JSON:
        return kind
    if not held & ~(INTEGER | FLAG | REAL | NUMERAL):
        if kind is Kind.DECIMAL or (kind is Kind.FLOAT and not held & INTEGER):
            return kind
        return Kind.FLOAT if held == REAL else Kind.DECIMAL if held & (REAL | NUMERAL) else Kind.INTEGER
    if held & (TEXT | INTEGER | REAL) and kind in NUMBERS | MOMENTS | {Kind.BINARY}:
        return Kind.TEXT
    return Kind.TIMESTAMP if held & (MOMENT | FINE) and kind is Kind.DATE else kind
