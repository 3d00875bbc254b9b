"""A connection to a MaxCompute project."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import odps
from odps import errors

from tieout.config.address import Address
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError

PREFIX = "tieout_"  # a table's name starts with a letter
# The first four are the extras of Airflow's own MaxCompute connection.
_OPTIONS = {"access_key_id", "access_key_secret", "project", "endpoint", "tunnel_endpoint", "schema"}
_HINTS = {"odps.sql.type.system.odps2": "true", "odps.sql.decimal.odps2": "true"}
_KINDS = {
    (errors.NoPermission, errors.Unauthorized, errors.SignatureNotMatch): ErrorKind.PERMISSION,
    (errors.NoSuchObject, errors.ParseError): ErrorKind.SETUP,
    (OSError,): ErrorKind.NETWORK,
    (OverflowError, ValueError): ErrorKind.DATA,
}
_TRANSIENT = (errors.InternalServerError, errors.RequestQuotaExceeded, OSError)
# pyodps has no class for these: a conflict between the metastore's transactions, and the tunnel's general quota.
_TRANSIENT_CODES = {"ODPS-0121096", "QuotaExceeded"}


def quote(name: str) -> str:
    if not re.fullmatch(r"\w{1,128}", name, re.ASCII):
        raise ConfigError(f"'{name}' is not a name in MaxCompute, which allows 128 letters, digits and '_'. Rename it.")
    return f"`{name.lower()}`"


class MaxComputeProject:
    def __init__(self, address: Address) -> None:
        self.label, self._address = address.label, address
        given = address.known_options(_OPTIONS)
        server = address.host + (f":{address.port}" if address.port else "")
        self._secret = str(given.get("access_key_secret") or address.password)
        needed = {
            "access_id": given.get("access_key_id") or address.user,
            "secret_access_key": self._secret,
            "project": given.get("project") or address.database,
            "endpoint": given.get("endpoint") or (server and f"https://{server}/api"),
        }
        if not all(needed.values()):  # pyodps would fall back on whatever account and region it can find
            raise ConfigError(f"{self.label}: give all of maxcompute://access_id:secret@endpoint_host/project.")
        self.place = f"{needed['endpoint']}/{needed['project']}/{given.get('schema') or ''}"
        self._hints = _HINTS | ({"odps.namespace.schema": "true"} if given.get("schema") else {})
        odps.options.local_timezone = False  # or else times are read on this machine's clock
        odps.options.allow_antique_date = True  # its doubt about dates before 1928 is about local time
        with self.errors():
            others = {name: given.get(name) for name in ("schema", "tunnel_endpoint")}
            self._client = odps.ODPS(**needed, **others, overwrite_global=False)

    def table(self, name: str) -> Any:
        """None if there is no such table."""
        quote(name)
        with self.errors():
            table = self._client.get_table(name.lower())
            try:
                table.reload()
            except errors.NoSuchProject:
                raise
            except errors.NoSuchObject:
                return None
            if table.is_virtual_view or table.primary_key:
                raise ConfigError(f"{self.label}: '{name}' is a view or has a primary key. Use an ordinary table.")
        return table

    def table_names(self, prefix: str | None = None) -> list[str]:
        with self.errors():
            return [table.name for table in self._client.list_tables(prefix=prefix)]

    def execute(self, sql: str) -> None:
        with self.errors():
            self._client.execute_sql(sql, hints=self._hints)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (errors.BaseODPSError, OSError, OverflowError, ValueError) as error:
            kind = next((kind for known, kind in _KINDS.items() if isinstance(error, known)), ErrorKind.OTHER)
            is_transient = isinstance(error, _TRANSIENT) or getattr(error, "code", None) in _TRANSIENT_CODES
            kind = ErrorKind.TRANSIENT if is_transient and kind is ErrorKind.OTHER else kind
            fault = TransientError if is_transient else TieoutError
            said = self._address.scrub(str(error).replace(self._secret, "***"))
            raise fault(f"{self.label}: {said}", kind, place=self.label) from None
