"""Loading and dropping the staging tables of one target."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import pyarrow as pa

from tieout.engines.sql import staging_names
from tieout.engines.sql.session import Session, TableName
from tieout.errors import RejectedError, TieoutError, UnstorableError
from tieout.model.staging import Digest, StagedTable, Staging
from tieout.types.column import Column


@dataclass(frozen=True)
class StagingArea:
    session: Session
    schema: str | None
    target: TableName

    def qualified(self, name: str) -> str:
        return self.session.qualified(TableName(self.schema, name))

    def union(self, names: Sequence[str]) -> str:
        """What can follow FROM and take an alias."""
        tables = list(map(self.qualified, names))
        return tables[0] if len(tables) == 1 else f"({' UNION ALL '.join(f'SELECT * FROM {one}' for one in tables)})"

    def load(
        self, staging: Staging, columns: Sequence[Column], batches: Iterable[pa.RecordBatch], index: Sequence[str] = ()
    ) -> StagedTable:
        """Raises UnstorableError for the first value that will not go in."""
        session, scope = self.session, f"{staging.scope}{staging.where}{staging.window}{staging.origin}"
        is_whole = staging.mode == "replace" and not staging.scope and not staging.where
        table = TableName(self.schema, staging_names.new_name(str(self.target), "" if is_whole else scope))
        if staging.creates:
            session.refuse_new_table(self.target)
        may_be_renamed = staging.creates and self.schema == self.target.schema  # into place, so it must survive a crash
        create = session.create(table, columns, verb="CREATE TABLE" if may_be_renamed else session.create_staging)
        batch, transaction = None, session.transaction
        whole, each = (nullcontext, transaction) if session.commits_batches else (transaction, nullcontext)
        try:
            with whole():
                session.execute(create)
                for batch in batches:
                    with each(), session.errors():
                        session.insert(table, columns, batch)
                seal = session.seal(table) if staging.creates else None
        except Exception as error:
            with suppress(TieoutError):
                self.drop(table.name.__eq__)
            if isinstance(error, RejectedError) and batch is not None and self._rejection(columns, batch):
                raise self._culprit(columns, batch) from None
            raise
        if index and batch is not None and session.indexes_staging:
            name, on = session.quote(f"{table.name}_key"), ", ".join(map(session.quote, index))
            with suppress(TieoutError):  # it only saves time, and long text cannot be indexed
                session.execute(f"CREATE INDEX {name} ON {session.qualified(table)} ({on})")
        return StagedTable(table.name, Digest(), seal)

    def drop(self, chosen: Callable[[str], bool]) -> None:
        for name in filter(chosen, self.session.table_names(self.schema)):
            with suppress(TieoutError):  # another role's, or in use
                self.session.execute(f"DROP TABLE {self.qualified(name)}")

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
        session, table = self.session, TableName(self.schema, staging_names.new_name(str(self.target)))
        try:
            with session.transaction(commit=False), session.errors():
                session.execute(session.create(table, columns, verb=session.create_staging))
                session.insert(table, columns, batch)
        except RejectedError as error:
            return str(error).removeprefix(f"{session.address.label}: ")
        finally:
            session.execute(f"DROP TABLE IF EXISTS {session.qualified(table)}")
        return None
