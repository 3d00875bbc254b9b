"""One snapshot for many sessions.

A transaction must stay open to hold it. That one sleeps in the server after its client has left, so it takes no
worker, outlives any of them, and ends by itself if nobody releases it.
"""

from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta

from tieout.config.address import Address
from tieout.engines.postgres.session import PostgresSession
from tieout.engines.sql.session import Session
from tieout.errors import SnapshotLostError, TieoutError, TransientError


def hold(session: Session, run_id: str, longest: timedelta) -> str:
    """Leaves the session's open transaction to the server, with its snapshot and its locks on the tables it has read.

    The locks matter: TRUNCATE and some kinds of ALTER TABLE make a table look empty to every older snapshot.
    """
    assert isinstance(session, PostgresSession)
    ((snapshot,),) = session.execute("SELECT pg_export_snapshot()")
    session.execute(
        f"SET application_name = {session.literal(_holder(run_id))}",
        "SELECT set_config(name, '0', false) FROM pg_settings "
        "WHERE name IN ('statement_timeout', 'transaction_timeout', 'client_connection_check_interval')",
    )
    session.start(f"SELECT pg_sleep({longest.total_seconds()})")
    return str(snapshot)


def join(session: Session, snapshot: str) -> None:
    try:
        session.execute(*session.begin_reading, f"SET TRANSACTION SNAPSHOT {session.literal(snapshot)}")
    except TransientError:
        raise
    except TieoutError:
        raise SnapshotLostError(f"{session.address.label}: the snapshot that the ranges share is gone.") from None


def release(address: Address, run_ids: Sequence[str]) -> None:
    with closing(PostgresSession(address)) as session:
        holders = ", ".join(session.literal(_holder(run_id)) for run_id in run_ids)
        session.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name IN ({holders})")


def _holder(run_id: str) -> str:
    """Named by the run, which is on record before the snapshot exists. The server keeps 63 bytes."""
    return f"tieout snapshot {run_id[-47:]}"
