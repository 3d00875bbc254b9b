"""An existing table, as the stage and undo steps use it to work out a change set."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from tieout.engines import guards
from tieout.engines.checksums import digest_of
from tieout.engines.protocols import Source
from tieout.engines.sql.loading import StagingArea
from tieout.engines.sql.publishing.change_set import CHANGE, ChangeSetSql
from tieout.engines.sql.publishing.control import Control
from tieout.engines.sql.range_digests import SqlRangeDigests
from tieout.engines.sql.session import STAGED, Table, TableName
from tieout.engines.sql.settled import load_ranges
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, RefusedError
from tieout.model.selection import Filter
from tieout.model.staging import KEEP, Digest, Publication, Staging, row_id_names
from tieout.types.column import Column


class ExistingTable:
    def __init__(self, area: StagingArea, table: Table, control: Control) -> None:
        self.area, self.session, self.table, self.control = area, area.session, table, control
        row_id = self.session.row_id(table)
        self.row_id, self.has_unique_ids = row_id.columns, row_id.is_unique

    def mark(self) -> str | None:
        return self.session.mark()

    def rows(
        self, staging: Staging, keys: str | None = None, outside: bool = False, absent_from: str | None = None
    ) -> Iterator[pa.RecordBatch]:
        sql = ChangeSetSql(self.area, self.table, staging)
        for where in sql.scope([keys] if keys else (), outside):
            yield from sql.read_with_ids(f"{where} AND {sql.lacks_key_in(absent_from)}" if absent_from else where)

    def in_scope(self, staging: Staging) -> SqlSource:
        return ChangeSetSql(self.area, self.table, staging).in_scope(staging.where)

    def range_digests(self, table: Source, names: Sequence[str], key: Sequence[str]) -> SqlRangeDigests | None:
        return None if self.table.hides_columns else SqlRangeDigests.of(table, names, key)

    def load_ranges(self, staging: Staging, equal: Sequence[tuple[Filter, str]]) -> str:
        return load_ranges(self.area, staging, equal)

    def load_table(self, staging: Staging, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> str:
        index = [column.name for column in columns if column.name != KEEP]
        planned = [self.session.plan([column], ())[0] if column.name == KEEP else column for column in columns]
        return self.area.load(staging, planned, batches, index).name

    def read_table(self, name: str, columns: Sequence[Column] | None = None, change: str | None = None) -> SqlSource:
        if columns is None:
            if not (table := self.session.describe(TableName(self.area.schema, name))):
                raise ConfigError(f"{self.session.address.label}: {name}, which held the old values, is gone.")
            columns = table.columns
        chosen = (f"{CHANGE} = {self.session.literal(change)}",) if change else ()
        return SqlSource(self.session, self.area.qualified(name), tuple(columns), conditions=chosen)

    def drop_tables(self, names: Iterable[str]) -> None:
        self.area.drop(set(names).__contains__)

    def materialized(self, staging: Staging) -> str:
        session, sql = self.session, ChangeSetSql(self.area, self.table, staging)
        name = TableName(self.area.schema, sql.whole_copy)
        table, rows = session.qualified(name), sql.as_published()
        session.execute(
            f"DROP TABLE IF EXISTS {table}", session.create(name, staging.columns, verb=session.create_staging)
        )
        session.execute(f"INSERT INTO {table} {rows.sql}")
        return table

    def strays(self, staging: Staging) -> int:
        """A filter on a column that is not copied cannot be tried here. The check before the commit sees to that."""
        sql = ChangeSetSql(self.area, replace(self.table, columns=staging.columns), staging)
        outside = f"CASE WHEN {sql.scope()[0]} THEN 0 ELSE 1 END = 1"
        rows = f"{sql.staged} {self.session.quote(self.table.name.name)} WHERE {outside}"
        return self.session.count(rows) if self.session.accepts(f"SELECT * FROM {rows}") else 0

    def taken_keys(self, staging: Staging) -> int:
        key, sql = list(map(self.session.quote, self.table.key)), ChangeSetSql(self.area, self.table, staging)
        if not key or not set(self.table.key) <= {column.name for column in staging.columns}:
            return 0
        is_new = f"{STAGED}.{row_id_names(self.row_id)[0]} IS NULL"
        taken = self.session.among(
            [f"{sql.target}.{n}" for n in key], [f"{STAGED}.{n}" for n in key], sql.staged, is_new
        )
        if inherited := self.session.inherited(self.table):  # a primary key does not reach into child tables
            taken += f" AND NOT {inherited}"
        tables = filter(None, [sql.staged, sql.removals])
        leaving = (
            f"SELECT 1 FROM {t} {STAGED} WHERE {sql.same_id()}{f' AND {KEEP} >= 0' * (t != sql.staged)}" for t in tables
        )
        return self.session.count(f"{sql.target} WHERE {taken}{''.join(f' AND NOT EXISTS ({one})' for one in leaving)}")

    def last_publication(self) -> Publication | None:
        generation = self.control.read().generation
        while (found := self.control.publications(generation, generation)) and found[0].staging.undoes:
            generation = found[0].staging.undoes - 1
        return found[0] if found else None

    def whole_rows(self, last: Publication, columns: Sequence[Column]) -> Digest:
        return ChangeSetSql(self.area, self.table, last.staging).whole_rows(last.undo_table or "", columns)

    def unrestored(self, last: Publication, staged: str, columns: Sequence[Column]) -> int:
        if not (names := ", ".join(self.session.quote(column.name) for column in columns if column.loose)):
            return 0
        old = f"SELECT {names} FROM {self.area.qualified(last.undo_table or '')} WHERE {CHANGE} = 'removed'"
        return self.session.count(f"({old} EXCEPT SELECT {names} FROM {self.area.qualified(staged)}) lost")

    def log(self, undo: Staging) -> None:
        with self._logging(undo):
            pass

    def drop(self, created_by: Publication, undo: Staging) -> None:
        session, made = self.session, created_by.staging
        with self._logging(undo):
            session.lock(self.table.name)
            rows = SqlSource(session, session.qualified(self.table.name), self.table.columns)
            is_same = [column.name for column in self.table.columns] == [column.name for column in made.columns]
            if not is_same or digest_of(made.compared, rows) != made.digest:
                raise RefusedError("changed", f"the table has changed since run {made.state.run_id} created it")
            if children := [one.table for one in session.references(self.table) if one.table != self.table.name]:
                raise RefusedError("changed", f"a foreign key of {children[0]} has come to refer to the table")
            session.execute(f"DROP TABLE {rows.relation}")

    @contextmanager
    def _logging(self, undo: Staging) -> Iterator[None]:
        with self.session.transaction():
            self.control.lock()
            guards.is_published(undo, state := self.control.read())
            yield
            self.control.write(undo, state)
