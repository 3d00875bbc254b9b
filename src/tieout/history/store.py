"""Storing and finding run records."""

from collections.abc import Callable
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from tieout.errors import ConfigError
from tieout.history.alerts import Alerts, Mute, UndeliveredAlert
from tieout.history.database import Database
from tieout.history.record_format import RunSummary, decode, encode, trends
from tieout.history.tables import runs
from tieout.model.record import RunRecord

_SUMMARY = [runs.c[field.name] for field in fields(RunSummary) if field.name in runs.c]
_TRENDS: msgspec.json.Decoder[Any] = msgspec.json.Decoder(tuple[dict[str, str], dict[str, float]])
_NEWEST_FIRST = (runs.c.started_at.desc(), runs.c.id.desc())


class History:
    """Nothing is opened until the first call, and no connection is kept between calls."""

    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.alerts = Alerts(self._database)

    @property
    def is_local(self) -> bool:
        """On this machine's disk, where workers on other machines cannot reach it."""
        return self._database.file is not None

    def add(self, record: RunRecord) -> None:
        with self._database.transaction() as connection:
            connection.execute(runs.insert(), _row(record))

    def get(self, run_id: str) -> RunRecord:
        with self._database.transaction() as connection:
            return self._read(connection, run_id)

    def update(self, run_id: str, change: Callable[[RunRecord], RunRecord]) -> RunRecord:
        """Change the stored record under a lock, and give the result. If `change` raises, nothing is saved."""
        with self._database.transaction() as connection:
            row = runs.update().where(runs.c.id == run_id)
            # A write takes the lock on every database; FOR UPDATE does not.
            connection.execute(row.values(verdict=runs.c.verdict))
            record = change(self._read(connection, run_id))
            connection.execute(row.values(_row(record)))
        return record

    def runs(
        self,
        pipeline: str | None = None,
        part: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
    ) -> list[RunRecord]:
        """Newest first. `since` and `until` bound the start: from the one up to, but not including, the other."""
        rows = self._select([runs.c.id, runs.c.record], _filters(pipeline, part, since, until), limit)
        return [decode(*row) for row in rows]

    def summaries(
        self,
        pipeline: str | None = None,
        part: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        day: date | None = None,
    ) -> list[RunSummary]:
        """The same runs as `runs` gives, without the cost of their records."""
        return self._summaries(_filters(pipeline, part, since, until) + [runs.c.day == day] * bool(day), limit)

    def last_published(self, pipeline: str, part: str | None) -> RunSummary | None:
        found = self._summaries([runs.c.pipeline == pipeline, runs.c.part == part, runs.c.published], 1)
        return found[0] if found else None

    def last_in_airflow(self, pipeline: str) -> RunRecord | None:
        rows = self._select([runs.c.id, runs.c.record], [runs.c.pipeline == pipeline, runs.c.dag_id.is_not(None)], 1)
        return decode(*rows[0]) if rows else None

    def of_dag_run(self, dag_id: str, dag_run_id: str) -> list[RunRecord]:
        """Newest first, with the records of earlier tries."""
        rows = self._select([runs.c.id, runs.c.record], [runs.c.dag_id == dag_id, runs.c.dag_run_id == dag_run_id])
        return [decode(*row) for row in rows]

    def prune(self, before: datetime) -> list[str]:
        """Remove the runs that started before then, and give their ids. Alerts of that age go with them."""
        with self._database.transaction() as connection:
            old = runs.c.started_at < before
            ids = list(connection.scalars(sa.select(runs.c.id).where(old)))
            connection.execute(runs.delete().where(old))
        self.alerts.prune(before)
        return ids

    def undelivered_alerts(self) -> list[UndeliveredAlert]:
        """Oldest first: all that wait, and those of the last week that were given up."""
        return self.alerts.undelivered()

    def mutes(self) -> list[Mute]:
        """Those in force now."""
        return self.alerts.mutes()

    def _summaries(self, filters: list[Any], limit: int | None) -> list[RunSummary]:
        rows = self._select([runs.c.trends, *_SUMMARY], filters, limit)
        return [RunSummary(*figures, *_TRENDS.decode(charted)) for charted, *figures in rows]

    def _select(self, columns: list[Any], filters: list[Any], limit: int | None = None) -> list[Any]:
        with self._database.transaction() as connection:
            return list(connection.execute(sa.select(*columns).where(*filters).order_by(*_NEWEST_FIRST).limit(limit)))

    def _read(self, connection: sa.Connection, run_id: str) -> RunRecord:
        stored = connection.scalar(sa.select(runs.c.record).where(runs.c.id == run_id))
        if stored is None:
            raise ConfigError(f"There is no run '{run_id}' in {self._database.label}. `tieout history` lists the runs.")
        return decode(run_id, stored)


def _filters(pipeline: str | None, part: str | None, since: datetime | None, until: datetime | None) -> list[Any]:
    filters = [column == name for column, name in ((runs.c.pipeline, pipeline), (runs.c.part, part)) if name]
    if since:
        filters.append(runs.c.started_at >= since)
    if until:
        filters.append(runs.c.started_at < until)
    return filters


def _row(record: RunRecord) -> dict[str, Any]:
    copied = ("id", "pipeline", "part", "day", "dag_id", "dag_run_id", "started_at", "finished_at", "verdict")
    return {name: getattr(record, name) for name in copied} | {
        "published": record.published and not record.undone_by,
        "accepted": record.accepted is not None,
        # Trends and the usual volume are about a night's own rows.
        "source_rows": record.sweep.increment if record.sweep else record.rows.source,
        "target_rows": record.sweep.increment if record.sweep and record.ties_out else record.rows.target,
        "seconds": sum(record.seconds.values()),
        "trends": msgspec.json.encode(trends(record)).decode(),
        "record": encode(record),
    }
