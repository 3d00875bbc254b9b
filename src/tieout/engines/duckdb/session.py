"""A connection to a DuckDB file."""

import copy
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import duckdb
import pyarrow as pa
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from tieout.config.address import Address
from tieout.engines.batches import text_batch
from tieout.engines.duckdb import types
from tieout.engines.sql.embedded import database_path, file_identity
from tieout.engines.sql.session import Answer, Reference, RowId, Session, Table, TableName, lock_seconds
from tieout.engines.sql.timeouts import Watchdog
from tieout.errors import ConfigError, ErrorKind, RejectedError, TieoutError, TransientError
from tieout.model.selection import Figure
from tieout.types.cells import without_utc_mark
from tieout.types.column import Column, Kind

_SETTINGS = ("SET TimeZone = 'UTC'", "SET enable_progress_bar = false")
# DuckDB gives no errno, only the system's words after the file's name.
_DISK_FULL = re.compile('": (No space left|File too large|Disk quota exceeded)')
_TABLE = """SELECT schema_name, table_name, estimated_size FROM duckdb_tables() WHERE {0}
UNION ALL SELECT schema_name, view_name, NULL FROM (SELECT *, view_name AS table_name FROM duckdb_views()) WHERE {0}"""
_KEY = "SELECT constraint_column_names FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY' AND {}"


def _is_locked(error: BaseException) -> bool:
    return isinstance(error, duckdb.IOException) and "Could not set lock" in str(error)


def _is_generated(definition: str, name: str, declared: str) -> bool:
    """The catalog shows a generated column as one with a default. Only the table's SQL tells them apart."""
    return re.search(rf'(\(|, )"?{re.escape(name)}"? {re.escape(declared)} GENERATED ALWAYS', definition) is not None


class DuckDbSession(Session):
    engine = types.ENGINE
    begin_reading = ("BEGIN TRANSACTION READ ONLY",)

    def __init__(self, address: Address, write: bool) -> None:
        super().__init__(address)
        self._path = database_path(address, write)
        self._write = write
        # One process writes at a time, so wait for the other.
        retrying = Retrying(
            retry=retry_if_exception(_is_locked),
            stop=stop_after_delay(lock_seconds()),
            wait=wait_random(0.05, 0.3),
            reraise=True,
        )
        with self.errors():
            self._connection = retrying(duckdb.connect, self._path, read_only=not write)
        self.execute(*_SETTINGS)

    def reader(self) -> Session:
        reader = copy.copy(self)
        reader._connection, reader.watch = self._connection.cursor(), Watchdog(reader.abort)
        reader._write = False
        reader.execute(*_SETTINGS, *self.begin_reading)
        return reader

    def close(self) -> None:
        self._connection.close()

    def abort(self) -> None:
        with suppress(AttributeError, duckdb.Error):  # not open yet, or closed already
            self._connection.interrupt()

    def explain(self, error: Exception) -> TieoutError | None:
        if not isinstance(error, duckdb.Error | OSError):  # Arrow raises the latter, for an error amid a stream
            return None
        message = str(error).partition("\n")[0]
        if isinstance(error, duckdb.DataError | duckdb.IntegrityError | duckdb.InvalidInputException):
            return RejectedError(message)
        if _is_locked(error) or _DISK_FULL.search(message):
            return TransientError(message, ErrorKind.LOCKED if _is_locked(error) else ErrorKind.DISK_FULL)
        match error:
            case duckdb.TransactionException():  # a conflict can quote a key
                return TransientError(message, ErrorKind.OTHER)
            case duckdb.OutOfMemoryException():
                return TransientError(message, ErrorKind.OUT_OF_MEMORY)
            case duckdb.CatalogException() | duckdb.BinderException() | duckdb.ParserException():
                return TieoutError(message, ErrorKind.SETUP)
            case duckdb.IOException() if message.endswith("Permission denied"):
                return TieoutError(message, ErrorKind.PERMISSION)
        return TieoutError(message)

    def run(self, sql: str) -> Answer:
        cursor = self._connection.execute(self._checked(sql))
        return Answer.of(cursor.description, cursor.fetchall) if cursor else Answer([], [])  # only comments

    def _checked(self, sql: str) -> str:
        """A reader that shares the writer's file could otherwise commit, and go on to write."""
        if not self._write and ";" in sql and len(self._connection.extract_statements(sql)) > 1:
            raise ConfigError(f"{self.address.label}: give one statement, not several.")
        return sql

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        reader: pa.RecordBatchReader = self._connection.sql(self._checked(sql)).arrow(8192)
        for batch in reader:
            cells = (c.cast(pa.string()) for c in batch.columns)
            plain = [
                types.read_era(column, without_utc_mark(c) if column.kind is Kind.INSTANT else c)
                for column, c in zip(columns, cells, strict=True)
            ]
            yield text_batch(plain, [column.name for column in columns])

    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        names = [f"c{index}" for index in range(len(columns))]
        values = (
            f"unhex({name})" if column.kind is Kind.BINARY else name
            for name, column in zip(names, columns, strict=True)
        )
        self.register("_tieout_batch", pa.table(list(map(types.write_era, columns, batch.columns)), names=names))
        self.run(f"INSERT INTO {self.qualified(table)} SELECT {', '.join(values)} FROM _tieout_batch")

    def register(self, name: str, rows: pa.Table) -> None:
        self._connection.register(name, rows)

    def as_arrow(self, sql: str) -> pa.Table:
        return self._connection.sql(sql).to_arrow_table()

    def table_names(self, schema: str | None, views: bool = False) -> list[str]:
        listed = self.execute(
            "SELECT table_name, table_type FROM information_schema.tables "
            f"WHERE table_catalog = current_database() AND table_schema = {self.literal(schema or 'main')}"
        )
        return [name for name, kind in listed if views or kind != "VIEW"]

    def describe(self, name: TableName) -> Table | None:
        schema, table = (f"lower({self.literal(part or 'main')})" for part in name)
        where = f"database_name = current_database() AND lower(schema_name) = {schema} AND lower(table_name) = {table}"
        for *spelled, estimate in self.execute(_TABLE.format(where)):
            found = TableName(*spelled)
            definition = str(self.execute(f"SELECT max(sql) FROM duckdb_tables() WHERE {where}")[0][0])
            columns = tuple(
                replace(
                    types.column(column, declared),
                    nullable=nullable == "YES",
                    automatic=default is not None,
                    generated=_is_generated(definition, column, declared),
                )
                for column, declared, nullable, _, default, _ in self.execute(f"DESCRIBE {self.qualified(found)}")
            )
            key = next((tuple(names) for (names,) in self.execute(_KEY.format(where))), ())
            return Table(
                found,
                columns,
                key,
                f"{file_identity(self._path)}/{found}",
                estimate,
                "it is a view" if estimate is None else None,
            )
        return None

    def locate(self, name: TableName) -> TableName:
        return TableName(name.schema or "main", name.name)

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        return tuple(types.column(name, declared) for name, declared, *_ in self.execute(f"DESCRIBE {sql}"))

    def tables_behind(self, sql: str) -> list[TableName]:
        plan = self.execute(f"EXPLAIN (FORMAT json) {sql}")[0][1]
        names = (json.loads(name) for name in re.findall(r'"Table": ("(?:[^"\\]|\\.)*")', plan))
        parts = (re.findall(r'"(?:[^"]|"")*"|[^.]+', name)[-2:] for name in names)
        return [TableName(*(re.sub(r'^"|"$', "", part).replace('""', '"') for part in name)) for name in parts]

    def references(self, table: Table) -> list[Reference]:
        return Reference.from_links(
            self.execute(
                "SELECT schema_name, table_name, constraint_index, '', '', unnest(constraint_column_names), "
                "unnest(referenced_column_names) FROM duckdb_constraints() "
                f"WHERE constraint_type = 'FOREIGN KEY' AND referenced_table = {self.literal(table.name.name)}"
            )
        )

    def keyless_id(self, table: Table) -> RowId:
        name = self.qualified(table.name)
        if any(column.name.lower() == "rowid" for column in table.columns):  # which hides the real one
            cells = ", ".join(f"{name}.{self.quote(column.name)}::VARCHAR" for column in table.columns)
            return RowId((types.column("hash", "VARCHAR"),), (f"sha256(to_json([{cells}]))",), is_unique=False)
        return RowId((types.column("rowid", "BIGINT"),), (f"{name}.rowid",))

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return tuple(types.column(column.name, types.type_for(column)) for column in columns)

    def column(self, name: str, declared: str) -> Column:
        return self.describe_query(f"SELECT NULL::{declared} AS {self.quote(name)}")[0]

    def as_text(self, column: Column, expression: str) -> str:
        if column.kind is Kind.BINARY:
            return f"lower(hex({expression}))"
        if column.kind is Kind.DECIMAL and column.size and column.size == column.scale:
            return f"regexp_replace({expression}::VARCHAR, '^(-?)[.]', '\\10.')"  # it prints 0.5 as .5
        return f"{expression}::INTEGER::VARCHAR" if column.kind is Kind.BOOLEAN else f"{expression}::VARCHAR"

    def can_profile(self, figure: Figure, column: Column) -> bool:
        widest = 64 if column.kind is Kind.INTEGER else 26  # a wider total can overflow
        return super().can_profile(figure, column) and (figure.function != "sum" or (column.size or 0) <= widest)

    def value(self, column: Column, text: str) -> str:
        return f"unhex({self.literal(text)})" if column.kind is Kind.BINARY else super().value(column, text)
