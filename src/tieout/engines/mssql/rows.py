"""Rows to and from SQL Server. The server spells and parses the values, as the driver would cut a time's last digit."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa

from tieout.engines.batches import text_batch
from tieout.engines.mssql.types import ENGINE, base_type
from tieout.errors import ConfigError
from tieout.types.column import Column, Kind

# Styles 23 and 121 are ISO 8601 and style 2 is bare hex, whatever the login's language.
_AS_TEXT = {
    Kind.BOOLEAN: "CONVERT(varchar(1), {})",
    Kind.INTEGER: "CONVERT(varchar(20), {})",
    Kind.DECIMAL: "CONVERT(varchar(41), {})",
    Kind.FLOAT: "CONVERT(float, {})",  # sent as its bits
    Kind.BINARY: "LOWER(CONVERT(varchar(max), CONVERT(varbinary(max), {}), 2))",
    Kind.DATE: "CONVERT(varchar(10), {}, 23)",
    Kind.TIMESTAMP: "CONVERT(varchar(27), {}, 121)",
    Kind.INSTANT: "CONVERT(varchar(27), CONVERT(datetime2(7), SWITCHOFFSET({}, '+00:00')), 121)",
    Kind.TIME: "CONVERT(varchar(16), {}, 121)",
    Kind.UUID: "LOWER(CONVERT(varchar(36), {}))",
}
# Other text is left to the insert, which refuses what is too long. CONVERT would cut it and say nothing.
_FROM_TEXT = {
    Kind.BINARY: "CONVERT(varbinary(max), {}, 2)",
    Kind.DATE: "CONVERT(date, {})",
    Kind.TIMESTAMP: "CONVERT(datetime2(7), {})",  # the older types read 2024-05-01 by the login's language
    Kind.INSTANT: "CONVERT(datetimeoffset(7), {})",
    Kind.TIME: "CONVERT(time(7), {})",
}


def as_text(column: Column, expression: str) -> str:
    base = base_type(column.declared) if column.engine == ENGINE else ""
    if base == "sql_variant":
        raise ConfigError(f"'{column.name}' is a sql_variant, which has no exact text. Leave it out, or cast it.")
    if base.endswith("money"):
        expression = f"CONVERT(decimal(19, 4), {expression})"  # money prints two of its four places
    if column.kind in _AS_TEXT:
        return _AS_TEXT[column.kind].format(expression)
    text = f"CONVERT(nvarchar({_length(column)}), {expression})"
    return f"RTRIM({text})" if column.padded else text


def _length(column: Column) -> int | str:
    """Short text is fetched many rows at a time, and nvarchar(max) cell by cell."""
    return column.size if column.kind is Kind.TEXT and column.size and column.size <= 4000 else "max"


def from_text(column: Column, expression: str) -> str:
    return _FROM_TEXT.get(column.kind, "{}").format(expression)


def to_batch(columns: Sequence[Column], fetched: pa.RecordBatch) -> pa.RecordBatch:
    cells = [
        (values.cast(pa.float32()) if column.kind is Kind.FLOAT and column.size == 32 else values).cast(pa.string())
        for column, values in zip(columns, fetched.columns, strict=True)
    ]
    return text_batch(cells, [column.name for column in columns])


def insert(table: str, columns: Sequence[Column], batch: pa.RecordBatch) -> tuple[str, str]:
    """A statement and its one parameter. Bulk copy would use a second connection, outside the transaction."""
    values = ", ".join(from_text(column, f"c{place}") for place, column in enumerate(columns))
    cells = ", ".join(f"c{place} nvarchar(max) '$[{place}]'" for place in range(len(columns)))
    rows = list(zip(*(values.to_pylist() for values in batch.columns), strict=True))
    return f"INSERT INTO {table} SELECT {values} FROM OPENJSON(?) WITH ({cells})", msgspec.json.encode(rows).decode()
