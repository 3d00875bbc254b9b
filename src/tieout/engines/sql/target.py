"""A table as a target: staging beside it, and publishing to it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

import pyarrow as pa

from tieout.engines import guards
from tieout.engines.protocols import DigestOf, Target
from tieout.engines.sql import staging_names
from tieout.engines.sql.change import Change, commit
from tieout.engines.sql.control import Control
from tieout.engines.sql.rewrite import Rewrite
from tieout.engines.sql.session import Session, TableName
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, RefusedError, RejectedError, TieoutError, UnstorableError
from tieout.model.staging import Destination, Digest, StagedTable, Staging, TargetState
from tieout.types.column import Column


class SqlTarget(Target):
    def __init__(self, session: Session, destination: Destination) -> None:
        self.session = session
        self.table = session.describe(name := TableName.parse(destination.table))
        if name.name.lower().startswith(staging_names.PREFIX):
            raise ConfigError(f"Names that start with {staging_names.PREFIX} are Tieout's own. Name another target.")
        if self.table and self.table.unwritable:
            raise ConfigError(f"{session.address.label}: cannot publish to '{name}': {self.table.unwritable}.")
        self.name = self.table.name if self.table else session.locate(name)
        self.schema = destination.staging_schema or self.name.schema
        self.control = Control(session, self.schema, str(self.name))
        self.columns = self.table.columns if self.table else None
        self.key = self.table.key if self.table else ()
        self.identity = self.table.identity if self.table else None
        self.sizes_decimals = session.sizes_decimals

    def state(self) -> TargetState:
        found = self.control.read()
        if found.watermarks and not self._has_rows():  # the rows that they stood for were dropped or truncated
            return replace(found, watermarks={})
        return found

    def has_published(self, staging: Staging) -> bool:
        if not self.control.exists():
            return False
        with self.session.transaction(commit=False):
            is_ours = self.control.lock().run_id == staging.state.run_id
        return is_ours and self.session.describe(self.name) is not None

    def _has_rows(self) -> bool:
        asked = f"SELECT CASE WHEN EXISTS (SELECT 1 FROM {self.session.qualified(self.name)}) THEN 1 ELSE 0 END"
        return self.table is not None and bool(int(self.session.execute(asked)[0][0]))

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return self.session.plan(columns, key)

    def column(self, name: str, declared: str) -> Column:
        return self.session.column(name, declared)

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        return self._create("CREATE TABLE", self.name, columns, key)

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        self._drop(staging_names.is_abandoned)
        table = TableName(self.schema, staging_names.new_name(str(self.name)))
        # A table that may be renamed into place must survive a crash.
        create = self._create(
            "CREATE TABLE" if staging.creates else self.session.create_staging, table, staging.columns
        )
        batch, transaction = None, self.session.transaction
        whole, each = (nullcontext, transaction) if self.session.commits_batches else (transaction, nullcontext)
        try:
            with whole():
                self.session.execute(create)
                for batch in batches:
                    with each(), self.session.errors():
                        self.session.insert(table, staging.columns, batch)
                seal = self.session.seal(table) if staging.creates else None
        except Exception as error:
            with suppress(TieoutError):
                self._drop(table.name.__eq__)
            if isinstance(error, RejectedError) and batch is not None and self._rejection(staging.columns, batch):
                raise self._culprit(staging.columns, batch) from None
            raise
        return StagedTable(table.name, Digest(), seal)

    def staged(self, staging: Staging) -> SqlSource:
        tables = [self.session.qualified(TableName(self.schema, staged.name)) for staged in staging.tables]
        union = " UNION ALL ".join(f"SELECT * FROM {table}" for table in tables)
        columns = tuple(replace(column, nullable=True) for column in staging.columns)
        return SqlSource(self.session, tables[0] if len(tables) == 1 else f"({union}) AS staged", columns)

    def collision(self, staging: Staging) -> dict[str, str | None] | None:
        staged, key = self.staged(staging), ", ".join(map(self.session.quote, self.key))
        repeated = f"(SELECT {key} FROM {staged.relation} GROUP BY {key} HAVING count(*) > 1) AS repeated"
        rows = [batch.slice(0, 1).to_pylist()[0] for batch in replace(staged, relation=repeated).read(self.key)]
        return rows[0] if rows else None

    def displaces(self, staging: Staging) -> bool:
        if not (self.table and staging.key and staging.scope) or staging.scope[0].column in (
            *staging.key,
            *staging.added,
        ):
            return False
        return Rewrite(self.session, self.table, self.staged(staging), staging).displaces()

    def publish(self, staging: Staging, digest_of: DigestOf) -> None:
        publish([(self, staging)], digest_of)

    def tidy(self, published: Staging) -> None:
        newest = max(staged.name for staged in published.tables)
        with suppress(TieoutError):  # the data is published, and the next run tidies up
            self._drop(lambda name: staging_names.is_superseded(name, newest))

    def discard(self, staging: Staging) -> None:
        self._drop({staged.name for staged in staging.tables}.__contains__)

    def _refuse_if_gone(self, staging: Staging) -> None:
        if not {staged.name for staged in staging.tables} <= set(self.session.table_names(self.schema)):
            raise RefusedError("outdated", "its staging table is gone. Run again")
        if staging.creates != (self.table is None):
            raise RefusedError("outdated", "the target was created or dropped after this run began. Run again")

    def create(self, staging: Staging, digest_of: DigestOf) -> None:
        self._refuse_if_gone(staging)
        session, key = self.session, () if staging.null_keys else staging.key
        staged, (first, *others) = self.staged(staging), staging.tables
        name = TableName(self.schema, first.name)
        renaming = session.rename(name, self.name) if session.ddl_commits or not others else None
        if renaming and session.ddl_commits:
            if others:  # gathered in a table of their own, so that a retry finds the parts as they were
                name = TableName(self.schema, f"{max(staged.name for staged in staging.tables)[:-6]}000000")
                whole = session.qualified(name)
                session.execute(f"DROP TABLE IF EXISTS {whole}", self._create("CREATE TABLE", name, staging.columns))
                session.execute(f"INSERT INTO {whole} {staged.sql}")
                staged, renaming = replace(staged, relation=whole), session.rename(name, self.name)
            self._add_key(name, key)
        with session.transaction():
            guards.is_published(staging, self.control.lock())
            if renaming:
                session.lock(name)
                if others or not first.seal or first.seal != session.seal(name):
                    guards.refuse_altered(staging, digest_of(staging.compared, staged))
                if not session.ddl_commits:
                    self._add_key(name, key)
                self.control.write(staging.state)
                session.execute(*renaming)
            else:
                target = session.qualified(self.name)
                session.execute(self.definition(staging.columns, key), f"INSERT INTO {target} {staged.sql}")
                guards.refuse_altered(staging, digest_of(staging.compared, replace(staged, relation=target)))
                self.control.write(staging.state)

    def _add_key(self, name: TableName, key: Sequence[str]) -> None:
        if key and (table := self.session.describe(name)) and not table.key:
            self.session.execute(self.session.add_key(name, self.name, key))

    def change(self, staging: Staging, digest_of: DigestOf) -> Change:
        assert self.table
        self._refuse_if_gone(staging)
        return Change(self.session, self.table, self.staged(staging), staging, self.control, digest_of)

    def _create(self, verb: str, name: TableName, columns: Sequence[Column], key: Sequence[str] = ()) -> str:
        session = self.session
        lines = [session.column_definition(column) for column in columns]
        lines += [f"PRIMARY KEY ({', '.join(map(session.quote, key))})"] if key else []
        body = ",\n  ".join(lines)
        return f"{verb} {session.qualified(name)} (\n  {body}\n){session.table_options}"

    def _drop(self, chosen: Callable[[str], bool]) -> None:
        for name in filter(chosen, self.session.table_names(self.schema)):
            with suppress(TieoutError):  # another role's, or in use
                self.session.execute(f"DROP TABLE {self.session.qualified(TableName(self.schema, name))}")

    def _culprit(self, columns: Sequence[Column], batch: pa.RecordBatch) -> UnstorableError:
        """Servers word their errors in many ways, and some name no row. Halving finds it on all of them."""
        while len(batch) > 1:
            half = len(batch) // 2
            batch = batch[:half] if self._rejection(columns, batch[:half]) else batch[half:]
        (row,) = batch.to_pylist()
        for index, column in enumerate(columns):
            if reason := self._rejection([column], batch.select([index])):
                return UnstorableError(column.name, row, reason)
        return UnstorableError(None, row, self._rejection(columns, batch) or "")

    def _rejection(self, columns: Sequence[Column], batch: pa.RecordBatch) -> str | None:
        session, table = self.session, TableName(self.schema, staging_names.new_name(str(self.name)))
        try:
            with session.transaction(commit=False), session.errors():
                session.execute(self._create(session.create_staging, table, columns))
                session.insert(table, columns, batch)
        except RejectedError as error:
            return str(error).removeprefix(f"{session.address.label}: ")
        finally:
            session.execute(f"DROP TABLE IF EXISTS {session.qualified(table)}")
        return None


def publish(tables: Sequence[tuple[SqlTarget, Staging]], digest_of: DigestOf) -> None:
    """One new table, or any number of existing ones in one transaction."""
    changes = []
    for target, staging in tables:
        target.control.prepare()
        with guards.refusing(staging):
            if not target.table:
                guards.is_published(staging, target.control.read())
                target.create(staging, digest_of)
            elif not guards.is_published(staging, target.control.read()):
                changes.append(target.change(staging, digest_of))
    if changes:
        commit(tables[0][0].session, changes)
    for target, staging in tables:
        target.tidy(staging)
