"""PostgreSQL as an engine, which can give one snapshot to many sessions.

A transaction must stay open to hold it. That one sleeps in the server after its client has left, so it takes no
worker, outlives any of them, and ends by itself if nobody releases it.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from tieout.engines.postgres import visibility
from tieout.engines.postgres.session import PostgresSession
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sql.session import TableName
from tieout.errors import RangesLostError, TieoutError, TransientError
from tieout.model.selection import Selection


class PostgresEngine(SqlEngine):
    session: PostgresSession

    def share_snapshot(self, run_id: str, longest: timedelta) -> str:
        """Leaves the open transaction to the server, with its snapshot and its locks on the tables it has read.

        The locks matter: TRUNCATE and some kinds of ALTER TABLE make a table look empty to every older snapshot.
        """
        session = self.session
        ((snapshot,),) = session.execute("SELECT pg_export_snapshot()")
        session.execute(
            f"SET LOCAL application_name = {self._holder(run_id)}",
            "SELECT set_config(name, '0', true) FROM pg_settings "
            "WHERE name IN ('statement_timeout', 'transaction_timeout', 'client_connection_check_interval')",
        )
        session.start(f"SELECT pg_sleep({longest.total_seconds()})")
        return str(snapshot)

    def join_snapshot(self, snapshot: str) -> None:
        try:
            self._begin()
            self.session.execute(f"SET TRANSACTION SNAPSHOT {self.session.literal(snapshot)}")
        except TransientError:
            raise
        except TieoutError:
            label = self.session.address.label
            raise RangesLostError(f"{label}: the snapshot that the ranges share is gone.") from None

    def release_snapshots(self, run_ids: Sequence[str]) -> None:
        holders = ", ".join(map(self._holder, run_ids))
        self.session.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name IN ({holders})"
        )

    def without_children(self, selection: Selection, others: Iterable[str]) -> str | None:
        self._begin()
        table = self.session.describe(TableName.parse(selection.table or ""))
        return visibility.without_children(self.session, table, map(TableName.parse, others)) if table else None

    def _holder(self, run_id: str) -> str:
        """Named by the run, which is on record before the snapshot exists. The server keeps 63 bytes."""
        return self.session.literal(f"tieout snapshot {run_id[-47:]}")
