"""What a migration needs of an engine, beside its rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from tieout.engines.schema.ddl_text import DdlText, plain_columns
from tieout.engines.schema.expressions import Expression, read_condition, read_constant
from tieout.engines.schema.objects import ObjectKind, SchemaObject, TableSchema, Uncarried
from tieout.engines.sql.session import Session, Table, TableName
from tieout.errors import ConfigError
from tieout.types.column import MOMENTS, Column, Kind, require

OWN_INDEX = "no other engine has such an index"


class Catalog(ABC):
    dialect: ClassVar[str]  # sqlglot's name for it
    # By "now", "utc now", "today" and "utc today": how the engine prints it, in lower case and without blanks.
    clocks: ClassVar[Mapping[str, str]]
    length_function: ClassVar[str] = "char_length"
    name_bytes: ClassVar[int] = 63
    names_indexes_by_table: ClassVar[bool] = False
    rewrites_rows: ClassVar[bool] = False  # its DDL can copy a table, so the rows are verified again

    def __init__(self, session: Session) -> None:
        self.session = session
        self.version = self.read_version()

    @abstractmethod
    def read_version(self) -> str:
        """The product's name, a blank, and its version."""

    @abstractmethod
    def read(self, table: Table) -> TableSchema:
        """All but the primary key and NOT NULL, which `table` tells."""

    @abstractmethod
    def beside_tables(self, schema: str | None) -> list[Uncarried]:
        """Views, routines and the like."""

    @abstractmethod
    def names_in_use(self, schema: str | None) -> set[str]:
        """Those that a new constraint or index cannot have."""

    @abstractmethod
    def statements(self, schema: TableSchema, objects: Sequence[SchemaObject]) -> list[str]:
        """The DDL that adds these objects to a table."""

    @abstractmethod
    def clock(self, name: str, column: Column) -> str: ...

    def obstacle(self, table: Table, wanted: SchemaObject, others: Sequence[SchemaObject]) -> str | None:
        """Why this engine cannot have the object, beside the table's other wanted ones."""
        return None

    def key_type(self, column: Column, width: int, parent: Column | None) -> str | None:
        """Another type that the column needs, in a unique or foreign key of `width` columns."""
        return None

    def numbered_type(self, column: Column) -> str | None:
        """Another type that the column needs, to number itself."""
        return None

    def phase(self, wanted: SchemaObject) -> int:
        """Every table gets its objects of one phase before any gets those of the next."""
        return int(wanted.kind is ObjectKind.FOREIGN_KEY)

    def fault(self, table: Table, found: SchemaObject) -> str | None:
        """How the rows break an object that the engine accepted without looking at them."""
        return None

    def apply(self, statements: Sequence[str]) -> None:
        with self.session.transaction():
            self.session.execute(*statements)

    def schemas(self) -> list[str]:
        """Those of this database that hold tables."""
        return []

    def table(self, name: str) -> Table:
        if table := self.session.describe(TableName.parse(name)):
            return table
        raise ConfigError(f"{self.session.address.label}: the table '{name}' is gone.")

    def schema_of(self, table: Table) -> TableSchema:
        schema = self.read(table)
        key = [SchemaObject(ObjectKind.PRIMARY_KEY, table.key)] if table.key else []
        computed = [column.name for column in table.columns if column.generated]
        required = [
            SchemaObject(ObjectKind.NOT_NULL, (column.name,), is_implied=column.name in table.key)
            for column in table.columns
            if not column.nullable and not column.generated
        ]
        formulas = (
            Uncarried("generated column", name, "its values are copied, and not its formula") for name in computed
        )
        return replace(schema, objects=(*key, *required, *schema.objects), uncarried=(*schema.uncarried, *formulas))

    def default(self, column: Column, sql: str) -> Iterator[SchemaObject]:
        if re.fullmatch(r"(?i)\(?null\)?(::[\w ]+)?", sql):
            return
        meaning = self._clock_in(sql, column) or read_constant(sql, self.dialect, column)
        yield SchemaObject(ObjectKind.DEFAULT, (column.name,), text=sql, meaning=meaning)

    def check(self, table: Table, name: str, sql: str) -> SchemaObject:
        return SchemaObject(ObjectKind.CHECK, (), name, sql, read_condition(sql, self.dialect, table.columns))

    def index(self, table: Table, name: str, is_unique: bool, definition: DdlText) -> SchemaObject:
        """`definition` is what follows the table's name."""
        kind, where = ObjectKind.UNIQUE if is_unique else ObjectKind.INDEX, definition.first(r"(?s)\sWHERE\s(.*)")
        columns, descending = plain_columns(definition.items(), table.columns)
        meaning = read_condition(where, self.dialect, table.columns) if where else None
        if columns and definition.has(r"^(USING btree )?\(_*\)($|\s*WHERE\s)") and (meaning or not where):
            return SchemaObject(kind, columns, name, meaning=meaning, descending=descending)
        return SchemaObject(kind, name=name, text=definition.sql, limit=OWN_INDEX)

    def next_value(self, table: Table, column: str, counter: int) -> SchemaObject:
        """A counter can be behind rows that were written with their own numbers."""
        session = self.session
        ((highest,),) = session.execute(f"SELECT max({session.quote(column)}) FROM {session.qualified(table.name)}")
        past = max(counter, int(highest or 0) + 1)
        return SchemaObject(ObjectKind.AUTO_INCREMENT, (column,), counter=counter, next_value=past)

    def spelled(self, expression: Expression, columns: Sequence[Column], beside: Column | None = None) -> str:
        """`beside` is the column that holds the value, or that it is compared with."""
        operator, operands, text = expression
        if operator == "column":
            return self.session.quote(text)
        if operator == "clock" and beside:
            return self.clock(text, beside)
        if not operands:
            return self.constant(expression, beside)
        named = next((require(columns, one.text, "check") for one in operands if one.operator == "column"), None)
        first, *rest = (
            f"({self.spelled(one, columns)})" if one.operands else self.spelled(one, columns, named) for one in operands
        )
        if operator == "length":
            return f"{self.length_function}({first})"
        if operator.endswith("IN"):
            return f"{first} {operator} ({', '.join(rest)})"
        return f" {operator} ".join([first, *rest]) if rest else f"{first} {operator}"

    def constant(self, constant: Expression, beside: Column | None) -> str:
        return constant.text if constant.operator == "number" else self.session.literal(constant.text)

    def listed(self, names: Sequence[str], descending: frozenset[str] = frozenset()) -> str:
        return f"({', '.join(self.session.quote(name) + ' DESC' * (name in descending) for name in names)})"

    def constraint(self, wanted: SchemaObject) -> str:
        """A primary key, a check or a foreign key, as standard SQL writes it."""
        if wanted.kind is ObjectKind.PRIMARY_KEY:
            return f"PRIMARY KEY {self.listed(wanted.columns)}"
        named = f"CONSTRAINT {self.session.quote(wanted.name)}"
        if not (link := wanted.link):
            return f"{named} CHECK ({wanted.text})"
        actions = (("DELETE", link.on_delete), ("UPDATE", link.on_update))
        return (
            f"{named} FOREIGN KEY {self.listed(wanted.columns)} "
            f"REFERENCES {self.session.qualified(link.parent)} {self.listed(link.columns)}"
            + "".join(f" ON {event} {action}" for event, action in actions if action != "NO ACTION")
        )

    def create_index(self, table: Table, wanted: SchemaObject) -> str:
        where = f" WHERE {self.spelled(wanted.meaning, table.columns)}" if wanted.meaning else ""
        definition = self.listed(wanted.columns, wanted.descending) + where if wanted.columns else wanted.text
        verb = "CREATE UNIQUE INDEX" if wanted.kind is ObjectKind.UNIQUE else "CREATE INDEX"
        return f"{verb} {self.session.quote(wanted.name)} ON {self.session.qualified(table.name)} {definition}"

    def new_table(self, name: TableName, columns: Sequence[Column], key: Sequence[str]) -> TableSchema:
        """A table as a copy would create it."""
        keys = (SchemaObject(ObjectKind.PRIMARY_KEY, tuple(key)),) if key else ()
        table = Table(name, tuple(columns), tuple(key), "")
        return TableSchema(table, keys, definition=self.session.create(name, columns, key))

    def _clock_in(self, sql: str, column: Column) -> Expression | None:
        squeezed = re.sub(r"\s", "", sql.lower())
        for name, pattern in self.clocks.items():
            if re.fullmatch(rf"\(*(?:{pattern})\)*", squeezed) and (column.kind in MOMENTS or column.loose):
                name = name.replace("now", "today") if column.kind is Kind.DATE else name
                return Expression("clock", text="utc now" if (name, column.kind) == ("now", Kind.INSTANT) else name)
        return None
