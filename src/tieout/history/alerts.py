"""The alerts' tables in the history store: the outbox, the open incidents and the mutes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, TypeAlias

import sqlalchemy as sa

from tieout.history.database import Database
from tieout.history.tables import alerts, incidents, mutes, version
from tieout.model.record import now

PipelineTable: TypeAlias = tuple[str, str | None]  # a pipeline's name, and the table or hop if it has several

_WAITING = alerts.c.delivered_at.is_(None) & ~alerts.c.given_up


@dataclass(frozen=True)
class Mute:
    pipeline: str
    until: datetime
    reason: str
    muted_by: str
    muted_at: datetime


@dataclass(frozen=True)
class UndeliveredAlert:
    channel: str
    event: str
    pipeline: str | None
    title: str
    created_at: datetime
    attempts: int
    error: str | None  # holds no secret
    given_up: bool


@dataclass(frozen=True)
class Alert:
    """One message for one channel."""

    id: str
    channel: str
    event: str
    pipeline: str | None
    title: str
    message: str  # JSON
    created_at: datetime
    follows: str | None = None  # the alert whose thread this one goes in
    attempts: int = 0


@dataclass(frozen=True)
class Incident:
    """An open problem of one table, as one channel knows it."""

    channel: str
    event: str
    pipeline: str
    part: str | None
    reason: str
    run_id: str | None
    alert_id: str | None
    opened_at: datetime
    told_at: datetime  # of the last alert or reminder
    cleared: bool = False  # another table with this reason has recovered, and the recovery alert named this one

    @property
    def table(self) -> PipelineTable:
        return self.pipeline, self.part

    @property
    def id(self) -> str:
        return fingerprint(self.channel, self.event, *self.table)


def fingerprint(*values: object) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:32]


@dataclass
class AlertState:
    """The open incidents, to change in place, and the alerts to add."""

    incidents: dict[str, Incident]
    alerts: list[Alert]


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def edit(self) -> Iterator[AlertState]:
        """Lock the incidents, and store the changes on exit. An alert whose id is already stored is skipped."""
        with self._exclusive() as connection:
            before = {one.id: one for one in _read(connection, Incident, incidents)}
            state = AlertState(dict(before), [])
            yield state
            for stale in (key for key, one in before.items() if state.incidents.get(key) != one):
                connection.execute(incidents.delete().where(incidents.c.id == stale))
            if new := [{"id": key, **asdict(one)} for key, one in state.incidents.items() if before.get(key) != one]:
                connection.execute(incidents.insert(), new)
            for alert in state.alerts:
                if not connection.scalar(sa.select(alerts.c.id).where(alerts.c.id == alert.id)):
                    connection.execute(alerts.insert(), {**asdict(alert), "given_up": False})

    def incidents(self) -> list[Incident]:
        with self._database.transaction() as connection:
            return _read(connection, Incident, incidents)

    def waiting_channels(self) -> list[str]:
        with self._database.transaction() as connection:
            return list(connection.scalars(sa.select(alerts.c.channel).where(_WAITING).distinct()))

    def claim(self, channel: str, lease: timedelta) -> Alert | None:
        """The channel's oldest waiting alert, unless another process is sending it. So the order is kept."""
        with self._exclusive() as connection:
            waiting = sa.select(alerts).where(_WAITING, alerts.c.channel == channel)
            row = connection.execute(waiting.order_by(alerts.c.created_at).limit(1)).mappings().first()
            if row is None or (row["claimed_until"] and row["claimed_until"] > now()):
                return None
            connection.execute(alerts.update().where(alerts.c.id == row["id"]).values(claimed_until=now() + lease))
            return Alert(**{field.name: row[field.name] for field in fields(Alert)})

    def release(self, alert: Alert) -> None:
        with self._database.transaction() as connection:
            connection.execute(alerts.update().where(alerts.c.id == alert.id).values(claimed_until=None))

    def deliveries(self, channel: str, since: datetime) -> list[datetime]:
        """When the channel's recent alerts were delivered, oldest first."""
        recent = sa.select(alerts.c.delivered_at).where(alerts.c.channel == channel, alerts.c.delivered_at > since)
        with self._database.transaction() as connection:
            return sorted(connection.scalars(recent))

    def give_up(self, before: datetime) -> None:
        with self._database.transaction() as connection:
            connection.execute(alerts.update().where(_WAITING, alerts.c.created_at < before).values(given_up=True))

    def thread(self, alert_id: str) -> str | None:
        with self._database.transaction() as connection:
            thread: str | None = connection.scalar(sa.select(alerts.c.thread).where(alerts.c.id == alert_id))
        return thread

    def delivered(self, alert: Alert, thread: str | None) -> None:
        self._record_attempt(alert, delivered_at=now(), thread=thread, error=None)

    def failed(self, alert: Alert, error: str, give_up: bool, backoff: timedelta = timedelta(0)) -> None:
        """Record a failed attempt. No process tries the channel again until `backoff` has passed."""
        self._record_attempt(alert, error=error, given_up=give_up, claimed_until=now() + backoff)

    def undelivered(self) -> list[UndeliveredAlert]:
        with self._database.transaction() as connection:
            recent = alerts.c.created_at > now() - timedelta(days=7)
            found = _read(connection, UndeliveredAlert, alerts, alerts.c.delivered_at.is_(None), _WAITING | recent)
        return sorted(found, key=lambda alert: alert.created_at)

    def mute(self, mute: Mute) -> None:
        with self._exclusive() as connection:
            connection.execute(mutes.delete().where(mutes.c.pipeline == mute.pipeline))
            connection.execute(mutes.insert(), asdict(mute))

    def unmute(self, pipeline: str) -> bool:
        with self._database.transaction() as connection:
            return (
                connection.execute(mutes.delete().where(mutes.c.pipeline == pipeline, mutes.c.until > now())).rowcount
                > 0
            )

    def mutes(self) -> list[Mute]:
        with self._database.transaction() as connection:
            return sorted(_read(connection, Mute, mutes, mutes.c.until > now()), key=lambda mute: mute.pipeline)

    def prune(self, before: datetime) -> None:
        """An open incident keeps its first alert, which holds the thread."""
        in_use = sa.select(incidents.c.alert_id).where(incidents.c.alert_id.is_not(None))
        with self._exclusive() as connection:
            connection.execute(alerts.delete().where(alerts.c.created_at < before, alerts.c.id.not_in(in_use)))

    def _record_attempt(self, alert: Alert, **values: Any) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                alerts.update().where(alerts.c.id == alert.id).values(attempts=alert.attempts + 1, **values)
            )

    @contextmanager
    def _exclusive(self) -> Iterator[sa.engine.Connection]:
        """The version table always has one row, so a write to it serves as a lock on every database."""
        with self._database.transaction() as connection:
            connection.execute(version.update().values(version_num=version.c.version_num))
            yield connection


def _read(connection: sa.engine.Connection, shape: Any, table: sa.Table, *filters: Any) -> list[Any]:
    columns = [table.c[field.name] for field in fields(shape)]
    return [shape(*row) for row in connection.execute(sa.select(*columns).where(*filters))]
