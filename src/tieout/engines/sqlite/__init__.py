"""SQLite."""

from tieout.config.address import Address
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sqlite.session import SqliteSession


def connect(address: Address, write: bool) -> SqlEngine:
    return SqlEngine(SqliteSession(address, write), write)
