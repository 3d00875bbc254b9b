"""One snapshot for many sessions.

A transaction must stay open to hold it. That one sleeps in the server after its client has left, so it takes no
worker, outlives any of them, and ends by itself if nobody releases it.
"""

from contextlib import closing
from datetime import timedelta

from tieout.config.address import Address
from tieout.engines.postgres.session import PostgresSession
from tieout.engines.sql.session import Session
from tieout.errors import SnapshotLostError, TieoutError, TransientError


def hold(address: Address, longest: timedelta) -> str:
    with closing(PostgresSession(address)) as session:
        ((snapshot,),) = session.execute(*session.begin_reading, "SELECT pg_export_snapshot()")
        session.execute(
            f"SET application_name = {session.literal(_holder(snapshot))}",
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


def release(address: Address, snapshot: str) -> None:
    with closing(PostgresSession(address)) as session:
        holder = session.literal(_holder(snapshot))
        session.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = {holder}")


def _holder(snapshot: str) -> str:
    return f"tieout snapshot {snapshot}"
