"""A table as a target: staging beside it, and publishing to it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from tieout.engines import guards
from tieout.engines.checksums import digest_of
from tieout.engines.protocols import Target
from tieout.engines.sql import staging_names
from tieout.engines.sql.loading import StagingArea
from tieout.engines.sql.publishing import control
from tieout.engines.sql.publishing.change_set import ChangeSetSql
from tieout.engines.sql.publishing.commit import TableCommit, commit
from tieout.engines.sql.publishing.control import Control
from tieout.engines.sql.publishing.existing_table import ExistingTable
from tieout.engines.sql.range_digests import SqlRangeDigests
from tieout.engines.sql.read_back import figures_if_stored
from tieout.engines.sql.session import Session, TableName
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, OvertakenError, TieoutError
from tieout.model.selection import Figure, Profile
from tieout.model.staging import Destination, StagedTable, Staging, TargetState, row_id_names
from tieout.types.column import Column, require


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
        self.area = StagingArea(session, self.schema, self.name)
        self.control = Control(session, self.schema, str(self.name))
        self.columns = self.table.columns if self.table else None
        self.key = self.table.key if self.table else ()
        self.identity = self.table.identity if self.table else None
        self.sizes_decimals = session.sizes_decimals

    @cached_property
    def change_sets(self) -> ExistingTable | None:
        return ExistingTable(self.area, self.table, self.control) if self.table else None

    @property
    def is_new_table(self) -> bool:
        return self.table is None

    def state(self) -> TargetState:
        found = self.control.read()
        if found.watermarks and not (self.table and self.session.has_rows(self.name)):  # dropped or truncated
            return replace(found, watermarks={})
        return found

    def has_published(self, staging: Staging) -> bool:
        if not self.control.exists(control.NAME):
            return False
        with self.session.transaction(commit=False):
            self.control.lock()
            is_logged, state, first = self._has_logged(staging), self.control.read(), staging.state.generation
            has_gaps = len(self.control.publications(first, state.generation)) <= state.generation - first
            if not is_logged and (has_gaps or state.generation < first - 1):  # a crash empties unlogged tables
                message = f"{self.name} no longer remembers whether run {staging.state.run_id} published."
                raise TieoutError(message, summary=message)
        return is_logged and self.session.describe(self.name) is not None

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return self.session.plan(columns, key)

    def column(self, name: str, declared: str) -> Column:
        return self.session.column(name, declared)

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        return self.session.create(self.name, columns, key)

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        """For an existing table, each row ends in the id of the row that it updates."""
        self.area.drop(staging_names.is_abandoned)
        row_id = self.change_sets.row_id if self.change_sets else ()
        ids = [replace(column, name=name) for column, name in zip(row_id, row_id_names(row_id), strict=True)]
        return self.area.load(staging, [*staging.columns, *ids], batches, row_id_names(row_id))

    def staged(self, staging: Staging) -> SqlSource:
        if self.table and staging.change_sets:
            return ChangeSetSql(self.area, self.table, staging).as_published()
        union = self.area.union([staged.name for staged in staging.tables])
        columns = tuple(replace(column, nullable=True) for column in staging.columns)
        return SqlSource(self.session, f"{union} AS staged" if staging.tables[1:] else union, columns)

    @property
    def digests_staging(self) -> bool:
        return bool(self.session.digest_dialect and self.session.digest_dialect.page_count)

    def figures_if_stored(
        self,
        staging: Staging,
        names: Sequence[str],
        sent: Iterable[pa.RecordBatch],
        rows: int,
        figures: Sequence[Figure],
    ) -> list[Profile] | None:
        table, dialect = self.staged(staging), self.session.digest_dialect
        assert dialect
        columns = tuple(require(table.columns, name, "staging") for name in names)
        return figures_if_stored(SqlRangeDigests(table, dialect, columns, ()), sent, rows, figures)

    def collision(self, staging: Staging) -> dict[str, str | None] | None:
        staged, key = self.staged(staging), ", ".join(map(self.session.quote, self.key))
        repeated = f"(SELECT {key} FROM {staged.relation} GROUP BY {key} HAVING count(*) > 1) AS repeated"
        rows = [batch.slice(0, 1).to_pylist()[0] for batch in replace(staged, relation=repeated).read(self.key)]
        return rows[0] if rows else None

    def publish(self, staging: Staging) -> None:
        publish([(self, staging)])

    def discard(self, staging: Staging) -> None:
        self.area.drop({name for staged in staging.tables for name in staged.names}.__contains__)

    def _has_logged(self, staging: Staging) -> bool:
        state = self.control.read()
        since = self.control.publications(staging.state.generation, state.generation)
        return staging.state.run_id in (state.run_id, *(one.staging.state.run_id for one in since))

    def _refuse_if_gone(self, staging: Staging) -> None:
        if not {name for one in staging.tables for name in one.names} <= set(self.session.table_names(self.schema)):
            raise OvertakenError(staging_names.GONE)
        if staging.creates != (self.table is None):
            raise OvertakenError("the target was created or dropped after this run began")
        if not staging.creates and not staging.change_sets:
            raise OvertakenError("an earlier version of Tieout staged it")

    def _create(self, staging: Staging) -> None:
        session, key = self.session, () if staging.null_keys else staging.key
        staged, (first, *others) = self.staged(staging), staging.tables
        name = TableName(self.schema, first.name)
        renaming = session.rename(name, self.name) if session.ddl_commits or not others else None
        if renaming and session.ddl_commits:
            if others:  # gathered in a table of their own, so that a retry finds the ranges as they were
                name = TableName(self.schema, f"{max(one.name for one in staging.tables)[:-6]}000000")
                whole = session.qualified(name)
                session.execute(f"DROP TABLE IF EXISTS {whole}", session.create(name, staging.columns))
                session.execute(f"INSERT INTO {whole} {staged.sql}")
                staged, renaming = replace(staged, relation=whole), session.rename(name, self.name)
            self._add_key(name, key)
        with session.transaction():
            self.control.lock()
            guards.is_published(staging, self.control.read())
            before = TargetState(staging.state.generation - 1)
            if renaming:
                session.lock(name)
                if others or not first.seal or first.seal != session.seal(name):
                    guards.refuse_altered(staging.digest, digest_of(staging.compared, staged))
                if not session.ddl_commits:
                    self._add_key(name, key)
                self.control.write(staging, before)
                session.execute(*renaming)
            else:
                target = session.qualified(self.name)
                session.execute(self.definition(staging.columns, key), f"INSERT INTO {target} {staged.sql}")
                guards.refuse_altered(staging.digest, digest_of(staging.compared, replace(staged, relation=target)))
                self.control.write(staging, before)

    def _add_key(self, name: TableName, key: Sequence[str]) -> None:
        if key and (table := self.session.describe(name)) and not table.key:
            self.session.execute(self.session.add_key(name, self.name, key))

    def _tidy(self, published: Staging) -> None:
        newest = max(name for staged in published.tables for name in staged.names)
        with suppress(TieoutError):  # the data is published, and the next run tidies up
            self.area.drop(lambda name: staging_names.is_superseded(name, newest))


def publish(tables: Sequence[tuple[SqlTarget, Staging]]) -> None:
    """One new table, or any number of existing ones in one transaction."""
    commits = []
    for target, staging in tables:
        target.control.prepare()
        if target.table and target._has_logged(staging):
            continue
        target._refuse_if_gone(staging)
        if target.table:
            commits.append(TableCommit(ChangeSetSql(target.area, target.table, staging), target.control))
        else:
            with guards.refusing(staging):
                target._create(staging)
    if commits:
        commit(tables[0][0].session, commits)
    for target, staging in tables:
        target._tidy(staging)
