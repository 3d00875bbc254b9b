"""PostgreSQL's types, to and from ours."""

from tieout.types.column import Column, Kind, Shape, parse_type

ENGINE = "postgres"
_KINDS = {
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(["smallint", "integer", "bigint"], Kind.INTEGER),
    **dict.fromkeys(["numeric", "money"], Kind.DECIMAL),
    **dict.fromkeys(["real", "double precision"], Kind.FLOAT),
    **dict.fromkeys(["text", "character varying", "character", "bpchar", "name", "citext"], Kind.TEXT),
    "bytea": Kind.BINARY,
    "date": Kind.DATE,
    "timestamp without time zone": Kind.TIMESTAMP,
    "timestamp with time zone": Kind.INSTANT,
    "time without time zone": Kind.TIME,
    "uuid": Kind.UUID,
    **dict.fromkeys(["json", "jsonb"], Kind.JSON),
}
_BITS = {"smallint": 16, "integer": 32, "bigint": 64, "real": 32, "double precision": 64}
_SHAPES = {"bit": Shape.BITS, "bit varying": Shape.BITS, "hstore": Shape.MAP, "point": Shape.POINT}
_TYPES = {
    Kind.BOOLEAN: "boolean",
    Kind.BINARY: "bytea",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp without time zone",
    Kind.INSTANT: "timestamp with time zone",
    Kind.TIME: "time without time zone",
    Kind.DURATION: "interval",
    Kind.UUID: "uuid",
    Kind.JSON: "jsonb",
}


def column(name: str, declared: str) -> Column:
    base, first, second = parse_type(declared)
    if base.endswith("[]"):
        element = _KINDS.get(base.removesuffix("[]"), Kind.OTHER)
        shape = None if base == "box[]" else Shape.ARRAY  # boxes are parted by semicolons
        return Column(name, Kind.OTHER, declared, ENGINE, first, shape=shape, element=element)
    kind = Kind.DURATION if base.startswith("interval") else _KINDS.get(base, Kind.OTHER)
    if base == "bit" and first and first <= 64:  # a number, as in MySQL
        kind = Kind.BOOLEAN if first == 1 else Kind.INTEGER
        return Column(name, kind, declared, ENGINE, first, unsigned=True)
    if kind in (Kind.TIMESTAMP, Kind.INSTANT, Kind.TIME, Kind.DURATION):
        return Column(name, kind, declared, ENGINE, scale=6 if first is None else first)
    if kind is Kind.DECIMAL and first:
        scale = second or 0  # it may be negative, or above the precision
        return Column(name, kind, declared, ENGINE, max(first - min(scale, 0), scale), max(scale, 0))
    padded, shape = base in ("character", "bpchar"), _SHAPES.get(base.rpartition(".")[2])
    return Column(name, kind, declared, ENGINE, _BITS.get(base, first), padded=padded, shape=shape)


def type_for(source: Column) -> str:
    if source.kind is Kind.INTEGER:
        bits = source.signed_bits
        return "smallint" if bits <= 16 else "integer" if bits <= 32 else "bigint" if bits <= 64 else "numeric"
    if source.kind is Kind.DECIMAL:
        return f"numeric({source.size},{source.scale or 0})" if source.size and source.size <= 1000 else "numeric"
    if source.kind is Kind.FLOAT:
        return "real" if source.size == 32 else "double precision"
    if source.kind is Kind.TEXT and source.size and source.size <= 10_000:
        return f"character varying({source.size})"
    if source.kind in (Kind.TIMESTAMP, Kind.INSTANT, Kind.TIME) and (source.scale or 0) > 6:
        return "text"  # PostgreSQL stops at microseconds
    return _TYPES.get(source.kind, "text")
