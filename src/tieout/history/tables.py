"""The tables as the newest migration leaves them. Their prefix lets them share a database with others."""

from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

REVISION = "0002"


class Instant(sa.types.TypeDecorator[datetime]):
    """Kept in UTC without a zone, which every database stores the same way."""

    impl = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.engine.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.engine.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


_NAME = sa.String(250)  # Airflow's own limit for the id of a DAG or a run
_DOCUMENT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")

metadata = sa.MetaData()

version = sa.table("tieout_version", sa.column("version_num"))

runs = sa.Table(
    "tieout_runs",
    metadata,
    sa.Column("id", _NAME, primary_key=True),
    sa.Column("pipeline", _NAME),
    sa.Column("part", sa.Text),
    sa.Column("day", sa.Date),
    sa.Column("dag_id", _NAME),
    sa.Column("dag_run_id", _NAME),
    sa.Column("started_at", Instant, nullable=False),
    sa.Column("finished_at", Instant),
    sa.Column("verdict", sa.String(10), nullable=False),
    sa.Column("published", sa.Boolean, nullable=False),
    sa.Column("accepted", sa.Boolean, nullable=False),
    sa.Column("source_rows", sa.BigInteger),
    sa.Column("target_rows", sa.BigInteger),
    sa.Column("seconds", sa.Float(53).with_variant(mysql.DOUBLE(asdecimal=False), "mysql"), nullable=False),
    sa.Column("trends", _DOCUMENT, nullable=False),
    sa.Column("record", _DOCUMENT, nullable=False),  # after the figures, so that SQLite reads them without it
    sa.Column("extent", sa.Text),
    sa.Column("suites", sa.Text),
    sa.Index("tieout_runs_by_time", "started_at"),
    sa.Index("tieout_runs_by_pipeline", "pipeline", "started_at"),
    sa.Index("tieout_runs_by_dag_run", "dag_id", "dag_run_id"),
)

alerts = sa.Table(
    "tieout_alerts",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("channel", _NAME, nullable=False),
    sa.Column("event", sa.String(20), nullable=False),
    sa.Column("pipeline", _NAME),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("follows", sa.String(64)),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("claimed_until", Instant),
    sa.Column("delivered_at", Instant),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("given_up", sa.Boolean, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("thread", sa.Text),
    sa.Column("message", _DOCUMENT, nullable=False),
    sa.Index("tieout_alerts_by_delivery", "delivered_at"),
)

incidents = sa.Table(
    "tieout_incidents",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("channel", _NAME, nullable=False),
    sa.Column("event", sa.String(20), nullable=False),
    sa.Column("pipeline", _NAME, nullable=False),
    sa.Column("part", sa.Text),
    sa.Column("reason", sa.String(64), nullable=False),
    sa.Column("run_id", _NAME),
    sa.Column("alert_id", sa.String(64)),
    sa.Column("opened_at", Instant, nullable=False),
    sa.Column("told_at", Instant, nullable=False),
    sa.Column("cleared", sa.Boolean, nullable=False),
)

mutes = sa.Table(
    "tieout_mutes",
    metadata,
    sa.Column("pipeline", _NAME, primary_key=True),
    sa.Column("until", Instant, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("muted_by", sa.Text, nullable=False),
    sa.Column("muted_at", Instant, nullable=False),
)
