"""MySQL and MariaDB."""

from tieout.config.address import Address
from tieout.engines.mysql.session import MySqlSession
from tieout.engines.sql.engine import SqlEngine


def connect(address: Address, write: bool) -> SqlEngine:
    return SqlEngine(MySqlSession(address, write), write)
