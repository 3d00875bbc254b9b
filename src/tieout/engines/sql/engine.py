"""A SQL database as an engine."""

from collections.abc import Sequence

from tieout.config.pipeline import Guard
from tieout.engines.protocols import Engine, ForeignKey, Source, Target
from tieout.engines.sql import bounds
from tieout.engines.sql.publishing import linked
from tieout.engines.sql.range_digests import SqlRangeDigests
from tieout.engines.sql.session import Session, Table, TableName
from tieout.engines.sql.source import SqlSource
from tieout.engines.sql.staging_names import PREFIX
from tieout.engines.sql.target import SqlTarget, publish
from tieout.errors import ConfigError, suggestion
from tieout.model.selection import Filter, Selection, Unseen
from tieout.model.staging import Destination, Staging
from tieout.types.column import Column


class SqlEngine(Engine):
    def __init__(self, session: Session, write: bool) -> None:
        self.session = session
        # The snapshot is taken at the first read, after the target's generation has been noted.
        self._before_reading = () if write else session.begin_reading

    def tables(self, schema: str | None = None) -> list[str]:
        names = sorted(self.session.table_names(schema))
        return [str(TableName(schema, name)) for name in names if not name.startswith(PREFIX)]

    def source(self, selection: Selection) -> SqlSource:
        session = self.session
        self._begin()
        conditions = (f"(\n{selection.where}\n)",) if selection.where else ()  # line breaks end a trailing comment
        if selection.query is not None:
            relation = self.relation(selection)
            columns = session.describe_query(f"SELECT * FROM {relation}")
            return SqlSource(
                session, relation, session.inspect(relation, columns), conditions=conditions, repeatable=False
            )
        table = self._table(selection)
        relation = session.readable(table)
        columns = session.inspect(relation, table.columns)
        return SqlSource(
            session, relation, columns, table.key, table.identity, table.estimate, conditions, session.has_snapshot
        )

    def in_snapshot(self) -> Session:
        self._begin()
        return self.session

    def relation(self, selection: Selection) -> str:
        """What follows FROM."""
        if selection.query is None:
            return self.session.readable(self._table(selection))
        return f"(\n{self.session.subquery(selection.query.strip().rstrip(';'))}\n) AS source"

    def columns(self, selection: Selection) -> tuple[Column, ...]:
        return self.session.describe_query(f"SELECT * FROM {self.relation(selection)}")

    def can_filter(self, selection: Selection) -> bool:
        self._begin()
        return self.session.accepts(f"SELECT * FROM {self.relation(selection)} WHERE (\n{selection.where}\n)")

    def unseen(self, selection: Selection, columns: Sequence[str], allowed: Sequence[Guard]) -> list[Unseen]:
        self._begin()
        if selection.query is not None:
            relation = self.relation(selection)
        elif table := self.session.describe(TableName.parse(selection.table or "")):
            relation = self.session.qualified(table.name)
        else:
            return []
        return self.session.unseen(relation, selection.where, columns, allowed)

    def slice_end(self, table: Source, column: Column, start: str | None, rows: int) -> str | None:
        assert isinstance(table, SqlSource)
        return bounds.slice_end(table, column, start, rows)

    def range_digests(self, table: Source, names: Sequence[str], key: Sequence[str]) -> SqlRangeDigests | None:
        return SqlRangeDigests.of(table, names, key)

    def reads_from(self, selection: Selection, target: Target) -> str | None:
        if not (isinstance(target, SqlTarget) and target.identity and target.session.engine == self.session.engine):
            return None
        self._begin()
        behind = self.session.tables_behind(f"SELECT * FROM {self.relation(selection)}")
        return next((str(name) for name in behind if self.session.identity(name) == target.identity), None)

    def foreign_keys(self, selection: Selection) -> list[ForeignKey]:
        self._begin()
        return [] if selection.query else linked.foreign_keys(self.session, self._table(selection))

    def linked_groups(self, tables: Sequence[str]) -> list[list[int]]:
        return linked.groups(self.session, tables)

    def publish(self, stagings: Sequence[Staging]) -> None:
        publish([(self.target(staging.destination), staging) for staging in stagings])

    def reader(self) -> Engine:
        return SqlEngine(self.session.reader(), write=True)

    def key_ranges(self, table: Source, column: Column, count: int) -> list[Filter]:
        assert isinstance(table, SqlSource)
        return bounds.ranges(table, column, count)

    def _table(self, selection: Selection) -> Table:
        session, name = self.session, TableName.parse(selection.table or "")
        if table := session.describe(name):
            return table
        known = (other for other in session.table_names(name.schema, views=True) if not other.startswith(PREFIX))
        raise ConfigError(f"{session.address.label}: there is no table '{name}'.{suggestion(name.name, known)}")

    def target(self, destination: Destination) -> SqlTarget:
        self._begin()
        return SqlTarget(self.session, destination)

    def _begin(self) -> None:
        self.session.execute(*self._before_reading)
        self._before_reading = ()

    def close(self) -> None:
        self.session.watch.once_idle(self.session.close)
