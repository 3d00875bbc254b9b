"""Logging in through mssql-python, and classifying its errors."""

import re
from typing import Any

import mssql_python

from tieout.config.address import Address
from tieout.engines.sql.session import CONNECT_SECONDS
from tieout.errors import ConfigError, ErrorKind, RejectedError, TieoutError, error_of_kind, suggestion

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
    "Snapshot",  # our own
)
_KINDS = {  # by error number, or by the start of the SQLSTATE
    (1222,): ErrorKind.LOCKED,
    (1105, 9002): ErrorKind.DISK_FULL,
    (229, 230, 262, 916, 18456, "28"): ErrorKind.PERMISSION,
    (102, 156, 207, 208, 4060, "42S"): ErrorKind.SETUP,
    ("HYT",): ErrorKind.TIMEOUT,
    (233, 6005, "08"): ErrorKind.NETWORK,
    # Killed, deadlock, DDL under a snapshot, Azure's failovers.
    (596, 1205, 3961, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920, "40"): ErrorKind.TRANSIENT,
}
# Conversions and overflows, NULL, a constraint, a key too long, duplicates, truncation, a trigger's rollback.
_REJECTED = {220, 232, 235, 241, 242, 244, 245, 248, 293, 295, 8114, 8115, 8169, 515, 547, 1946, 2601, 2627, 2628}
_REJECTED |= {8152, 3609, 6522, 13609, *range(9400, 9466)}  # and text that is no hierarchyid, JSON or XML
_ADVICE = {
    "certificate verify failed": (
        "Trust its issuer on this machine, name it with Encrypt=strict&ServerCertificate=FILE, "
        "or set TrustServerCertificate=yes to skip the check"
    ),
    "Failed to load the driver": "On Debian and Ubuntu, install libltdl7, libkrb5-3 and libgssapi-krb5-2",
}


def log_in(address: Address) -> mssql_python.Connection:
    """The driver encrypts and checks the certificate unless an option says otherwise."""
    if not address.host:
        raise ConfigError(f"{address.label}: name the server, as mssql://user:password@host/database.")
    server = f"tcp:{address.host}" + (f",{address.port}" if address.port else "")
    login = {"Server": server, "Database": address.database, "UID": address.user, "PWD": address.password}
    given: dict[str, Any] = {name: value for name, value in (login | _options(address)).items() if value}
    given.pop("Snapshot", None)
    if "ServerCertificate" in given and given.get("Encrypt", "").lower() != "strict":
        raise ConfigError(f"{address.label}: the driver uses ServerCertificate only with Encrypt=strict. Add that.")
    mssql_python.pooling(enabled=False)  # a pooled connection would keep its isolation level and its locks
    return mssql_python.connect(autocommit=True, timeout=CONNECT_SECONDS, **given)


def wants_snapshots(address: Address) -> bool:
    if (wanted := _options(address).get("Snapshot", "yes").lower()) not in ("yes", "no"):
        raise ConfigError(f"{address.label}: Snapshot is yes or no.")
    return wanted == "yes"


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
    if number == 3952:
        way_round = "Allow snapshot isolation there, or add Snapshot=no to the connection"
        return TieoutError(f"{message.rstrip('. ')}. {way_round}.", ErrorKind.SETUP)
    if (number or 0) >= 50_000:  # THROW or RAISERROR
        return TieoutError(message, ErrorKind.DATA)
    kind = next((kind for codes, kind in _KINDS.items() if {number, state[:2], state[:3]} & {*codes}), ErrorKind.OTHER)
    is_logging_in = state.startswith("08") or not number
    if is_logging_in and (advice := next((advice for sign, advice in _ADVICE.items() if sign in message), None)):
        return TieoutError(f"{message.rstrip('. ')}. {advice}.", ErrorKind.SETUP)
    return error_of_kind(kind, message)
