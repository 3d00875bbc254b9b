"""Digests of key ranges in PostgreSQL."""

from collections.abc import Sequence

from tieout.engines.sql.digest_dialect import DELIMITED, LONG, DigestDialect, may_be_long
from tieout.types.column import Column, Kind

_ARGUMENTS = 100  # the most that a function takes


class PostgresDigests(DigestDialect):
    """For a database in UTF-8. `concat` prints a value as COPY does, and NULL as nothing."""

    def can_order(self, column: Column) -> bool:
        return column.has_plain_order and column.declared != "money"

    def fields(self, column: Column, name: str, text: str) -> list[str]:
        if column.kind is Kind.INSTANT:
            return [f"{name} AT TIME ZONE 'UTC'"]
        if column.kind is Kind.FLOAT:
            return [f"{name}::float8"]  # MySQL prints all the digits of a single only as a double
        if column.kind in DELIMITED:
            return [text]
        # A cast to text may differ from what is printed, and IS NULL is also true of a row of NULLs.
        text = (
            f"CASE num_nulls({name}) WHEN 0 THEN concat({name}) END" if column.kind is Kind.OTHER else f"{text}::text"
        )
        length = f"octet_length({text})"
        if may_be_long(column):
            text = f"CASE WHEN {length} > {LONG} THEN {_sha256(text)} ELSE {text} END"
        return [length, "':'", text]

    def digest(self, parts: Sequence[str]) -> str:
        while len(parts) > 1:
            parts = [f"concat({', '.join(parts[at : at + _ARGUMENTS])})" for at in range(0, len(parts), _ARGUMENTS)]
        line = parts[0] if parts[0].startswith("concat(") else f"concat({parts[0]})"
        return _sha256(f"string_agg({line}, chr(10))")

    def in_key_order(self, table: str, where: str, key: str, limit: int) -> str:
        return f"(SELECT * FROM {table} WHERE {where} ORDER BY {key} LIMIT {limit}) AS t"

    def cuts(self, table: str, key: str, start: str, step: int, count: int) -> str:
        """Skipping along the index costs a third of numbering its rows."""

        def following(test: str) -> str:
            return f"(SELECT t.{key} FROM {table} t WHERE {test} ORDER BY t.{key} LIMIT 1 OFFSET {step - 1})"

        more = f"SELECT place + 1, {following(f't.{key} > _tieout_cuts.cut')} FROM _tieout_cuts"
        walk = f"SELECT 1, {following(start)} UNION ALL {more} WHERE place < {count} AND cut IS NOT NULL"
        return f"WITH RECURSIVE _tieout_cuts(place, cut) AS ({walk}) SELECT * FROM _tieout_cuts WHERE cut IS NOT NULL"


def _sha256(text: str) -> str:
    return f"encode(sha256(convert_to({text}, 'UTF8')), 'hex')"
