"""What a target remembers beside its data: its generation and watermarks, and a log of its recent publishes."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from tieout.engines.sql.session import Session, TableName
from tieout.engines.sql.staging_names import KEEP_SECONDS, PREFIX
from tieout.errors import ErrorKind, RejectedError, TieoutError
from tieout.model.staging import Publication, Staging, TargetState
from tieout.types.column import Column, Kind

NAME, LOG = f"{PREFIX}control", f"{PREFIX}undo_log"
_TARGET, _GENERATION = Column("target", Kind.TEXT, size=300), Column("generation", Kind.INTEGER, size=64)
_COLUMNS = (_TARGET, _GENERATION, Column("run_id", Kind.TEXT, size=100), Column("watermarks", Kind.TEXT, size=4000))
_LOG_COLUMNS = (_TARGET, _GENERATION, Column("kept_until", Kind.INTEGER, size=64), Column("publication", Kind.TEXT))


@dataclass(frozen=True)
class Control:
    session: Session
    schema: str | None
    target: str

    def read(self) -> TargetState:
        try:
            return self._row() if self.exists(NAME) else TargetState()
        except TieoutError as error:
            if error.kind is not ErrorKind.PERMISSION:
                raise
            grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON {self._table(NAME)}, and the same on {LOG}"
            message = f"{str(error).rstrip('.')}. Have its owner {grant}, or give this user its own 'staging_schema'."
            raise TieoutError(message, error.kind, place=error.place) from None

    def prepare(self) -> None:
        """Outside the publishing transaction, so that there is a row to lock inside it."""
        self._create(NAME, _COLUMNS, ["target"])
        self._create(LOG, _LOG_COLUMNS, ["target", "generation"])
        if not self.session.count(f"{self._table(NAME)} WHERE {self._mine}"):
            row = f"{self.session.literal(self.target)}, 0, NULL, '{{}}'"
            with suppress(RejectedError):  # another run added it in the same moment
                self.session.execute(f"INSERT INTO {self._table(NAME)} VALUES ({row})")

    def lock(self) -> None:
        self.session.execute(f"UPDATE {self._table(NAME)} SET generation = generation WHERE {self._mine}")

    def write(self, staging: Staging, before: TargetState, **for_undo: Any) -> None:
        """Takes the next generation, under the lock. An undo brings all the watermarks, and any other run its own."""
        session, generation, now = self.session, before.generation + 1, time.time()
        watermarks = ({} if staging.undoes else before.watermarks) | staging.state.watermarks
        watermarks = {name: mark for name, mark in watermarks.items() if mark}
        run_id, marks = map(session.literal, (staging.state.run_id or "", json.dumps(watermarks)))
        logged = replace(staging, destination=replace(staging.destination, connection="", file=None))
        entry = msgspec.json.encode(
            Publication(generation, logged, before.watermarks, now + staging.undo_seconds, **for_undo)
        )
        row = f"{session.literal(self.target)}, {generation}, {int(now + max(staging.undo_seconds, KEEP_SECONDS))}"
        session.execute(
            f"UPDATE {self._table(NAME)} SET generation = {generation}, run_id = {run_id}, watermarks = {marks} "
            f"WHERE {self._mine}",
            f"DELETE FROM {self._table(LOG)} WHERE {self._mine} "
            f"AND (kept_until < {int(now)} OR generation >= {generation})",
            f"INSERT INTO {self._table(LOG)} VALUES ({row}, {session.literal(entry.decode())})",
        )

    def publications(self, first: int, last: int) -> list[Publication]:
        """Those of these generations that the log still has."""
        if first > last or not self.exists(LOG):
            return []
        chosen = f"{self._mine} AND generation BETWEEN {first} AND {last}"
        rows = self.session.execute(f"SELECT publication FROM {self._table(LOG)} WHERE {chosen}")
        return [msgspec.json.decode(entry, type=Publication) for (entry,) in rows]

    def exists(self, name: str) -> bool:
        return name in self.session.table_names(self.schema)

    @property
    def _mine(self) -> str:
        return f"target = {self.session.literal(self.target)}"

    def _table(self, name: str) -> str:
        return self.session.qualified(TableName(self.schema, name))

    def _create(self, name: str, columns: Sequence[Column], key: Sequence[str]) -> None:
        session, table = self.session, TableName(self.schema, name)
        if not self.exists(name):
            try:
                verb = session.create_lasting(self.schema)
                session.execute(session.create(table, session.plan(columns, key), key, verb))
            except TieoutError:
                if not self.exists(name):  # or else another run made it in the same moment
                    raise
        session.share(table)

    def _row(self) -> TargetState:
        asked = f"SELECT generation, run_id, watermarks FROM {self._table(NAME)} WHERE {self._mine}"
        found = (
            TargetState(int(number), run_id, json.loads(marks)) for number, run_id, marks in self.session.execute(asked)
        )
        return next(found, TargetState())
