"""Finding a connection's hook, and running one query through it."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from typing import Any

from tieout.config.address import Address
from tieout.engines.hook.rows import source_of
from tieout.engines.protocols import Engine, Source, Target
from tieout.errors import ConfigError, TieoutError, TransientError, kind_of
from tieout.model.selection import Selection
from tieout.model.staging import Destination

# Quoting differs by database, and in some it changes which table is meant. These names need none.
_PLAIN_NAME = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*){0,2}")
_EXACT_EXTRAS = {"oracle": {"fetch_decimals": True}}  # or else its driver turns NUMBER into a float


class HookEngine(Engine):
    def __init__(self, address: Address) -> None:
        self._address = address

    def tables(self, schema: str | None = None) -> list[str]:
        with self._calling():
            names = sorted(self._hook().inspector.get_table_names(schema))
        return [f"{schema}.{name}" if schema else name for name in names]

    def source(self, selection: Selection) -> Source:
        sql = self._query(selection)
        with self._calling():
            hook = self._hook()
        with self._calling(TransientError):
            connection = hook.get_conn()
        try:
            with self._calling(), closing(connection.cursor()) as cursor:
                cursor.execute(sql)
                return source_of(cursor, sql, self._address.label)
        finally:
            for ending in ("rollback", "close"):
                with suppress(Exception):  # Hive has no transactions, and says so
                    getattr(connection, ending)()

    def target(self, destination: Destination) -> Target:
        to = self._address
        raise ConfigError(f"{to.label}: a connection of type '{to.scheme}' can be a source, but not a target.")

    def close(self) -> None:
        """Each source has closed its own connection."""

    def _query(self, selection: Selection) -> str:
        where = f" WHERE (\n{selection.where}\n)" if selection.where else ""  # line breaks end a trailing comment
        if selection.query is not None:
            query = selection.query.strip().rstrip(";")
            return f"SELECT * FROM (\n{query}\n) chosen{where}" if where else query
        if not _PLAIN_NAME.fullmatch(selection.table or ""):
            raise ConfigError(f"{self._address.label}: '{selection.table}' needs quoting. Select it in a 'query'.")
        return f"SELECT * FROM {selection.table}{where}"

    def _hook(self) -> Any:
        from airflow.providers.common.sql.hooks.sql import DbApiHook
        from airflow.sdk import Connection

        to = self._address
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
    def _calling(self, fault: type[TieoutError] = TieoutError) -> Iterator[None]:
        """Airflow and its hooks log to standard output, which belongs to `--json`. Drivers share no error class."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except TieoutError:
            raise
        except Exception as error:
            label, said = self._address.label, f"{self._address.label}: {type(error).__name__}"
            message = f"{said}: {self._address.scrub(str(error))}"
            if isinstance(error, ConnectionError | TimeoutError):
                raise TransientError(message, kind_of(error), place=label) from None
            summary = f"{said}, whose text is left out as it may quote a row." if fault is TieoutError else ""
            raise fault(message, place=label, summary=summary) from None
