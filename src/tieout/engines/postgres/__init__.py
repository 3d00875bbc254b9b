"""PostgreSQL."""

from tieout.config.address import Address
from tieout.engines.postgres.engine import PostgresEngine
from tieout.engines.postgres.session import PostgresSession


def connect(address: Address, write: bool) -> PostgresEngine:
    return PostgresEngine(PostgresSession(address, write), write)
