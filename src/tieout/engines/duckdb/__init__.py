"""DuckDB."""

from tieout.config.address import Address
from tieout.engines.duckdb.session import DuckDbSession
from tieout.engines.sql.engine import SqlEngine


def connect(address: Address, write: bool) -> SqlEngine:
    return SqlEngine(DuckDbSession(address, write), write)
