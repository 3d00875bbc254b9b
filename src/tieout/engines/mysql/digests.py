"""Digests of key ranges in MySQL and MariaDB."""

import secrets
from collections.abc import Sequence

from tieout.engines.sql.digest_dialect import DELIMITED, LONG, Cell, DigestDialect, may_be_long
from tieout.types.column import CLOCKS, MOMENTS, Column, Kind


class MySqlDigests(DigestDialect):
    # Past group_concat_max_len or max_allowed_packet, text is cut or becomes NULL, with only a warning.
    was_cut = "SELECT @@warning_count"

    def can_spell(self, column: Column) -> bool:
        return column.kind is not Kind.BINARY or "binary" in column.declared or "blob" in column.declared

    def can_order(self, column: Column) -> bool:
        return column.has_plain_order and not column.declared.startswith("year")  # it reads 69 as 2069, and 70 as 1970

    def digest(self, cells: Sequence[Cell]) -> str:
        """The aggregate would skip a line that is NULL, so such a line becomes one that no other server has."""
        fields = ", ',', ".join(field for cell in cells for field in _fields(*cell))
        line = f"ifnull(concat({fields}), '{secrets.token_hex(16)}')"
        return f"sha2(group_concat({line} SEPARATOR '\\n'), 256)"

    def in_key_order(self, table: str, where: str, key: str, limit: int) -> str:
        """InnoDB keeps rows in key order, and a subquery with a limit would copy them all."""
        return f"{table} FORCE INDEX (PRIMARY) WHERE {where}"


def _fields(column: Column, name: str, text: str) -> list[str]:
    if column.kind in DELIMITED:
        if column.kind in MOMENTS | CLOCKS and column.scale:
            text = f"trim(TRAILING '.' FROM trim(TRAILING '0' FROM {text}))"
        return [f"ifnull(concat({text}), '')" if column.nullable else text]
    if column.kind is Kind.BINARY:
        text = f"lower(hex({name}))"
    if not (column.kind is Kind.TEXT and (column.collation or "").startswith("utf8")):
        text = f"CAST({text} AS CHAR CHARACTER SET utf8mb4)"
    # As bytes, since columns of different collations cannot be joined as text.
    length, text = f"length({text})", f"CAST({text} AS BINARY)"
    if may_be_long(column):
        text = f"if({length} > {LONG}, sha2({text}, 256), {text})"
    if column.nullable:
        return [f"if({name} IS NULL, ',', concat({length}, ',', {text}))"]
    return [length, text]
