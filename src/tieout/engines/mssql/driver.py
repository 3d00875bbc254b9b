"""Logging in through mssql-python, and sorting its errors."""

import re
from typing import Any

import mssql_python

from tieout.config.address import Address
from tieout.engines.sql.session import CONNECT_SECONDS
from tieout.errors import ConfigError, RejectedError, TieoutError, TransientError, suggestion

_OPTIONS = (
    "Encrypt",
    "TrustServerCertificate",
    "HostnameInCertificate",
    "ServerCertificate",
    "Authentication",
    "Trusted_Connection",
    "ServerSPN",
    "ApplicationIntent",
    "MultiSubnetFailover",
)
# Lost transport, killed, full disk or log, deadlock, lock timeout, DDL under a snapshot, shutdown, Azure's failovers.
_TRANSIENT = {233, 596, 1105, 9002, 1205, 1222, 3961, 6005, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920}
# Conversions and overflows, NULL, a constraint, a key too long, duplicates, truncation, a trigger's rollback.
_REJECTED = {220, 232, 235, 241, 242, 244, 245, 248, 293, 295, 8114, 8115, 8169, 515, 547, 1946, 2601, 2627, 2628}
_REJECTED |= {8152, 3609, 6522, 13609, *range(9400, 9466)}  # and text that is no hierarchyid, JSON or XML
_ADVICE = {
    "certificate": "Name the server's certificate with ServerCertificate=FILE, or set TrustServerCertificate=yes",
    "Failed to load the driver": "On Debian and Ubuntu, install libltdl7, libkrb5-3 and libgssapi-krb5-2",
}


def log_in(address: Address) -> mssql_python.Connection:
    """The driver encrypts and checks the certificate unless an option says otherwise."""
    if not address.host:
        raise ConfigError(f"{address.label}: name the server, as mssql://user:password@host/database.")
    server = f"tcp:{address.host}" + (f",{address.port}" if address.port else "")
    login = {"Server": server, "Database": address.database, "UID": address.user, "PWD": address.password}
    given: dict[str, Any] = {name: value for name, value in (login | _options(address)).items() if value}
    mssql_python.pooling(enabled=False)  # a pooled connection would keep its isolation level and its locks
    return mssql_python.connect(autocommit=True, timeout=CONNECT_SECONDS, **given)


def _options(address: Address) -> dict[str, str]:
    known = {_folded(name): name for name in _OPTIONS}
    options = {}
    for name, value in address.options.items():
        if _folded(name) in known:
            options[known[_folded(name)]] = {"true": "yes", "false": "no"}.get(str(value).lower(), str(value))
        elif not address.named and name.lower() != "driver":  # SQLAlchemy's URLs name an ODBC driver
            raise ConfigError(f"{address.label}: unknown option '{name}'.{suggestion(name, _OPTIONS)}")
    return options


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


def explain(error: Exception) -> TieoutError | None:
    if not isinstance(error, mssql_python.Error | RuntimeError):  # the native library raises the latter
        return None
    said = getattr(error, "ddbc_error", "") or getattr(error, "driver_error", "") or str(error)
    message = re.sub(r"^(Executing \w+: )?(\[(Microsoft|SQL Server|ODBC[^\]]*)\])+", "", said)
    state, number = getattr(error, "sqlstate", None) or "", getattr(error, "native_error", None)
    if number in _REJECTED or state.startswith(("22", "23")):
        return RejectedError(message)
    if advice := next((advice for sign, advice in _ADVICE.items() if sign in message), None):
        return TieoutError(f"{message.rstrip('. ')}. {advice}.")
    is_transient = number in _TRANSIENT or state.startswith(("08", "40", "HYT"))
    return (TransientError if is_transient else TieoutError)(message)
