"""Microsoft SQL Server 2016 and later."""

from importlib.util import find_spec

from tieout.config.address import Address
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import ConfigError


def connect(address: Address, write: bool) -> SqlEngine:
    if not find_spec("mssql_python"):
        raise ConfigError(f"{address.label}: SQL Server needs its driver. Run: pip install mssql-python")
    from tieout.engines.mssql.session import SqlServerSession

    return SqlEngine(SqlServerSession(address, write), write)
