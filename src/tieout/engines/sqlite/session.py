"""A connection to a SQLite file."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from tieout.config.address import Address
from tieout.engines.batches import fetched
from tieout.engines.sql.embedded import database_path, file_identity
from tieout.engines.sql.session import STAGED, Answer, Reference, RowId, Session, Table, TableName, lock_seconds
from tieout.engines.sqlite import rows, spellings, types
from tieout.error_codes import sqlite_kind
from tieout.errors import RejectedError, TieoutError, error_of_kind
from tieout.model.selection import Figure
from tieout.types.column import MOMENTS, Column, Kind, Pair

_REPLACES = re.compile(r"on\s+conflict\s+replace", re.IGNORECASE)
_REFERENCES = """SELECT NULL, m.name, f.id, f.on_delete, f.on_update, f."from",
  coalesce(f."to", (SELECT name FROM pragma_table_info(f."table") WHERE pk = f.seq + 1))
FROM sqlite_master m, pragma_foreign_key_list(m.name) f
WHERE m.type = 'table' AND f."table" = {} COLLATE NOCASE ORDER BY 2, 3, f.seq"""


def _code(error: BaseException | None) -> str:
    return getattr(error, "sqlite_errorname", "")


class SqliteSession(Session):
    engine = types.ENGINE
    begin_reading = ("BEGIN", "SELECT count(*) FROM sqlite_master")  # the first read takes the snapshot
    begin_writing = ("BEGIN EXCLUSIVE",)  # or else, with a reader about, every page that spills waits anew
    commits_batches = True
    sizes_decimals = False
    indexes_staging = True
    defer_foreign_keys = ("PRAGMA defer_foreign_keys = ON",)

    def __init__(self, address: Address, write: bool) -> None:
        super().__init__(address)
        self._path = database_path(address, write)
        with self.errors():
            self._connection = sqlite3.connect(
                f"{self._path.as_uri()}?mode={'rwc' if write else 'ro'}",
                uri=True,
                timeout=1,  # SQLite's own wait is deaf to signals, so it is short and is repeated
                isolation_level=None,
                check_same_thread=False,
            )
        self._retrying = Retrying(
            retry=retry_if_exception(lambda error: _code(error) == "SQLITE_BUSY"),
            stop=stop_after_delay(lock_seconds()),
            wait=wait_fixed(0.01),
            reraise=True,
        )
        self._aborted = False
        self._connection.set_progress_handler(lambda: 0, 1_000_000)  # lets Python see a signal in a long statement
        self.execute("PRAGMA foreign_keys = ON", f"PRAGMA cache_size = -{32000 if write else 2000}")  # in kB

    def close(self) -> None:
        self._connection.close()

    def abort(self) -> None:
        self._aborted = True
        self._connection.interrupt()

    @contextmanager
    def errors(self) -> Iterator[None]:
        with super().errors():
            try:
                yield
            except sqlite3.Error as error:
                if _code(error) == "SQLITE_INTERRUPT" and not self._aborted:  # the driver drops what a signal raises
                    raise KeyboardInterrupt from None
                raise

    def explain(self, error: Exception) -> TieoutError | None:
        if not isinstance(error, sqlite3.Error):
            return None
        if isinstance(error, sqlite3.IntegrityError | sqlite3.DataError):
            return RejectedError(str(error))
        hint = " while writing. Is the disk full?" if _code(error) == "SQLITE_IOERR_WRITE" else ""
        return error_of_kind(sqlite_kind(error), str(error).partition(" with text '")[0] + hint)

    def run(self, sql: str) -> Answer:
        cursor = self._cursor(sql)
        return Answer.of(cursor.description, cursor.fetchall)

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        return fetched(partial(rows.fetch, self._cursor(sql)), partial(rows.to_batch, columns))

    def _cursor(self, sql: str) -> sqlite3.Cursor:
        return self._retrying(self._connection.execute, sql)

    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        marks = ", ".join("?" * len(columns))
        self._connection.executemany(
            f"INSERT INTO {self.qualified(table)} VALUES ({marks})", rows.to_rows(columns, batch)
        )

    def table_names(self, schema: str | None, views: bool = False) -> list[str]:
        """Not the 'shadow' tables, in which a full-text or R*Tree table keeps its rows a second time."""
        listed = self.execute("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')")
        shadows = {
            name for _, name, kind, *_ in self.execute("PRAGMA main.table_list") if kind == "shadow"
        }  # from 3.37
        names = (name for name, kind in listed if views or kind == "table")
        return [name for name in names if name not in shadows and not name.startswith("sqlite_")]

    def describe(self, name: TableName) -> Table | None:
        named = f"name = {self.literal(self.locate(name).name)} COLLATE NOCASE AND type IN ('table', 'view')"
        for table, kind in self.execute(f"SELECT name, type FROM sqlite_master WHERE {named}"):
            found = self.execute(f"SELECT * FROM pragma_table_xinfo({self.literal(table)}) WHERE hidden <> 1")
            key = tuple(row[1] for row in sorted(found, key=lambda row: row[5]) if row[5])
            columns = []
            for _, column, declared, not_null, default, _, hidden in found:
                is_row_id = key == (column,) and declared.upper() == "INTEGER"
                traits = {"nullable": not (not_null or is_row_id), "automatic": default is not None or is_row_id}
                columns.append(replace(types.column(column, declared), generated=bool(hidden), **traits))  # type: ignore[arg-type]
            unwritable = None if kind == "table" else "it is a view"
            identity = f"{file_identity(self._path)}/{table}"
            return Table(TableName(None, table), tuple(columns), key, identity, None, unwritable)
        return None

    def locate(self, name: TableName) -> TableName:
        """There are no schemas, so a dot is part of the name."""
        return TableName(None, name.name if name.schema in (None, "main") else f"{name.schema}.{name.name}")

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        found = self.execute(f"CREATE TEMP VIEW _tieout_query AS {sql}", "PRAGMA temp.table_info(_tieout_query)")
        self.execute("DROP VIEW temp._tieout_query")
        return tuple(types.column(name, "" if declared == "BLOB" else declared) for _, name, declared, *_ in found)

    def inspect(self, relation: str, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """Find what each column holds. The flags are powers of two, so their distinct sum is their union."""
        asked = ", ".join(f"sum(DISTINCT {types.holding(column, self.quote(column.name))})" for column in columns)
        (held,) = self.execute(f"SELECT {asked} FROM {relation}")
        return tuple(types.as_found(column, flags or 0) for column, flags in zip(columns, held, strict=True))

    def tables_behind(self, sql: str) -> list[TableName]:
        found: set[str] = set()

        def note(action: int, table: str | None, *rest: Any) -> int:
            found.update([table] if table and action == sqlite3.SQLITE_READ else [])
            return sqlite3.SQLITE_OK

        self._connection.set_authorizer(note)
        try:
            self.execute(f"EXPLAIN {sql}")
        finally:
            self._connection.set_authorizer(None)
        return [TableName(None, table) for table in found]

    def references(self, table: Table) -> list[Reference]:
        return Reference.from_links(self.execute(_REFERENCES.format(self.literal(table.name.name))))

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return tuple(
            types.alike(column) if column.engine == self.engine else types.column(column.name, types.type_for(column))
            for column in columns
        )

    def column(self, name: str, declared: str) -> Column:
        return types.column(name, declared)

    def as_text(self, column: Column, expression: str) -> str:
        return expression

    def can_profile(self, figure: Figure, column: Column) -> bool:
        return figure.function == "count"  # its sums are floats or overflow, and its dates are text in any spelling

    def ordered(self, column: Column) -> str:
        name = self.quote(column.name)
        return spellings.moment(name) if column.kind in MOMENTS or column.kind is Kind.TEXT else name

    def comparable(self, key: Pair, cell: str) -> str:
        return spellings.comparable(key, cell)

    def not_among(self, own: Sequence[str], theirs: Sequence[str], staged: str) -> str:
        """Only IN gets an index of its own on an expression. Of several columns, a miss would scan it for NULLs."""
        mine, other = (" || char(31) || ".join(f"quote({cell})" for cell in side) for side in (own, theirs))
        return f"{mine} NOT IN (SELECT {other} FROM {staged} {STAGED})"

    def row_id(self, table: Table) -> RowId:
        """A primary key can be NULL, and can hold a value in a form that staging would respell."""
        has_rowid = self.accepts(f"SELECT _rowid_ FROM {self.qualified(table.name)}")
        return self.keyless_id(table) if has_rowid else super().row_id(table)

    def keyless_id(self, table: Table) -> RowId:
        return RowId((types.column("rowid", "INTEGER"),), (f"{self.qualified(table.name)}._rowid_",))

    def accepts(self, query: str) -> bool:
        try:
            return super().accepts(query)
        finally:
            self.execute("DROP VIEW IF EXISTS temp._tieout_query")

    def insert_from(self, target: str, names: Sequence[str], query: str) -> list[str]:
        return [self._never_replacing(target, sql) for sql in super().insert_from(target, names, query)]

    def update_from(self, target: str, staged: str, names: Sequence[str], match: str) -> str:
        return self._never_replacing(target, super().update_from(target, staged, names, match))

    def _never_replacing(self, target: str, statement: str) -> str:
        """ON CONFLICT REPLACE would delete other rows unseen. Only then override it, as that overrides triggers too."""
        tables = self.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
        replaces = any(self.quote(name) == target and _REPLACES.search(sql) for name, sql in tables)
        return statement.replace(" ", " OR ABORT ", 1) if replaces else statement

    def value(self, column: Column, text: str) -> str:
        return f"x{self.literal(text)}" if column.kind is Kind.BINARY else super().value(column, text)

    def sqlalchemy_url(self) -> str:
        from sqlalchemy.engine import URL

        options = {"mode": "ro", "uri": "true", "timeout": str(lock_seconds())}
        return URL.create("sqlite", database=self._path.as_uri(), query=options).render_as_string()
