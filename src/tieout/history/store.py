"""Storing and finding run records."""

from collections.abc import Callable, Collection
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from tieout.errors import ConfigError
from tieout.history.alerts import Alerts, Mute, UndeliveredAlert
from tieout.history.database import Database
from tieout.history.record_format import Extent, RunSummary, decode, encode, trends
from tieout.history.tables import runs
from tieout.model.record import RunRecord

_FIGURES = [
    runs.c[field.name]
    for field in fields(RunSummary)
    if field.name in runs.c and field.name not in ("extent", "suites")
]
# A run that is older than the columns `extent` and `suites` has them in its record.
_SUMMARY = [runs.c.trends, runs.c.extent, runs.c.suites, sa.case((runs.c.extent.is_(None), runs.c.record)), *_FIGURES]
_HAS_SUITES = sa.or_(runs.c.suites.is_(None), runs.c.suites != "[]")
_IDS_PER_QUERY = 500
_EXTENT, _SUITES = msgspec.json.Decoder(Extent), msgspec.json.Decoder(tuple[str, ...])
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

    def get_many(self, run_ids: Collection[str]) -> dict[str, RunRecord]:
        ids, found = list(run_ids), dict[str, RunRecord]()
        for start in range(0, len(ids), _IDS_PER_QUERY):
            rows = self._select([runs.c.id, runs.c.record], [runs.c.id.in_(ids[start : start + _IDS_PER_QUERY])])
            found |= {run_id: decode(run_id, stored) for run_id, stored in rows}
        return found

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

    def troubled(self, pipeline: str | None = None, until: datetime | None = None) -> list[RunSummary]:
        """The runs that failed, met an error, were published by hand or took a publish back."""
        did_not_tie_out = sa.or_(runs.c.accepted, runs.c.verdict.in_(("fail", "error")))
        return self._summaries([did_not_tie_out, *_filters(pipeline, None, None, until)], None)

    def with_suites(self, pipeline: str | None, first: date, until: date) -> list[RunSummary]:
        """The runs that have Data Docs, of the business days from `first` up to but not including `until`."""
        days = [runs.c.day >= first, runs.c.day < until]
        return self._summaries([_HAS_SUITES, *days, *_filters(pipeline, None, None, None)], None)

    def days_with_suites(self, pipeline: str | None = None) -> list[tuple[str, date]]:
        query = sa.select(runs.c.pipeline, runs.c.day).where(_HAS_SUITES, *_filters(pipeline, None, None, None))
        with self._database.transaction() as connection:
            return [(name, day) for name, day in connection.execute(query.distinct()) if name and day]

    def pipelines(self) -> list[str]:
        with self._database.transaction() as connection:
            return sorted(filter(None, connection.scalars(sa.select(runs.c.pipeline).distinct())))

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
        return [_summary(*row) for row in self._select(_SUMMARY, filters, limit)]

    def _select(self, columns: list[Any], filters: list[Any], limit: int | None = None) -> list[Any]:
        with self._database.transaction() as connection:
            return list(connection.execute(sa.select(*columns).where(*filters).order_by(*_NEWEST_FIRST).limit(limit)))

    def _read(self, connection: sa.engine.Connection, run_id: str) -> RunRecord:
        stored = connection.scalar(sa.select(runs.c.record).where(runs.c.id == run_id))
        if stored is None:
            raise ConfigError(f"There is no run '{run_id}' in {self._database.label}. `tieout history` lists the runs.")
        return decode(run_id, stored)


def _summary(charted: str, extent: str, suites: str, older: str | None, *figures: Any) -> RunSummary:
    values: list[Any] = [*figures, *_TRENDS.decode(charted)]
    if older:
        record = decode(figures[0], older)
        values += Extent.of(record), tuple(record.data_docs)
    else:
        values += _EXTENT.decode(extent), _SUITES.decode(suites)
    return RunSummary(*values)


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
        "extent": msgspec.json.encode(Extent.of(record)).decode(),
        "suites": msgspec.json.encode(list(record.data_docs)).decode(),
    }
