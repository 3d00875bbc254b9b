"""Runs, alerts, incidents and mutes."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0001"
down_revision = None

NAME = sa.String(250)
INSTANT = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
DOCUMENT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
# MySQL's default collation would take `Orders` and `orders` for one pipeline.
OPTIONS: dict[str, Any] = {"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4", "mysql_collate": "utf8mb4_bin"}


def upgrade() -> None:
    op.create_table(
        "tieout_runs",
        sa.Column("id", NAME, primary_key=True),
        sa.Column("pipeline", NAME),
        sa.Column("part", sa.Text),
        sa.Column("day", sa.Date),
        sa.Column("dag_id", NAME),
        sa.Column("dag_run_id", NAME),
        sa.Column("started_at", INSTANT, nullable=False),
        sa.Column("finished_at", INSTANT),
        sa.Column("verdict", sa.String(10), nullable=False),
        sa.Column("published", sa.Boolean, nullable=False),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("source_rows", sa.BigInteger),
        sa.Column("target_rows", sa.BigInteger),
        sa.Column("seconds", sa.Float(53).with_variant(mysql.DOUBLE(asdecimal=False), "mysql"), nullable=False),
        sa.Column("trends", DOCUMENT, nullable=False),
        sa.Column("record", DOCUMENT, nullable=False),
        sa.Index("tieout_runs_by_time", "started_at"),
        sa.Index("tieout_runs_by_pipeline", "pipeline", "started_at"),
        sa.Index("tieout_runs_by_dag_run", "dag_id", "dag_run_id"),
        **OPTIONS,
    )
    op.create_table(
        "tieout_alerts",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("channel", NAME, nullable=False),
        sa.Column("event", sa.String(20), nullable=False),
        sa.Column("pipeline", NAME),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("follows", sa.String(64)),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("claimed_until", INSTANT),
        sa.Column("delivered_at", INSTANT),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("given_up", sa.Boolean, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("thread", sa.Text),
        sa.Column("message", DOCUMENT, nullable=False),
        sa.Index("tieout_alerts_by_delivery", "delivered_at"),
        **OPTIONS,
    )
    op.create_table(
        "tieout_incidents",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("channel", NAME, nullable=False),
        sa.Column("event", sa.String(20), nullable=False),
        sa.Column("pipeline", NAME, nullable=False),
        sa.Column("part", sa.Text),
        sa.Column("reason", sa.String(64), nullable=False),
        sa.Column("run_id", NAME),
        sa.Column("alert_id", sa.String(64)),
        sa.Column("opened_at", INSTANT, nullable=False),
        sa.Column("told_at", INSTANT, nullable=False),
        sa.Column("cleared", sa.Boolean, nullable=False),
        **OPTIONS,
    )
    op.create_table(
        "tieout_mutes",
        sa.Column("pipeline", NAME, primary_key=True),
        sa.Column("until", INSTANT, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("muted_by", sa.Text, nullable=False),
        sa.Column("muted_at", INSTANT, nullable=False),
        **OPTIONS,
    )
