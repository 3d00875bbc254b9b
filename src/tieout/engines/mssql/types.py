"""SQL Server's types, to and from ours."""

from dataclasses import replace

from tieout.types.column import Column, Kind, parse_type

ENGINE = "mssql"
KEY_BYTES = 900
EXACT_COLLATION = "Latin1_General_100_BIN2"
_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64, "real": 32, "float": 64}
_MONEY_DIGITS = {"money": 19, "smallmoney": 10}
_FIXED_SCALES = {"datetime": 3, "smalldatetime": 0}
_KINDS = {
    "bit": Kind.BOOLEAN,
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], Kind.INTEGER),
    **dict.fromkeys(["decimal", "numeric", *_MONEY_DIGITS], Kind.DECIMAL),
    **dict.fromkeys(["real", "float"], Kind.FLOAT),
    **dict.fromkeys(["char", "varchar", "text", "nchar", "nvarchar", "ntext"], Kind.TEXT),
    # A shape's text leaves out its coordinate system, and its bytes do not.
    **dict.fromkeys(["binary", "varbinary", "image", "geometry", "geography"], Kind.BINARY),
    "date": Kind.DATE,
    **dict.fromkeys(["datetime2", *_FIXED_SCALES], Kind.TIMESTAMP),
    "datetimeoffset": Kind.INSTANT,
    "time": Kind.TIME,
    "uniqueidentifier": Kind.UUID,
    "json": Kind.JSON,
}
_SYNONYMS = {"integer": "int", "boolean": "bit", "double precision": "float", "uuid": "uniqueidentifier"}
_TYPES = {Kind.BOOLEAN: "bit", Kind.DATE: "date", Kind.UUID: "uniqueidentifier"}
_CLOCKED = {Kind.TIMESTAMP: "datetime2", Kind.INSTANT: "datetimeoffset", Kind.TIME: "time"}


def base_type(declared: str) -> str:
    return declared.partition("(")[0].strip().lower()


def column(name: str, declared: str) -> Column:
    declared = _SYNONYMS.get(declared.lower(), declared)
    base, (_, first, second) = base_type(declared), parse_type(declared)
    if base in ("timestamp", "rowversion"):  # no time: a counter that the server sets at every change
        return Column(name, Kind.BINARY, "binary(8)", ENGINE, 8, generated=True)
    kind = _KINDS.get(base, Kind.OTHER)
    if kind is Kind.DECIMAL:
        size, scale = (_MONEY_DIGITS[base], 4) if base in _MONEY_DIGITS else (first or 18, second or 0)
        return Column(name, kind, declared, ENGINE, size, scale)
    if kind in _CLOCKED:
        return Column(name, kind, declared, ENGINE, scale=_FIXED_SCALES.get(base, 7 if first is None else first))
    width = 32 if base == "float" and (first or 53) <= 24 else _BITS.get(base, first)
    return Column(name, kind, declared, ENGINE, width, unsigned=base == "tinyint", padded=base in ("char", "nchar"))


def planned(source: Column, is_key: bool) -> Column:
    """New text is compared by code point, so that keys stay apart, and join the columns that refer to them."""
    is_wide = source.kind in (Kind.TEXT, Kind.BINARY, Kind.OTHER, Kind.JSON)
    if source.engine == ENGINE and not (is_key and is_wide and not source.size):
        return replace(column(source.name, source.declared), collation=source.collation)
    declared = _type_for(source)
    if is_key and not 0 < (parse_type(declared).first or 0) <= KEY_BYTES // 2:
        bounded = {"nvarchar": f"nvarchar({KEY_BYTES // 2})", "varbinary": f"varbinary({KEY_BYTES})"}
        declared = bounded.get(base_type(declared), declared)
    new = column(source.name, declared)
    return replace(new, collation=EXACT_COLLATION) if new.kind is Kind.TEXT else new


def _type_for(source: Column) -> str:
    size, scale = source.size, source.scale
    match source.kind:
        case Kind.INTEGER if source.signed_bits <= 64:
            return next(name for name in ("smallint", "int", "bigint") if _BITS[name] >= source.signed_bits)
        case Kind.INTEGER if size == 64:
            return "decimal(20,0)"
        case Kind.DECIMAL if size and 0 <= (scale or 0) <= size <= 38:
            return f"decimal({size},{scale or 0})"
        case Kind.FLOAT:
            return "real" if size == 32 else "float"
        case Kind.TEXT if size and size <= 2000:
            return f"nvarchar({size * 2})"  # it counts UTF-16 units, and one character can take two
        case Kind.BINARY:
            return "varbinary(max)"
        case Kind.TIMESTAMP | Kind.INSTANT | Kind.TIME if (scale or 0) <= 7:
            return f"{_CLOCKED[source.kind]}({7 if scale in (None, 7) else 6})"
        case Kind.TIMESTAMP | Kind.INSTANT | Kind.TIME | Kind.DURATION:
            return "nvarchar(80)"
    return _TYPES.get(source.kind, "nvarchar(max)")
