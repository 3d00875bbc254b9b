"""Running SQL on any rows: where they are if that is a database, and otherwise on a private, temporary copy."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from tieout.config.address import Address
from tieout.config.machine import spill_folder
from tieout.engines import connect
from tieout.engines.batches import converted
from tieout.engines.new_columns import new_columns
from tieout.engines.protocols import Source
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, UnstorableError
from tieout.model.selection import Selection, SqlTable
from tieout.model.staging import Destination, Staging, TargetState
from tieout.types.column import Pair

if TYPE_CHECKING:
    from tieout.engines.duckdb.session import DuckDbSession


@dataclass(frozen=True)
class Scratch:
    """A DuckDB database in which a view shows a copy of some rows."""

    rows: SqlSource

    def as_arrow(self) -> pa.Table:
        return cast("DuckDbSession", self.rows.session).as_arrow(self.rows.sql)

    def result_of(self, query: str | pa.Table) -> Source:
        """A query's result, or an Arrow table, stored so that it reads the same each time."""
        session = cast("DuckDbSession", self.rows.session)
        if not isinstance(query, str):
            session.register("frame", query)
        session.execute(f"CREATE TABLE output AS\n{query if isinstance(query, str) else 'FROM frame'}")
        return SqlEngine(session, write=True).source(Selection("output"))


@contextmanager
def scratch(rows: Source, view: str, label: str) -> Iterator[Scratch]:
    """Its errors start with `label`."""
    with _copied(rows, "duckdb", label) as copy:
        copy.session.execute(f"CREATE VIEW {view} AS {copy.sql}")
        yield Scratch(copy)


def scratch_url(folder: Path) -> str:
    return f"duckdb:///{folder / 'scratch.duckdb'}"


@contextmanager
def scratch_engine(address: Address) -> Iterator[SqlEngine]:
    with closing(connect(address, write=True)) as engine:
        yield cast(SqlEngine, engine)


def table_expression(rows: Source) -> str | None:
    """What can follow FROM in another tool's SQL, if the rows are in a database."""
    return rows.as_table if isinstance(rows, SqlSource) else None


def is_shallow(rows: SqlSource) -> bool:
    """Whether the database's parser takes few levels of subqueries."""
    return (rows.session.sqlalchemy_url() or "").startswith("sqlite")


def orphans_query(parent: Source, referenced: str, child: str, column: str) -> str | None:
    """SQL for the values of a child's column that the parent lacks, if SQLAlchemy can reach the parent."""
    if not isinstance(parent, SqlSource) or not parent.session.sqlalchemy_url():
        return None
    own, other = map(parent.session.quote, (column, referenced))
    return (
        f"SELECT * FROM (SELECT {own} FROM {child}) child WHERE child.{own} IS NOT NULL "
        f"AND NOT EXISTS (SELECT 1 FROM {parent.as_table} parent WHERE parent.{other} = child.{own})"
    )


@contextmanager
def for_sql(rows: Source) -> Iterator[SqlSource]:
    if isinstance(rows, SqlSource):
        yield rows
    else:
        with _copied(rows, "duckdb") as copy:
            yield copy


@contextmanager
def for_sqlalchemy(rows: Source) -> Iterator[SqlTable]:
    if isinstance(rows, SqlSource) and (url := rows.session.sqlalchemy_url()):
        yield SqlTable(url, rows.sql, rows.columns, is_shallow(rows), rows.session.sqlalchemy_setup(), rows.exact_sql)
    else:
        with _copied(rows, "sqlite") as copy:
            yield SqlTable(copy.session.sqlalchemy_url() or "", copy.sql, rows.columns, is_shallow=True)


@contextmanager
def _copied(rows: Source, engine: str, label: str = "scratch database") -> Iterator[SqlSource]:
    with (
        tempfile.TemporaryDirectory(dir=spill_folder()) as folder,
        scratch_engine(Address(engine, label, str(Path(folder) / "scratch.db"))) as database,
    ):
        target = database.target(destination := Destination(label, "rows"))
        columns = new_columns(rows, rows.columns, target, (), {})
        staging = Staging(destination, "replace", TargetState(), creates=True, columns=columns)
        pairs = list(map(Pair, rows.columns, columns))
        try:
            staged = target.load(staging, converted(pairs, rows.read([pair.name for pair in pairs])))
        except UnstorableError as error:
            raise ConfigError(f"{engine} cannot hold a value of {error.column}, so SQL cannot run on it.") from None
        yield target.staged(replace(staging, tables=(staged,)))
