"""A table as a target. Overwriting one table or one partition is the only change that MaxCompute makes atomically."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tieout.engines import guards
from tieout.engines.checksums import digest_of
from tieout.engines.maxcompute import types
from tieout.engines.maxcompute.project import PREFIX, MaxComputeProject, quote
from tieout.engines.maxcompute.source import TableSource
from tieout.engines.protocols import Target
from tieout.engines.sql import staging_names
from tieout.errors import ConfigError, OvertakenError, TieoutError, UnstorableError
from tieout.model.staging import Destination, Digest, StagedTable, Staging, TargetState
from tieout.types.column import Column

_CONTROL = f"{PREFIX}control"
_CREATE_CONTROL = (
    f"CREATE TABLE IF NOT EXISTS {quote(_CONTROL)} (`generation` bigint, `run_id` string, `finished` boolean) "
    "PARTITIONED BY (`target` string)"
)


@dataclass(frozen=True)
class MaxComputeControl:
    """The control table: one partition per target, whose one row names the run that last published to it."""

    project: MaxComputeProject
    target: str

    def read(self) -> tuple[TargetState, bool]:
        """The target's state, and whether its last run finished publishing."""
        table = self.project.table(_CONTROL)
        with self.project.errors():
            if table and table.exist_partition(self._partition):
                for record in table.open_reader(self._partition, reopen=True):
                    return TargetState(record["generation"], record["run_id"]), record["finished"]
        return TargetState(), False

    def write(self, state: TargetState, finished: bool) -> None:
        if not (table := self.project.table(_CONTROL)):
            self.project.execute(_CREATE_CONTROL)
            table = self.project.table(_CONTROL)
        with (
            self.project.errors(),
            table.open_writer(self._partition, create_partition=True, overwrite=True, reopen=True) as writer,
        ):
            writer.write([[state.generation, state.run_id, finished]])

    @property
    def _partition(self) -> str:
        return f"target={self.target}"


class TableTarget(Target):
    key: tuple[str, ...] = ()
    sizes_decimals = True

    def __init__(self, project: MaxComputeProject, destination: Destination) -> None:
        self._project, self._name = project, destination.table.lower()
        self._partition = (destination.partition or "").lower()
        self._control = MaxComputeControl(project, self._name)
        if destination.staging_schema:
            raise ConfigError(f"{project.label}: in MaxCompute, staging is beside the target. Remove 'staging_schema'.")
        table = project.table(self._name)
        self._present = TableSource.of(project, table) if table else None
        self.columns = self._present.columns if self._present else None
        self.identity = self._present.identity if self._present else None
        if table and (found := ", ".join(c.name for c in table.table_schema.partitions or ())) != self._partition:
            raise ConfigError(
                f"{project.label}: '{self._name}' is partitioned by {found or 'nothing'}. "
                "target.partition must name its one partition column, or be left out if it has none."
            )

    def state(self) -> TargetState:
        return self._control.read()[0]

    def has_published(self, staging: Staging) -> bool:
        state, finished = self._control.read()
        return finished and state.run_id == staging.state.run_id

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return tuple(types.column(column.name, types.type_for(column)) for column in columns)

    def column(self, name: str, declared: str) -> Column:
        return types.column(name, declared)

    def definition(self, columns: Sequence[Column], key: Sequence[str]) -> str:
        ordinary = _listed(column for column in columns if column.name != self._partition)
        partitioned = f" PARTITIONED BY ({quote(self._partition)} string)" if self._partition else ""
        return f"CREATE TABLE {quote(self._name)} {ordinary}{partitioned}"

    def load(self, staging: Staging, batches: Iterable[pa.RecordBatch]) -> StagedTable:
        self._clause(staging)  # refuses before any row moves
        types.refuse_inexact(staging.columns)
        name = staging_names.new_name(self._name).removeprefix("_")
        days = staging_names.KEEP_SECONDS // 86400
        self._project.execute(f"CREATE TABLE {quote(name)} {_listed(staging.columns)} LIFECYCLE {days}")
        try:
            table = self._project.table(name)
            with self._project.errors(), table.open_writer(reopen=True) as writer:  # commits on a clean exit
                for batch in batches:
                    writer.write([_record(table, staging.columns, row) for row in batch.to_pylist()])
        except Exception:
            self._drop([name])
            raise
        return StagedTable(name, Digest())

    def staged(self, staging: Staging) -> TableSource:
        (staged,) = staging.tables
        if not (table := self._project.table(staged.name)):
            raise OvertakenError("its staging table is gone")
        return TableSource.of(self._project, table)

    def collision(self, staging: Staging) -> None:
        """An ordinary table has no key."""

    def publish(self, staging: Staging) -> None:
        current, finished = self._control.read()
        is_resumed = guards.is_published(staging, current)
        if not (is_resumed and finished):
            if staging.creates != (self._present is None) and not is_resumed:
                raise OvertakenError("the target was created or dropped after this run began")
            guards.refuse_shrinking(staging, self._covered(staging))
            guards.refuse_altered(staging.digest, digest_of(staging.compared, self.staged(staging)))
            # No transaction spans two tables. The generation is taken first, so a run that starts later is refused.
            guards.is_published(staging, self.state())
            self._control.write(staging.state, finished=False)
            self._overwrite(staging)
            if self.state().run_id == staging.state.run_id:
                self._control.write(staging.state, finished=True)
        with suppress(TieoutError):  # the data is published, and staging expires by itself
            names = self._project.table_names(PREFIX)
            self._drop(name for name in names if staging_names.is_superseded(f"_{name}", f"_{staging.table}"))

    def discard(self, staging: Staging) -> None:
        self._drop(staged.name for staged in staging.tables)

    def _covered(self, staging: Staging) -> int:
        if not self._present:
            return 0
        return (self._present.within(staging.scope[0]) if staging.scope else self._present).batches.count()

    def _overwrite(self, staging: Staging) -> None:
        known = {column.name for column in self.columns or ()}
        added = [column for column in staging.columns if column.name not in known]
        if not self._present:
            self._project.execute(self.definition(staging.columns, ()))
        elif added:
            self._project.execute(f"ALTER TABLE {quote(self._name)} ADD COLUMNS {_listed(added)}")
        staged = {column.name for column in staging.columns}
        values = ", ".join(  # matched by position
            quote(column.name) if column.name in staged else f"CAST(NULL AS {column.declared})"
            for column in (*(self.columns or ()), *added)
            if column.name != self._partition
        )
        into = f"{quote(self._name)}{self._clause(staging)}"
        self._project.execute(f"INSERT OVERWRITE TABLE {into} SELECT {values} FROM {quote(staging.table)}")

    def _clause(self, staging: Staging) -> str:
        """What follows the table's name to say which part of it is overwritten."""
        days = [day for part in staging.scope if part.column == self._partition for day in part.values or ()]
        is_one_day = len(days) == len(staging.scope) == 1 and re.fullmatch(r"[0-9]{8}", days[0])
        if staging.mode == "replace" and (is_one_day if self._partition else not staging.scope):
            return f" PARTITION ({quote(self._partition)} = '{days[0]}')" if days else ""
        raise ConfigError(
            f"{self._project.label}: MaxCompute can replace a whole table or one day's partition, and cannot merge. "
            "For each day's changes, use 'window' with target.partition."
        )

    def _drop(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(TieoutError):  # it expires by itself
                self._project.execute(f"DROP TABLE IF EXISTS {quote(name)}")


def _listed(columns: Iterable[Column]) -> str:
    return "(\n  " + ",\n  ".join(f"{quote(column.name)} {column.declared}" for column in columns) + "\n)"


def _record(table: Any, columns: Sequence[Column], row: Mapping[str, str | None]) -> Any:
    """pyodps checks each value as it is set. Its Arrow writer would cast without checking."""
    record = table.new_record()
    for place, column in enumerate(columns):
        if (text := row[column.name]) is not None:
            try:
                record[place] = types.from_text(column, text)
            except (ValueError, TypeError, ArithmeticError) as error:
                raise UnstorableError(column.name, row, str(error)) from None
    return record
