"""MySQL's and MariaDB's types, to and from ours."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tieout.types.column import Column, Kind, Shape, parse_type

ENGINE = "mysql"
KEY_BYTES = 3072
ROW_BYTES = 8000  # InnoDB keeps short columns in half a page, and long ones beside it
ALL_ROW_BYTES = 65000
STATED_TYPE = r"(?<=` )\w+(\(_*\))?( unsigned)?( zerofill)?"  # in the outline of a column's definition
_WIDER = {"tinytext": "text", "text": "mediumtext", "mediumtext": "longtext"}
_BITS = {"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 24, "int": 32, "bigint": 64, "float": 32, "double": 64}
_KINDS = {
    **dict.fromkeys(["tinyint", "smallint", "year", "mediumint", "int", "bigint", "bit"], Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    **dict.fromkeys(["float", "double"], Kind.FLOAT),
    **dict.fromkeys(["char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set"], Kind.TEXT),
    "date": Kind.DATE,
    "datetime": Kind.TIMESTAMP,
    "timestamp": Kind.INSTANT,
    "time": Kind.DURATION,  # it runs from -838 to 838 hours
    "uuid": Kind.UUID,
    "json": Kind.JSON,
    **dict.fromkeys(["inet4", "inet6"], Kind.OTHER),
}  # the rest are bytes: blobs, geometries and vectors
_TYPES = {Kind.BOOLEAN: "tinyint(1)", Kind.DATE: "date", Kind.UUID: "char(36)", Kind.JSON: "json"}
_SHAPES = {"set": Shape.SET, "point": Shape.POINT}
_ESCAPES = {r"\0": "\0", r"\n": "\n", r"\r": "\r"}
_FIELDS = {1: "tinyint", 2: "smallint", 3: "int", 4: "float", 5: "double", 8: "bigint", 9: "mediumint"}
_TIME_FIELDS = {7: "timestamp", 11: "time", 12: "datetime"}
_PLAIN_FIELDS = {6: "longtext", 10: "date", 13: "year", 245: "json", 255: "geometry"}
_UNSIGNED, _ZEROFILL, _BINARY_CHARSET = 32, 64, 63


def column(name: str, declared: str) -> Column:
    base = declared.partition("(")[0].partition(" ")[0].lower()
    _, first, second = parse_type(declared) if base not in ("enum", "set") else (None, None, None)
    kind = _KINDS.get(base, Kind.BINARY)
    if base == "bit":
        return Column(name, Kind.BOOLEAN if first == 1 else kind, declared, ENGINE, first, unsigned=True)
    if base in ("datetime", "timestamp", "time"):
        return Column(name, kind, declared, ENGINE, scale=first or 0)
    unsigned = kind is Kind.INTEGER and "unsigned" in declared
    shape = Shape.ROUNDED if kind is Kind.FLOAT and second is not None else _SHAPES.get(base)
    size = _BITS.get(base, first)
    return Column(name, kind, declared, ENGINE, size, second, None, unsigned, padded=base == "char", shape=shape)


def members(declared: str) -> list[str]:
    """The values of an enum or a set."""
    return list(map(string, re.findall(r"'(?:[^']|'')*'", declared))) if declared.startswith(("enum(", "set(")) else []


def string(literal: str) -> str:
    """The text of a literal, as the catalog prints one."""
    return re.sub(r"[\\'](.)", lambda escape: _ESCAPES.get(escape[0], escape[1]), literal[1:-1])


def from_catalog(name: str, declared: str, collation: str | None, formula: str | None) -> Column:
    """The catalog prints an emoji as '?'. An enum or a set that may have one is known only as text of its length."""
    if formula in ("ROW START", "ROW END"):
        return replace(column(name, declared), shape=Shape.PERIOD)
    if has_hidden_members(declared, collation):
        is_set, lengths = declared.startswith("set"), [len(member) for member in members(declared)]
        length = sum(lengths) + len(lengths) if is_set else max(lengths)
        return replace(column(name, f"varchar({length})"), shape=Shape.SET if is_set else None)
    return column(name, declared)


def has_hidden_members(declared: str, collation: str | None) -> bool:
    return "?" in declared and (collation or "").startswith(("utf8mb4", "utf16", "utf32"))


def field_type(field: Any) -> str:
    """The type of a query's column, from the protocol's description of it."""
    code, unsigned = field.type_code, bool(field.flags & _UNSIGNED)
    suffix = " unsigned" * unsigned + " zerofill" * bool(field.flags & _ZEROFILL)
    if code in (4, 5) and field.org_table and field.scale <= 30:
        return f"{_FIELDS[code]}({field.length},{field.scale}){suffix}"
    if code in _FIELDS:
        return ("bigint" if code == 3 and field.length > 11 else _FIELDS[code]) + suffix
    if code in (0, 246):
        return f"decimal({min(65, field.length - bool(field.scale) - (not unsigned))},{field.scale}){suffix}"
    if code in _TIME_FIELDS:
        return f"{_TIME_FIELDS[code]}({min(field.scale, 6)})"
    if code == 16:
        return f"bit({field.length})"
    if code in _PLAIN_FIELDS:
        return _PLAIN_FIELDS[code]
    if field.charsetnr == _BINARY_CHARSET:
        return "longblob"
    return f"varchar({field.length // 4})" if 4 <= field.length <= 4000 else "longtext"


def plan(columns: Sequence[Column], key: Sequence[str], exact_collation: str, is_mariadb: bool) -> tuple[Column, ...]:
    """New text is compared byte by byte, so keys that differ in case or in trailing blanks stay apart."""
    wide_keys = [c for c in columns if c.name in key and c.kind in (Kind.TEXT, Kind.BINARY, Kind.OTHER)]
    key_length = (KEY_BYTES - 150 * (len(key) - len(wide_keys))) // 4 // max(len(wide_keys), 1)
    is_roomy = sum(4 * (c.size or 0) for c in columns if c.kind is Kind.TEXT and (c.size or 0) <= 1000) < ROW_BYTES
    # Text in a narrower character set grows to four bytes a character, which a row or a key may have no room for.
    is_roomy &= sum(4 * (c.size or 0) for c in columns if c.engine == ENGINE and c.kind is Kind.TEXT) < ALL_ROW_BYTES
    is_key_roomy = sum((c.size or 0) * (4 if c.kind is Kind.TEXT else 1) for c in wide_keys) <= KEY_BYTES
    planned = []
    for source in columns:
        base = source.declared.partition("(")[0]
        is_foreign = source.engine != ENGINE or (base in ("uuid", "inet4", "inet6") and not is_mariadb)
        if source in wide_keys and (is_foreign or not source.size or not is_key_roomy) and base not in ("enum", "set"):
            length = min(source.size or key_length, key_length)
            declared = f"varbinary({length})" if source.kind is Kind.BINARY else f"varchar({length})"
        elif not is_foreign and (is_roomy or source.name in key or base not in ("char", "varchar")):
            is_narrow = not (source.collation or "utf8").startswith("utf8")
            declared = _WIDER.get(base, source.declared) if is_narrow else source.declared
        else:
            declared = _type_for(source, is_roomy)
        new = column(source.name, declared)
        planned.append(replace(new, collation=exact_collation) if new.kind is Kind.TEXT else new)
    return tuple(planned)


def _type_for(source: Column, is_roomy: bool) -> str:
    size, scale = source.size, source.scale
    match source.kind:
        case Kind.INTEGER if (size or 64) <= 64:
            name = next(name for name in ("smallint", "int", "bigint") if _BITS[name] >= (size or 64))
            return name + " unsigned" * source.unsigned
        case Kind.INTEGER:
            return "decimal(39,0)" if size == 128 else "longtext"
        case Kind.DECIMAL if size and size <= 65 and (scale or 0) <= 30:
            return f"decimal({size},{scale or 0})"
        case Kind.FLOAT:
            return "float" if size == 32 else "double"
        case Kind.TEXT if size and size <= 1000 and is_roomy:
            return f"varchar({size})"
        case Kind.BINARY:
            return "longblob"
        case Kind.TIMESTAMP | Kind.INSTANT | Kind.TIME if (scale or 0) <= 6:
            # An instant is kept in UTC, as TIMESTAMP spans only 1970 to 2038.
            return "time(6)" if source.kind is Kind.TIME else "datetime(6)"
        case Kind.TIMESTAMP | Kind.INSTANT | Kind.TIME | Kind.DURATION:
            return "varchar(80)"
    return _TYPES.get(source.kind, "longtext")
