"""The kind of a database driver's error, from its code. The engines and the history store share these tables."""

import re
from typing import Any

from tieout.errors import ErrorKind

# The first prefix that matches counts.
_SQLSTATES = {
    ("22", "23", "P0"): ErrorKind.DATA,
    ("28", "42501", "25006"): ErrorKind.PERMISSION,
    ("42", "3D", "3F"): ErrorKind.SETUP,
    ("55P03",): ErrorKind.LOCKED,
    ("53100",): ErrorKind.DISK_FULL,
    ("53200",): ErrorKind.OUT_OF_MEMORY,
    ("57014",): ErrorKind.TIMEOUT,
    ("08", "53300", "57P"): ErrorKind.NETWORK,
    ("40", "53", "57", "58"): ErrorKind.TRANSIENT,
}
_LIBPQ_LOGIN = {
    "authentication failed|no password supplied|pg_hba.conf|permission|not permitted to log in": ErrorKind.PERMISSION,
    "does not exist": ErrorKind.SETUP,
    "timeout expired": ErrorKind.TIMEOUT,
}
_MYSQL = {
    # NULL, duplicate, range, cut, bad date or text, no default, too long, foreign key, SIGNAL, bad JSON, CHECK.
    (1048, 1138, 1062, 1264, 1265, 1292, 1366, 1367, 1364, 1406, 1416, 1451, 1452): ErrorKind.DATA,
    (1644, 3140, 3819, 4025): ErrorKind.DATA,
    # No login, no grant, a host that is not allowed, a read-only server or transaction.
    (1044, 1045, 1698, 1142, 1143, 1227, 1370, 1130, 1290, 1792): ErrorKind.PERMISSION,
    # Syntax, and a database, table, column or function that is unknown or ambiguous.
    (1064, 1046, 1049, 1051, 1052, 1054, 1109, 1146, 1305): ErrorKind.SETUP,
    (1205,): ErrorKind.LOCKED,
    (1021, 1114): ErrorKind.DISK_FULL,
    # Too many connections, shutdown, a broken read or write, killed, cannot connect, connection lost.
    (1040, 1053, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 4031): ErrorKind.NETWORK,
    (1213, 1317): ErrorKind.TRANSIENT,  # deadlock, statement killed
}
_SQLITE = {
    ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_TOOBIG"): ErrorKind.DATA,
    ("SQLITE_READONLY", "SQLITE_PERM", "SQLITE_AUTH"): ErrorKind.PERMISSION,
    ("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_CORRUPT"): ErrorKind.SETUP,
    ("SQLITE_BUSY", "SQLITE_LOCKED"): ErrorKind.LOCKED,
    ("SQLITE_FULL", "SQLITE_IOERR_WRITE"): ErrorKind.DISK_FULL,
    ("SQLITE_IOERR",): ErrorKind.TRANSIENT,
}
_SQLITE_SETUP = re.compile(r"no such (table|column|function)|ambiguous column|incomplete input|near .*: syntax error")


def postgres_kind(error: Any) -> ErrorKind:
    if not (state := error.diag.sqlstate):  # libpq gives no code at login, nor for a lost connection
        return next((kind for words, kind in _LIBPQ_LOGIN.items() if re.search(words, str(error))), ErrorKind.NETWORK)
    if error.diag.source_function in ("mdextend", "mdzeroextend"):  # a quota has no state of its own
        return ErrorKind.DISK_FULL
    return _by_prefix(_SQLSTATES, state)


def mysql_kind(error: Any) -> ErrorKind:
    if (getattr(error, "sqlstate", None) or "").startswith("45"):  # SIGNAL can choose any error number
        return ErrorKind.DATA
    return next((kind for codes, kind in _MYSQL.items() if error.args and error.args[0] in codes), ErrorKind.OTHER)


def sqlite_kind(error: Any) -> ErrorKind:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_ERROR" and _SQLITE_SETUP.match(str(error)):  # bad SQL and bad values share this code
        return ErrorKind.SETUP
    return _by_prefix(_SQLITE, code)


def _by_prefix(kinds: dict[tuple[str, ...], ErrorKind], code: str) -> ErrorKind:
    return next((kind for prefixes, kind in kinds.items() if code.startswith(prefixes)), ErrorKind.OTHER)
