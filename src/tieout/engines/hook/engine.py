"""Any other database, as a source or as the target of a comparison."""

import re

from tieout.config.address import Address
from tieout.engines.hook.database import Database
from tieout.engines.hook.reflection import reflect
from tieout.engines.hook.rows import source_of
from tieout.engines.hook.source import ReflectedSource
from tieout.engines.protocols import Engine, Source, Target
from tieout.errors import ConfigError
from tieout.model.selection import Selection
from tieout.model.staging import Destination
from tieout.types.column import Column

# Quoting differs by database, and in some it changes which table is meant. These names need none.
_PLAIN_NAME = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*){0,2}")


class HookEngine(Engine):
    def __init__(self, address: Address) -> None:
        self._address, self._database = address, Database(address)

    def tables(self, schema: str | None = None) -> list[str]:
        with self._database.inspector() as inspector:
            names = sorted(inspector.get_table_names(schema))
        return [f"{schema}.{name}" if schema else name for name in names]

    def source(self, selection: Selection) -> Source:
        where = f"(\n{selection.where}\n)" if selection.where else ""  # line breaks end a trailing comment
        if selection.table and (table := reflect(self._database, selection.table)):
            return ReflectedSource(self._database, table, (where,) if where else ())
        sql = f"SELECT * FROM {self._relation(selection)}{f' WHERE {where}' * bool(where)}"
        sql = selection.query.strip().rstrip(";") if selection.query is not None and not where else sql
        with self._database.cursor(sql) as cursor:
            return source_of(cursor, sql, self._address.label)

    def columns(self, selection: Selection) -> tuple[Column, ...] | None:
        return table.columns if selection.table and (table := reflect(self._database, selection.table)) else None

    def can_filter(self, selection: Selection) -> bool:
        table = reflect(self._database, selection.table) if selection.table else None
        return self._database.accepts(
            table.relation if table else self._relation(selection), f"(\n{selection.where}\n)"
        )

    def target(self, destination: Destination) -> Target:
        to = self._address
        raise ConfigError(
            f"{to.label}: Tieout cannot write to '{to.scheme}'. It can be a source, or be compared with one."
        )

    def close(self) -> None:
        self._database.close()

    def _relation(self, selection: Selection) -> str:
        if selection.query is not None:
            return f"(\n{selection.query.strip().rstrip(';')}\n) chosen"
        if not _PLAIN_NAME.fullmatch(selection.table or ""):
            raise ConfigError(f"{self._address.label}: '{selection.table}' needs quoting. Select it in a 'query'.")
        return str(selection.table)
