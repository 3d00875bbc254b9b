"""The control table, which holds each target's generation and watermarks beside the data."""

import json
from contextlib import suppress
from dataclasses import dataclass

from tieout.engines.sql.session import Session, TableName
from tieout.engines.sql.staging_names import PREFIX
from tieout.errors import RejectedError, TieoutError
from tieout.model.staging import TargetState
from tieout.types.column import Column, Kind

NAME = f"{PREFIX}control"
_COLUMNS = (
    Column("target", Kind.TEXT, size=300),
    Column("generation", Kind.INTEGER, size=64),
    Column("run_id", Kind.TEXT, size=100),
    Column("watermarks", Kind.TEXT, size=4000),
)


@dataclass(frozen=True)
class Control:
    session: Session
    schema: str | None
    target: str

    @property
    def _table(self) -> str:
        return self.session.qualified(TableName(self.schema, NAME))

    @property
    def _mine(self) -> str:
        return f"target = {self.session.literal(self.target)}"

    def read(self) -> TargetState:
        return (self.exists() and self._row()) or TargetState()

    def prepare(self) -> None:
        """Outside the publishing transaction, so that there is a row to lock inside it."""
        session = self.session
        if not self.exists():
            columns = ", ".join(map(session.column_definition, session.plan(_COLUMNS, ["target"])))
            try:
                session.execute(f"CREATE TABLE {self._table} ({columns}, PRIMARY KEY (target)){session.table_options}")
            except TieoutError:
                if not self.exists():  # or else another run made it in the same moment
                    raise
        if not self._row():
            with suppress(RejectedError):
                session.execute(f"INSERT INTO {self._table} VALUES ({session.literal(self.target)}, 0, NULL, '{{}}')")

    def lock(self) -> TargetState:
        self.session.execute(f"UPDATE {self._table} SET generation = generation WHERE {self._mine}")
        return self._row() or TargetState()

    def write(self, state: TargetState) -> None:
        run_id, watermarks = map(self.session.literal, (state.run_id or "", json.dumps(state.watermarks)))
        changes = f"generation = {state.generation}, run_id = {run_id}, watermarks = {watermarks}"
        self.session.execute(f"UPDATE {self._table} SET {changes} WHERE {self._mine}")

    def exists(self) -> bool:
        return NAME in self.session.table_names(self.schema)

    def _row(self) -> TargetState | None:
        rows = self.session.execute(f"SELECT generation, run_id, watermarks FROM {self._table} WHERE {self._mine}")
        return next((TargetState(int(number), run_id, json.loads(marks)) for number, run_id, marks in rows), None)
