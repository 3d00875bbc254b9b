"""PostgreSQL."""

from tieout.config.address import Address
from tieout.engines.postgres.session import PostgresSession
from tieout.engines.sql.engine import SqlEngine


def connect(address: Address, write: bool) -> SqlEngine:
    return SqlEngine(PostgresSession(address, write), write)
