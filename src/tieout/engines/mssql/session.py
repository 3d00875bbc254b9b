"""A connection to SQL Server."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from tieout.config.address import Address
from tieout.config.pipeline import Guard
from tieout.engines.batches import fetched
from tieout.engines.mssql import catalog, driver, rows, types
from tieout.engines.mssql.names import resolved
from tieout.engines.sql.session import STAGED, Answer, Reference, RowId, Session, Table, TableName, lock_seconds
from tieout.errors import ConfigError, TieoutError
from tieout.model.selection import Figure, Unseen
from tieout.types.column import Column, Kind

_SUMMED_DIGITS = 28  # a total has 38 at most
_NOT_COUNTED = ("text", "ntext", "image", "geometry", "geography")  # COUNT refuses these


class SqlServerSession(Session):
    engine = types.ENGINE
    begin_writing = ("BEGIN TRANSACTION",)

    def __init__(self, address: Address, write: bool) -> None:
        super().__init__(address)
        self._write = write
        self._identities: dict[str, str] = {}  # the column that numbers itself, by table; both quoted
        with self.errors():
            self._connection = driver.log_in(address)
        ((self._schema, self._database, snapshots),) = self.execute(
            "SET NOCOUNT ON; SET XACT_ABORT ON; SET ANSI_WARNINGS ON; SET ANSI_NULL_DFLT_ON ON; "
            f"SET NUMERIC_ROUNDABORT OFF; SET LOCK_TIMEOUT {lock_seconds() * 1000}",
            catalog.SESSION,
        )
        self.has_snapshot = snapshots == 1 and driver.wants_snapshots(address)
        self.begin_reading = (*["SET TRANSACTION ISOLATION LEVEL SNAPSHOT"] * self.has_snapshot, "BEGIN TRANSACTION")

    def close(self) -> None:
        with suppress(TieoutError):  # a lost connection has rolled back already
            self.execute("IF @@TRANCOUNT > 0 ROLLBACK")
        with suppress(TieoutError), self.errors():
            self._connection.close()

    def explain(self, error: Exception) -> TieoutError | None:
        return driver.explain(error)

    def run(self, sql: str) -> Answer:
        with closing(self._connection.cursor()) as cursor:
            answer = Answer.of(cursor.execute(sql).description, lambda: list(map(tuple, cursor.fetchall())))
            while cursor.nextset():  # a trigger's error can come after a result
                if cursor.description and not self._write:  # a check's second query would go unjudged
                    raise ConfigError(f"{self.address.label}: give one statement, not several.")
        return answer

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        with closing(self._connection.cursor()) as cursor:
            yield from fetched(cursor.execute(sql).arrow_batch, partial(rows.to_batch, columns))

    def insert(self, table: TableName, columns: Sequence[Column], batch: pa.RecordBatch) -> None:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(*rows.insert(self.qualified(table), columns, batch))

    def table_names(self, schema: str | None, views: bool = False) -> list[str]:
        listed = self.execute(catalog.NAMES.format(self.literal(self.locate(TableName(schema, "t")).schema or "")))
        return [name for name, kind in listed if views or kind.strip() == "U"]

    def describe(self, name: TableName) -> Table | None:
        parts = [self.literal(part or "") for part in self.locate(name)]
        if not (found := self.execute(catalog.TABLE.format(*parts))):
            for (base,) in self.execute(catalog.SYNONYM.format(*parts)):  # which cannot be another synonym
                base_parts = (self.literal(part or "") for part in self.locate(TableName(None, base)))
                found = self.execute(catalog.TABLE.format(*base_parts))
        for number, schema, table, kind, identity, estimate in found:
            name = TableName(schema, table)
            facts = {column: rest for column, *rest in self.execute(catalog.COLUMNS.format(number))}
            columns = []
            for column in self.describe_query(f"SELECT * FROM {self.qualified(name)}"):
                nullable, counts, default, *computed = map(bool, facts[column.name])
                generated = column.generated or any(computed)
                columns.append(replace(column, nullable=nullable, automatic=counts or default, generated=generated))
                if counts:
                    self._identities[self.qualified(name)] = self.quote(column.name)
            key = tuple(column for (column,) in self.execute(catalog.KEY.format(number)))
            unwritable = None if kind.strip() == "U" else "it is a view"
            return Table(name, tuple(columns), key, identity, estimate or None, unwritable)
        return None

    def locate(self, name: TableName) -> TableName:
        if name.schema and "." in name.name and self.execute(catalog.SCHEMA.format(self.literal(name.schema))):
            return name  # the dot is part of the table's name
        schema, table = resolved(name, self._database, self.address.label)
        return TableName(schema or self._schema, table)

    def tables_behind(self, sql: str) -> list[TableName]:
        return [TableName(*row) for row in self.execute(catalog.BEHIND.format(self.literal(sql)))]

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        found = self.execute(catalog.RESULT.format(self.literal(sql)))
        if fault := next((fault for *_, fault in found if fault), None):
            nested = " A query runs as a subquery, where T-SQL allows neither WITH nor ORDER BY."
            advice = nested if re.search(r"(?i)\(\s*;?with\s|\sorder\s+by\s", sql) else ""
            raise ConfigError(f"{self.address.label}: {fault}{advice}")
        return tuple(replace(types.column(name, declared), collation=order) for name, declared, order, _ in found)

    def unseen(
        self, relation: str, where: str | None, columns: Sequence[str], allowed: Sequence[Guard]
    ) -> list[Unseen]:
        """A login without UNMASK reads a masked column as xxxx or 0, and nothing says so."""
        read = {name.casefold() for name in columns}
        found = self.execute(catalog.MASKED.format(self.literal(f"SELECT * FROM {relation}")))
        masked = ", ".join(name for (name,) in found if not read or name.casefold() in read)
        what = f"the real values of the masked columns {masked}"
        return [Unseen("masked_columns", what, "Grant UNMASK")] if masked else []

    def references(self, table: Table) -> list[Reference]:
        return Reference.from_links(self.execute(catalog.REFERENCES.format(self.literal(self.qualified(table.name)))))

    def plan(self, columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
        return tuple(types.planned(column, column.name in key) for column in columns)

    def column(self, name: str, declared: str) -> Column:
        return types.column(name, declared)

    def as_text(self, column: Column, expression: str) -> str:
        return rows.as_text(column, expression)

    def can_profile(self, figure: Figure, column: Column) -> bool:
        if column.kind in (Kind.OTHER, Kind.JSON) or types.base_type(column.declared) in _NOT_COUNTED:
            return False
        overflows = figure.function == "sum" and column.kind is Kind.DECIMAL and (column.size or 0) > _SUMMED_DIGITS
        return super().can_profile(figure, column) and not overflows

    def aggregate(self, function: str, column: Column | None) -> str:
        if function == "sum" and column:  # which keeps an integer's width, and so overflows
            return f"SUM(CONVERT(decimal(38, {column.scale or 0}), {self.quote(column.name)}))"
        return super().aggregate("COUNT_BIG" if function == "count" else function, column)

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def literal(self, text: str) -> str:
        # T-SQL drops a backslash and the line break after it, so such a pair gets a second one to lose.
        return "N" + super().literal(re.sub(r"\\(\r?\n)", r"\\\\\1\1", text))

    def value(self, column: Column, text: str) -> str:
        typed = rows.from_text(column, super().value(column, text))
        if types.base_type(column.declared) in ("char", "varchar") and column.collation:
            # Against nvarchar the column would be widened, and SQL_ collations order that otherwise than its index.
            return f"CONVERT(varchar(8000), {typed} COLLATE {column.collation})"
        # datetime moves in steps of 1/300 s: its .003 is not the .003 of any other type.
        return f"CONVERT(datetime, {typed})" if types.base_type(column.declared) == "datetime" else typed

    def retype(self, table: TableName, column: Column) -> str:
        nulls = "NULL" if column.nullable else "NOT NULL"
        return f"ALTER TABLE {self.qualified(table)} ALTER COLUMN {self.column_definition(column)} {nulls}"

    def insert_from(self, target: str, names: Sequence[str], query: str) -> list[str]:
        inserts = super().insert_from(target, names, query)
        if self._identities.get(target) not in names:
            return inserts
        return [f"SET IDENTITY_INSERT {target} ON", *inserts, f"SET IDENTITY_INSERT {target} OFF"]

    def update_from(self, target: str, staged: str, names: Sequence[str], match: str) -> str:
        # An identity cannot be updated. If it differs, the rows are not those compared, and publishing is refused.
        changed = [name for name in names if name != self._identities.get(target)]
        return super().update_from(target, staged, changed, match) if changed else "SELECT 1"

    def among(self, own: Sequence[str], theirs: Sequence[str], staged: str, where: str = "1 = 1") -> str:
        same = " AND ".join(f"{mine} = {other}" for mine, other in zip(own, theirs, strict=True))
        return f"EXISTS (SELECT 1 FROM {staged} {STAGED} WHERE {where} AND {same})"

    def nth(self, query: str, skipped: int) -> str:
        return f"{query} OFFSET {skipped} ROWS FETCH NEXT 1 ROWS ONLY"

    def keyless_id(self, table: Table) -> RowId:
        """A heap's own row id is undocumented, so a hash of all the row's values stands in."""
        hashed = ", ".join(
            f"COALESCE(CONVERT(varchar(64), HASHBYTES('SHA2_256', CONVERT(varbinary(max), {cell})), 2), '-')"
            for cell in (self.as_text(c, f"{self.qualified(table.name)}.{self.quote(c.name)}") for c in table.columns)
        )
        expression = f"CONVERT(varbinary(32), HASHBYTES('SHA2_256', CONCAT(CONVERT(varchar(max), '-'), {hashed})))"
        return RowId((types.column("hash", "varbinary(32)"),), (expression,), is_unique=False)

    def lock(self, table: TableName) -> None:
        self.execute(f"SELECT TOP (1) 1 FROM {self.qualified(table)} WITH (TABLOCKX, HOLDLOCK)")
