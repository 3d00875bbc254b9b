"""A connection to a SQL database."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from tieout.config.address import Address
from tieout.config.pipeline import Guard
from tieout.engines.sql import staging_names
from tieout.engines.sql.digest_dialect import DigestDialect
from tieout.engines.sql.timeouts import Watchdog
from tieout.engines.sql.timeouts import lock_seconds as lock_seconds
from tieout.errors import ConfigError, ErrorKind, OvertakenError, TieoutError, TransientError
from tieout.model.selection import Figure, Unseen
from tieout.types.column import Column, Kind, Pair

CONNECT_SECONDS = 15
STAGED = "_tieout_staged"  # an alias that no target can have as its name
_QUOTED = r'"(?:[^"]|"")+"'
_NAME = re.compile(rf'(?:({_QUOTED}|[^."]+)\.)?({_QUOTED}|.+)', re.DOTALL)


class TableName(NamedTuple):
    schema: str | None
    name: str

    @classmethod
    def parse(cls, text: str) -> "TableName":
        """`table`, `schema.table`, or with double quotes around a part that holds a dot."""
        if not (match := _NAME.fullmatch(text)):
            raise ConfigError("The table's name is empty.")
        schema, name = (
            part[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, part) else part for part in match.groups("")
        )
        return cls(schema or None, name)

    def __str__(self) -> str:
        return ".".join('"{}"'.format(p.replace('"', '""')) if "." in p or '"' in p else p for p in self if p)


class Answer(NamedTuple):
    names: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, description: Sequence[Any] | None, fetch: Callable[[], Sequence[Any]]) -> "Answer":
        return cls([field[0] for field in description], fetch()) if description else cls([], [])


@dataclass(frozen=True)
class Table:
    name: TableName  # as the catalog spells it, schema included
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    identity: str
    estimate: int | None = None
    unwritable: str | None = None  # why it cannot be a target
    hides_columns: bool = False  # it has others, which this login cannot read


@dataclass(frozen=True)
class Reference:
    """A foreign key of `table` that points at the table in question."""

    table: TableName
    columns: tuple[str, ...]
    referenced: tuple[str, ...]
    on_delete: bool  # deleting a referenced row deletes or changes the rows that point at it
    on_update: bool

    @classmethod
    def from_links(cls, rows: Iterable[Sequence[Any]]) -> list["Reference"]:
        """From sorted rows of schema, table, constraint, delete rule, update rule, column and referenced column."""
        references = []
        for (schema, table, _, *rules), links in groupby(rows, lambda row: tuple(row[:5])):
            columns, referenced = zip(*(row[5:] for row in links), strict=True)
            on_delete, on_update = (rule.startswith(("CASCADE", "SET")) for rule in rules)
            references.append(cls(TableName(schema, table), columns, referenced, on_delete, on_update))
        return references


class RowId(NamedTuple):
    """How to tell a table's rows apart."""

    columns: tuple[Column, ...]
    expressions: tuple[str, ...]  # qualified with the table's name
    is_key: bool = False  # so it never passes to another row
    is_unique: bool = True


class Session(ABC):
    engine: ClassVar[str]
    begin_reading: Sequence[str]
    begin_writing: ClassVar[Sequence[str]] = ("BEGIN",)
    create_staging: ClassVar[str] = "CREATE TABLE"
    table_options: ClassVar[str] = ""
    insert_options: ClassVar[str] = ""
    sizes_decimals: ClassVar[bool] = True
    ddl_commits: ClassVar[bool] = False
    indexes_staging: ClassVar[bool] = False  # for engines that would otherwise join row by row
    commits_batches: ClassVar[bool] = False  # for engines whose writer shuts readers out
    checks_each_row: ClassVar[bool] = False  # foreign keys are tested row by row, not when the statement ends
    digest_dialect: DigestDialect | None = None
    defer_foreign_keys: ClassVar[Sequence[str]] = ()  # until the commit, as far as they allow
    has_snapshot = True  # without one, figures and rows read one after the other may disagree
    open_streams: list[Iterator[pa.RecordBatch]] | None = None  # noted while the session serves several tables

    def __init__(self, address: Address) -> None:
        self.address = address
        self.watch = Watchdog(self.abort)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> TieoutError | None:
        """A driver's error as one of ours with its kind, or None if it is not the driver's."""

    @abstractmethod
    def run(self, sql: str) -> Answer:
        """Run one statement, and give its rows as the driver types them."""

    @abstractmethod
    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        """Run a query whose select list was made by `as_text`."""

    @abstractmethod
    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        """Bulk-load into a table that this transaction has just made."""

    @abstractmethod
    def table_names(self, schema: str | None, views: bool = False) -> list[str]: ...

    @abstractmethod
    def describe(self, name: TableName) -> Table | None: ...

    @abstractmethod
    def locate(self, name: TableName) -> TableName:
        """The full name that a new table would get."""

    @abstractmethod
    def describe_query(self, sql: str) -> tuple[Column, ...]: ...

    @abstractmethod
    def references(self, table: Table) -> list[Reference]: ...

    @abstractmethod
    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]: ...

    @abstractmethod
    def column(self, name: str, declared: str) -> Column: ...

    @abstractmethod
    def as_text(self, column: Column, expression: str) -> str: ...

    def abort(self) -> None:  # noqa: B027
        """Called from another thread, to make the driver's current call fail at once."""

    def tables_behind(self, sql: str) -> list[TableName]:
        """The tables that a query reads, through views too, as far as the engine tells."""
        return []

    def identity(self, name: TableName) -> str | None:
        return table.identity if (table := self.describe(name)) else None

    def reader(self) -> "Session":
        """For an embedded engine: a session that reads the file while this one writes it."""
        return self

    def compared_exactly(self, column: Column, expression: str) -> str:
        """In a form in which letter case, accents and trailing blanks count."""
        return expression

    def sqlalchemy_url(self) -> str | None:
        """None where Great Expectations cannot read the engine."""
        return None

    def sqlalchemy_setup(self) -> tuple[str, ...]:
        """What must run before each statement on that connection."""
        return ()

    def remarks(self) -> list[str]:
        """What `doctor` says of this server. Raises if it is too old."""
        return []

    def subquery(self, query: str) -> str:
        """A user's query, fit to go in brackets after FROM."""
        return query

    def inspect(self, relation: str, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """Correct the columns' kinds from their values, where declared types are not enforced."""
        return columns

    def can_profile(self, figure: Figure, column: Column) -> bool:
        return figure.function != "sum" or column.kind in (Kind.INTEGER, Kind.DECIMAL)

    def aggregate(self, function: str, column: Column | None) -> str:
        return f"{function}({self.quote(column.name) if column else '*'})"

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def qualified(self, table: TableName) -> str:
        return ".".join(self.quote(part) for part in table if part)

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def value(self, column: Column, text: str) -> str:
        """A literal to compare with `ordered(column)`."""
        is_number = column.kind in (Kind.INTEGER, Kind.DECIMAL) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text)
        return text if is_number else self.literal(text)

    def ordered(self, column: Column) -> str:
        return self.quote(column.name)

    def column_definition(self, column: Column) -> str:
        collation = f" COLLATE {column.collation}" if column.collation else ""
        return f"{self.quote(column.name)} {column.declared}{collation}"

    def create(
        self, name: TableName, columns: Sequence[Column], key: Sequence[str] = (), verb: str = "CREATE TABLE"
    ) -> str:
        lines = [self.column_definition(column) for column in columns]
        lines += [f"PRIMARY KEY ({', '.join(map(self.quote, key))})"] if key else self.in_place_of_a_key()
        body = ",\n  ".join(lines)
        return f"{verb} {self.qualified(name)} (\n  {body}\n){self.table_options}"

    def retype(self, table: TableName, column: Column) -> str:
        """A statement that gives a column this type, and changes nothing else of it."""
        typed = self.column_definition(column).removeprefix(self.quote(column.name))
        return f"ALTER TABLE {self.qualified(table)} ALTER COLUMN {self.quote(column.name)} TYPE{typed}"

    def in_place_of_a_key(self) -> list[str]:
        """Definitions for a table with no key, where the server insists on one."""
        return []

    def create_lasting(self, schema: str | None) -> str:
        """The verb that creates a table of Tieout's own which outlasts a run."""
        return "CREATE TABLE"

    def refuse_new_table(self, name: TableName) -> None:  # noqa: B027
        """Raises where a new target would do harm."""

    def share(self, table: TableName) -> None:  # noqa: B027
        """Let the others who may stage in its schema use a table, where rights are given table by table."""

    def insert_from(self, target: str, names: Sequence[str], query: str) -> list[str]:
        return [f"INSERT INTO {target} ({', '.join(names)}){self.insert_options} {query}"]

    def update_from(self, target: str, staged: str, names: Sequence[str], match: str) -> str:
        changes = ", ".join(f"{name} = {STAGED}.{name}" for name in names)
        return f"UPDATE {target} SET {changes} FROM {staged} {STAGED} WHERE {match}"

    def among(self, own: Sequence[str], theirs: Sequence[str], staged: str, where: str = "1 = 1") -> str:
        """True of a row whose expressions `own` equal `theirs` of some row of `staged`."""
        return f"({', '.join(own)}) IN (SELECT {', '.join(theirs)} FROM {staged} {STAGED} WHERE {where})"

    def not_among(self, own: Sequence[str], theirs: Sequence[str], staged: str) -> str:
        same = " AND ".join(f"{mine} = {other}" for mine, other in zip(own, theirs, strict=True))
        return f"NOT EXISTS (SELECT 1 FROM {staged} {STAGED} WHERE {same})"

    def nth(self, query: str, skipped: int) -> str:
        """One row of a query that ends in ORDER BY."""
        return f"{query} LIMIT 1 OFFSET {skipped}"

    def comparable(self, key: Pair, cell: str) -> str:
        """A key in a form where `=` finds every equal value, however the target has spelled it."""
        return cell

    def row_id(self, table: Table) -> RowId:
        """The primary key, or else `keyless_id`."""
        key = tuple(column for name in table.key for column in table.columns if column.name == name)
        if not key or self.inherited(table):
            return self.keyless_id(table)
        return RowId(key, tuple(f"{self.qualified(table.name)}.{self.quote(name)}" for name in table.key), is_key=True)

    @abstractmethod
    def keyless_id(self, table: Table) -> RowId: ...

    def mark(self) -> str | None:
        """This moment, for `written_since`."""
        return None

    def written_since(self, target: str, mark: str) -> str:
        """True of every row that was written after the mark was taken, and perhaps of a few more."""
        return "1 = 1"

    def rewritten_rows(self, own: Sequence[Table]) -> Counter[str]:
        """By table, the rows that this session updated or deleted, if the engine tells. Children count for `own`."""
        return Counter()

    def make_private(self, table: TableName) -> None:  # noqa: B027
        """Take back the rights that others get on a new table by default."""

    def sparing_children(self, delete: str) -> list[str]:
        """Statements for a delete of rows that come back at once, and that a hidden foreign key must not follow."""
        return [delete]

    def accepts(self, query: str) -> bool:
        try:
            self.describe_query(query)
        except TransientError:
            raise
        except TieoutError:
            return False
        return True

    def unseen(
        self, relation: str, where: str | None, columns: Sequence[str], allowed: Sequence[Guard]
    ) -> list[Unseen]:
        """What this login cannot see of a table or a query. `columns`, if any, are the only ones that are read."""
        return []

    def readable(self, table: Table) -> str:
        """What follows FROM, so that `*` stands for the columns that `describe` gave."""
        name, listed = self.qualified(table.name), ", ".join(self.quote(column.name) for column in table.columns)
        return f"(SELECT {listed} FROM {name}) AS {self.quote(table.name.name)}" if table.hides_columns else name

    def inherited(self, table: Table) -> str | None:
        """A condition for the rows that the table shows from its child tables."""
        return None

    def delete_where(self, target: str, condition: str) -> str:
        return f"DELETE FROM {target} WHERE {condition}"

    def seal(self, table: TableName) -> str | None:
        """Text that changes if any row of the table does. It spares publishing a second read."""
        return None

    def rename(self, staged: TableName, target: TableName) -> list[str] | None:
        """Statements that make staging the new target, where that is as good as a copy."""
        return None

    def add_key(self, staged: TableName, target: TableName, key: Sequence[str]) -> str:
        return f"ALTER TABLE {self.qualified(staged)} ADD PRIMARY KEY ({', '.join(map(self.quote, key))})"

    def lock(self, table: TableName) -> None:  # noqa: B027
        """Keep other writers off the table until the transaction ends, where the transaction alone does not."""

    def after_publishing(self, table: Table) -> None:  # noqa: B027
        """The last step inside the publishing transaction."""

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Wraps each call of the driver: limits its time, and turns its errors into ours."""
        label = self.address.label
        try:
            with self.watch.call():
                yield
        except TieoutError:
            raise
        except Exception as error:
            if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):  # a driver has wrapped a signal
                raise error.__cause__ from None
            if self.watch.expired:
                raise TransientError(
                    f"{label}: the server did not answer in time ({self.watch.seconds:,} s). It has hung, "
                    "or is cut off. If one statement needs longer, raise TIEOUT_ANSWER_TIMEOUT.",
                    ErrorKind.TIMEOUT,
                    place=label,
                ) from None
            if not (explained := self.explain(error)):
                raise
            message = self.address.scrub(str(explained))
            if explained.kind is ErrorKind.SETUP and staging_names.is_missed_in(message):
                raise OvertakenError(staging_names.GONE) from None
            if explained.kind is ErrorKind.LOCKED:
                limit = f"TIEOUT_LOCK_TIMEOUT, {lock_seconds()} s"
                message = f"{message.rstrip('.')}. Another session held a lock for longer than {limit}."
            raise type(explained)(f"{label}: {message}", explained.kind, place=label) from None

    def has_rows(self, table: TableName) -> bool:
        asked = f"SELECT CASE WHEN EXISTS (SELECT 1 FROM {self.qualified(table)}) THEN 1 ELSE 0 END"
        return bool(int(self.execute(asked)[0][0]))

    def count(self, rows: str) -> int:
        """`rows` is what follows FROM."""
        return int(self.execute(f"SELECT {self.aggregate('count', None)} FROM {rows}")[0][0])

    def execute(self, *statements: str) -> Sequence[Sequence[Any]]:
        rows: Sequence[Sequence[Any]] = []
        with self.errors():
            for sql in statements:
                rows = self.run(sql).rows
        return rows

    @contextmanager
    def transaction(self, commit: bool = True) -> Iterator[None]:
        self.execute(*self.begin_writing)
        try:
            yield
            self.execute("COMMIT" if commit else "ROLLBACK")
        except Exception:
            with suppress(TieoutError):  # a lost connection has rolled back already
                self.execute("ROLLBACK")
            raise
