"""Digests of key ranges in PostgreSQL."""

from collections.abc import Sequence

from tieout.engines.sql.digest_dialect import DELIMITED, LONG, Cell, DigestDialect, may_be_long
from tieout.types.column import Column, Kind

_COLUMNS_PER_CALL = 25  # a function takes 100 arguments at most


class PostgresDigests(DigestDialect):
    """For a database in UTF-8. `concat` prints a value as COPY does, and NULL as nothing."""

    def __init__(self, version: int) -> None:
        if version >= 140000:  # before it, a range of pages costs a scan of them all
            self.page_count = "SELECT pg_relation_size({}) / current_setting('block_size')::int"

    def can_order(self, column: Column) -> bool:
        return column.has_plain_order and column.declared != "money"

    def digest(self, cells: Sequence[Cell]) -> str:
        parts = [_line(cells[start : start + _COLUMNS_PER_CALL]) for start in range(0, len(cells), _COLUMNS_PER_CALL)]
        line = f"concat_ws(',', {', '.join(parts)})" if parts[1:] else parts[0]
        return _sha256(f"string_agg({line}, chr(10))")

    def in_key_order(self, table: str, where: str, key: str, limit: int) -> str:
        return f"(SELECT * FROM {table} WHERE {where} ORDER BY {key} LIMIT {limit}) AS t"

    def in_pages(self, table: str, first: int, end: int | None, limit: int) -> str:
        before_end = "" if end is None else f" AND ctid < '({end},0)'"
        return f"(SELECT * FROM {table} WHERE ctid >= '({first},0)'{before_end} LIMIT {limit}) AS t"

    def cuts(self, table: str, key: str, start: str, step: int, count: int) -> str:
        """Skipping along the index costs a third of numbering its rows."""

        def following(test: str) -> str:
            return f"(SELECT t.{key} FROM {table} t WHERE {test} ORDER BY t.{key} LIMIT 1 OFFSET {step - 1})"

        more = f"SELECT place + 1, {following(f't.{key} > _tieout_cuts.cut')} FROM _tieout_cuts"
        walk = f"SELECT 1, {following(start)} UNION ALL {more} WHERE place < {count} AND cut IS NOT NULL"
        return f"WITH RECURSIVE _tieout_cuts(place, cut) AS ({walk}) SELECT * FROM _tieout_cuts WHERE cut IS NOT NULL"


def _sha256(text: str) -> str:
    return f"encode(sha256(convert_to({text}, 'UTF8')), 'hex')"


def _line(cells: Sequence[Cell]) -> str:
    """`concat_ws` takes a fifth less time, but it would leave out a NULL's field."""
    fields = [field for cell in cells for field in _fields(*cell)]
    quick, careful = f"concat_ws(',', {', '.join(fields)})", "concat({})".format(", ',', ".join(fields))
    nullable = ", ".join(cell.name for cell in cells if cell.column.nullable)
    return f"CASE num_nulls({nullable}) WHEN 0 THEN {quick} ELSE {careful} END" if nullable else quick


def _fields(column: Column, name: str, text: str) -> list[str]:
    if column.kind is Kind.INSTANT:
        return [f"{name} AT TIME ZONE 'UTC'"]
    if column.kind is Kind.FLOAT:
        return [f"{name}::float8"]  # MySQL prints all the digits of a single only as a double
    if column.kind in DELIMITED:
        return [text]
    if column.kind is Kind.OTHER:  # a cast may differ from what is printed, and IS NULL is true of a row of NULLs too
        text = f"CASE num_nulls({name}) WHEN 0 THEN concat({name}) END"
    elif not column.padded:
        text = f"{text}::text"
    length = f"octet_length({text})"
    or_its_hash = f"CASE WHEN {length} > {LONG} THEN {_sha256(text)} ELSE {text} END"
    return [length, or_its_hash if may_be_long(column) else text]
