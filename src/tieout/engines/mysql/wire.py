"""The driver, asyncmy, behind plain calls. It is the fastest one that installs with no compiler."""

import asyncio
import ssl
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from asyncmy.connection import Connection
from asyncmy.constants import CLIENT
from asyncmy.cursors import SSCursor

from tieout.config.address import Address, is_true
from tieout.engines.batches import BATCH_BYTES
from tieout.engines.sql.session import CONNECT_SECONDS
from tieout.engines.sql.timeouts import SocketHandle
from tieout.errors import ConfigError, suggestion

Result = TypeVar("Result")
_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_GOODBYE_SECONDS = 0.2
_OPTIONS = {"ssl_mode", "ssl", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "charset"}
# mysql-connector's switches, which Airflow's hook passes on, and the mode that each means. The strictest is first.
_SWITCHES = {"ssl_verify_identity": "verify_identity", "ssl_verify_cert": "verify_ca", "ssl_disabled": "disabled"}


class _DriverConnection(Connection):
    """The driver starts TLS without looking whether the server offers it."""

    needs_tls = False
    server_capabilities: int
    _client_flag: int
    _transport: asyncio.Transport
    _ssl_context: ssl.SSLContext | None

    async def _get_server_information(self) -> None:
        await super()._get_server_information()  # type: ignore[misc]
        if not self.server_capabilities & CLIENT.SSL:
            if self.needs_tls:
                raise ssl.SSLError(None, "the server does not offer TLS, which ssl_mode asks for")
            self._ssl_context, self._client_flag = None, self._client_flag & ~CLIENT.SSL

    async def _fill_buffer(self, need: int) -> None:
        """Read only while a row is wanted. Left alone, the driver buffers all that the server can send."""
        transport = self._transport
        transport.resume_reading()
        await super()._fill_buffer(need)  # type: ignore[misc]
        transport.pause_reading()


class _DriverCursor(SSCursor):
    async def _show_warnings(self, conn: Any) -> None:
        """The driver would log the server's warnings, as raw bytes and with any values that they quote."""


class Wire:
    """Cells come back as the bytes that the server sent."""

    def __init__(self, address: Address) -> None:
        self.options = address.known_options(_OPTIONS | {*_SWITCHES}, of_the_hook="ssl_.*")
        if isinstance(nested := self.options.get("ssl"), str) and nested.startswith("{"):
            self.options["ssl"] = address.section("ssl")
        self._loop = asyncio.new_event_loop()
        try:
            self.connection = self.wait(self._connect(address))
        except Exception:
            self._loop.close()
            raise
        self.socket = SocketHandle(self.connection._transport.get_extra_info("socket").fileno())

    async def _connect(self, address: Address) -> _DriverConnection:
        connection = _DriverConnection(  # type: ignore[no-untyped-call]
            host=address.host or "localhost",
            port=address.port or 3306,
            user=address.user or None,
            password=address.password.encode(),
            database=address.database or None,
            unix_socket=self.options.get("unix_socket"),
            ssl=_tls(address, self.options),
            charset="utf8mb4",
            use_unicode=False,
            conv={},
            autocommit=True,
            allow_public_key_retrieval=True,
            enable_cleartext_plugin=address.iam is not None,  # RDS asks for the token that way
        )
        connection.needs_tls = _mode(self.options) not in ("disabled", "preferred")
        connection._client_flag &= ~CLIENT.MULTI_STATEMENTS  # or a reader could commit, and go on to write
        await asyncio.wait_for(connection.connect(), CONNECT_SECONDS)  # the driver's own limit ends before the greeting
        return connection

    def pymysql_options(self) -> dict[str, str]:
        """The same route, for SQLAlchemy."""
        files = {f"ssl_{name}": path for name, path in _files(self.options).items()}
        tls = files | {"ssl_check_hostname": str(_mode(self.options) == "verify_identity")}
        route = {"unix_socket": self.options.get("unix_socket"), **(tls if self.connection._ssl_context else {})}
        return {name: value for name, value in route.items() if value}

    def wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return self._loop.run_until_complete(work)
        with ThreadPoolExecutor(1) as elsewhere:  # a notebook's thread already runs a loop
            return elsewhere.submit(self._loop.run_until_complete, work).result()

    def query(self, sql: str | bytes) -> Any:
        cursor = self.connection.cursor(_DriverCursor)
        self.wait(cursor.execute(sql))
        return cursor

    def fetch(self, cursor: Any, count: int) -> list[Any]:
        """Fewer than `count` rows, if they are large."""
        return self.wait(_some_rows(cursor, count))

    def close(self) -> None:
        with suppress(Exception):  # without a goodbye, the server logs an aborted connection
            if not asyncio.all_tasks(self._loop):
                self.connection._transport.resume_reading()
                self.wait(asyncio.wait_for(self.connection.ensure_closed(), _GOODBYE_SECONDS))
        with suppress(Exception):
            self.connection.close()
            self.socket.cut()
            for task in asyncio.all_tasks(self._loop):  # a signal leaves its call unfinished
                task.cancel()
            self.wait(asyncio.sleep(0))
        self.socket.close()
        self._loop.close()


def _files(options: dict[str, Any]) -> dict[str, str | None]:
    """Airflow's connections give them under `ssl`."""
    nested = options["ssl"] if isinstance(options.get("ssl"), dict) else {}
    return {name: options.get(f"ssl_{name}") or nested.get(name) for name in ("ca", "cert", "key")}


async def _some_rows(cursor: Any, count: int) -> list[Any]:
    """The driver parses what has arrived, and a large row arrives alone. So one row is weighed for each such lot."""
    rows: list[Any] = []
    room = BATCH_BYTES
    while len(rows) < count and room > 0 and (first := await cursor.fetchone()) is not None:
        lot = [first, *cursor._result._take_pending_rows(count - len(rows) - 1)]
        rows += lot
        room -= sum(map(len, filter(None, first))) * len(lot)
    return rows


def _mode(options: dict[str, Any]) -> str:
    """The modes and defaults of MySQL's own client."""
    plain = "disabled" if options.get("unix_socket") else "preferred"
    default = "verify_ca" if _files(options)["ca"] else "required" if options.get("ssl") else plain
    default = next((mode for switch, mode in _SWITCHES.items() if is_true(options.get(switch))), default)
    return str(options.get("ssl_mode", default)).lower()


def _tls(address: Address, options: dict[str, Any]) -> ssl.SSLContext | None:
    mode, files = _mode(options), _files(options)
    if mode not in _MODES:
        raise ConfigError(f"{address.label}: unknown ssl_mode '{mode}'.{suggestion(mode, _MODES)}")
    if mode == "disabled":
        return None
    verifies = mode.startswith("verify")
    context = ssl.create_default_context(cafile=files["ca"]) if verifies else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    if files["cert"]:
        context.load_cert_chain(files["cert"], files["key"])
    return context
