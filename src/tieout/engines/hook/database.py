"""Reaching a database through its Airflow hook or its SQLAlchemy dialect."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from functools import cached_property
from typing import Any

import sqlalchemy
from sqlalchemy.engine import URL, Engine, Inspector
from sqlalchemy.pool import NullPool

from tieout.config.address import Address
from tieout.errors import ConfigError, TieoutError, TransientError, kind_of

_EXACT_EXTRAS = {"oracle": {"fetch_decimals": True}}  # or else its driver turns NUMBER into a float
# Standard output is the whole process's, and an unknown driver may not be safe in two threads.
_ONE_CALL_AT_A_TIME = threading.RLock()


class Database:
    def __init__(self, address: Address) -> None:
        self.address = address

    @contextmanager
    def cursor(self, sql: str) -> Iterator[Any]:
        """On a connection of its own, which commits nothing."""
        with self.calling():
            connect = self._engine.raw_connection if self.address.dialect else self._hook.get_conn
        with self.calling(TransientError):
            connection = connect()
        try:
            with self.calling(), closing(connection.cursor()) as cursor:
                cursor.execute(sql)
                yield cursor
        finally:
            for ending in ("rollback", "close"):
                with suppress(Exception):  # Hive has no transactions, and says so
                    getattr(connection, ending)()

    @contextmanager
    def inspector(self) -> Iterator[Inspector]:
        with self.calling():
            engine = self._engine
        with self.calling(TransientError):
            connection = engine.connect()
        with self.calling(), connection:
            yield sqlalchemy.inspect(connection)

    def accepts(self, relation: str, condition: str) -> bool:
        try:
            with self.cursor(f"SELECT * FROM {relation} WHERE {condition} AND 1 = 0"):
                return True
        except TransientError:
            raise
        except TieoutError:
            return False

    def close(self) -> None:
        if "_engine" in self.__dict__:
            with suppress(Exception):
                self._engine.dispose()

    @cached_property
    def _engine(self) -> Engine:
        to = self.address
        if not to.dialect:
            engine: Engine = self._hook.get_sqlalchemy_engine()
            return engine
        login = (to.user or None, to.password or None)
        url = URL.create(to.dialect, *login, to.host or None, to.port, to.database or None, to.options)
        try:
            return sqlalchemy.create_engine(url, poolclass=NullPool)
        except ImportError as error:
            raise ConfigError(f"{to.label}: its driver, {error.name}, is missing. Install it with pip.") from None

    @cached_property
    def _hook(self) -> Any:
        from airflow.providers.common.sql.hooks.sql import DbApiHook
        from airflow.sdk import Connection

        to = self.address
        connection = Connection(
            conn_id=to.label,
            conn_type=to.scheme.replace("-", "_"),
            host=to.host or None,
            port=to.port,
            schema=to.database or None,
            login=to.user or None,
            password=to.password or None,
            extra=json.dumps({**_EXACT_EXTRAS.get(to.scheme, {}), **to.options}),
        )
        try:
            hook: Any = connection.get_hook()  # type: ignore[no-untyped-call]
        except Exception as error:
            advice = f"Install the Airflow provider for '{to.scheme}'."
            raise ConfigError(f"{to.label}: {to.scrub(str(error)).rstrip('.')}. {advice}") from None
        if not isinstance(hook, DbApiHook):
            raise ConfigError(f"{to.label}: {type(hook).__name__} is not a DbApiHook, so it has no tables to read.")
        # Outside a task, a hook cannot see the connections in Airflow's database by itself.
        others = hook.get_connection
        hook.__dict__["get_connection"] = lambda conn_id: connection if conn_id == to.label else others(conn_id)
        return hook

    @contextmanager
    def calling(self, fault: type[TieoutError] = TieoutError) -> Iterator[None]:
        """Airflow and its hooks log to standard output, which belongs to `--json`. Drivers share no error class."""
        try:
            with _ONE_CALL_AT_A_TIME, redirect_stdout(sys.stderr):
                yield
        except TieoutError:
            raise
        except Exception as error:
            label, said = self.address.label, f"{self.address.label}: {type(error).__name__}"
            message = f"{said}: {self.address.scrub(str(error))}"
            if isinstance(error, ConnectionError | TimeoutError):
                raise TransientError(message, kind_of(error), place=label) from None
            summary = f"{said}, whose text is left out as it may quote a row." if fault is TieoutError else ""
            raise fault(message, place=label, summary=summary) from None
