"""SQLite's schemas. It cannot add a constraint to a table, so the table is rebuilt, in one transaction."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import ClassVar

from tieout.engines.schema.catalog import Catalog
from tieout.engines.schema.ddl_text import NAME, DdlText, unquoted
from tieout.engines.schema.objects import INDEXES, Link, ObjectKind, SchemaObject, TableSchema, Uncarried
from tieout.engines.sql.session import Table, TableName
from tieout.engines.sql.staging_names import PREFIX
from tieout.types.column import Column, Kind, find, require

_LINKS = """SELECT id, coalesce(m.name, f."table"), on_delete, on_update, "from",
  coalesce("to", (SELECT name FROM pragma_table_info(f."table") WHERE pk = f.seq + 1))
FROM pragma_foreign_key_list({}) f LEFT JOIN sqlite_master m ON m.type = 'table' AND m.name = f."table" COLLATE NOCASE
ORDER BY id, seq"""
_INDEXES = """SELECT i.name, "unique", sql FROM pragma_index_list({}) i LEFT JOIN sqlite_master m ON m.name = i.name
WHERE origin <> 'pk' ORDER BY 1"""
_OF_THE_TABLE = r"^(CONSTRAINT|PRIMARY|UNIQUE|CHECK|FOREIGN)\b"
_NAMED = r"""(?:CONSTRAINT\s+("_*"|`_*`|\[_*\]|\S+)\s+)?"""


class SqliteCatalog(Catalog):
    dialect = "sqlite"
    clocks: ClassVar = {
        "now": r"datetime\('now','localtime'\)",
        "utc now": r"current_timestamp|datetime\('now'\)",
        "today": r"date\('now','localtime'\)",
        "utc today": r"current_date|date\('now'\)",
    }
    length_function = "length"
    name_bytes = 1000
    rewrites_rows = True

    def read_version(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def read(self, table: Table) -> TableSchema:
        session, named = self.session, self.session.literal(table.name.name)
        whole = DdlText(session.execute(f"SELECT sql FROM sqlite_master WHERE type = 'table' AND name = {named}")[0][0])
        objects = [*self._links(table, whole), *self._indexes(table)]
        for name, default in session.execute(f"SELECT name, dflt_value FROM pragma_table_info({named})"):
            column = require(table.columns, name, "migrate")
            objects += self.default(column, default) if default else ()
            if table.key == (name,) and column.declared.upper() == "INTEGER" and not whole.has(r"WITHOUT\s+ROWID"):
                found = self.next_value(table, name, self._counter(table) + 1)
                is_counted = any(item.has("AUTOINCREMENT") for item in whole.items())
                objects.append(found if is_counted else replace(found, counter=found.next_value))
        uncarried = [Uncarried("trigger", name) for name, _ in self._attached(table, "'trigger'")]
        uncarried += [Uncarried("virtual table", table.name.name, "its rows become a plain table")] * whole.has(
            "^CREATE VIRTUAL"
        )
        for item in whole.items():
            objects += [
                self.check(table, unquoted(name), sql) for name, sql in item.all(rf"{_NAMED}\bCHECK\s*\((_*)\)")
            ]
            if (collation := item.first(r"\sCOLLATE\s+(\w+)")) and collation.upper() != "BINARY":
                limit = f"{collation} compares text otherwise than the target does"
                objects.append(SchemaObject(ObjectKind.COLLATION, (item.name,), text=collation.upper(), limit=limit))
            if item.has(r"ON\s+CONFLICT"):
                uncarried.append(Uncarried("conflict clause", item.sql, "the constraint refuses the row instead"))
        return TableSchema(table, tuple(objects), tuple(uncarried), whole.sql)

    def _links(self, table: Table, whole: DdlText) -> Iterator[SchemaObject]:
        stated = [item for item in whole.items() if item.has(r"\bREFERENCES\b")]
        found = self.session.execute(_LINKS.format(self.session.literal(table.name.name)))
        for (_, parent, on_delete, on_update), links in groupby(found, lambda row: tuple(row[:4])):
            columns, referenced = zip(*(row[4:] for row in links), strict=True)
            item = next((one for one in stated if _linked_columns(one, table) == columns), DdlText(""))
            deferred = item.has(r"(?<!NOT)\sDEFERRABLE\s+INITIALLY\s+DEFERRED")
            link = Link(
                TableName(None, parent),
                tuple(one or "" for one in referenced),
                on_delete,
                on_update,
                deferred,
                deferred,
            )
            name = unquoted(item.first(rf"^{_NAMED}FOREIGN") or "")
            yield SchemaObject(ObjectKind.FOREIGN_KEY, columns, name, link=link)

    def _indexes(self, table: Table) -> Iterator[SchemaObject]:
        session = self.session
        for name, is_unique, sql in session.execute(_INDEXES.format(session.literal(table.name.name))):
            if sql:
                yield self.index(table, name, is_unique, DdlText(DdlText(sql).first(r"(?s)(\(.*)") or ""))
            else:
                listed = session.execute(f"SELECT name FROM pragma_index_info({session.literal(name)}) ORDER BY seqno")
                yield SchemaObject(ObjectKind.UNIQUE, tuple(column for (column,) in listed))

    def _counter(self, table: Table) -> int:
        """The highest number that AUTOINCREMENT has given out."""
        if not self.session.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"):
            return 0
        named = self.session.literal(table.name.name)
        return int(self.session.execute(f"SELECT max(seq) FROM sqlite_sequence WHERE name = {named}")[0][0] or 0)

    def _attached(self, table: Table, kinds: str) -> Sequence[Sequence[str]]:
        own = f"tbl_name = {self.session.literal(table.name.name)} COLLATE NOCASE AND sql IS NOT NULL"
        return self.session.execute(f"SELECT name, sql FROM sqlite_master WHERE type IN ({kinds}) AND {own}")

    def beside_tables(self, schema: str | None) -> list[Uncarried]:
        return [
            Uncarried(*row) for row in self.session.execute("SELECT type, name FROM sqlite_master WHERE type = 'view'")
        ]

    def names_in_use(self, schema: str | None) -> set[str]:
        return {name for (name,) in self.session.execute("SELECT name FROM sqlite_master")}

    def obstacle(self, table: Table, wanted: SchemaObject, others: Sequence[SchemaObject]) -> str | None:
        if wanted.kind is ObjectKind.COMMENT:
            return "SQLite has no comments"
        if wanted.kind is ObjectKind.AUTO_INCREMENT:
            is_whole = require(table.columns, wanted.columns[0], "migrate").kind in (Kind.INTEGER, Kind.DECIMAL)
            return (
                None if is_whole and wanted.columns == table.key else "SQLite numbers only a primary key of one integer"
            )
        return None

    def phase(self, wanted: SchemaObject) -> int:
        return 0  # a foreign key is accepted unseen

    def fault(self, table: Table, found: SchemaObject) -> str | None:
        if not found.link:
            return None
        named, parent = map(self.session.literal, (table.name.name, found.link.parent.name))
        orphans = self.session.count(f"pragma_foreign_key_check({named}) WHERE parent = {parent} COLLATE NOCASE")
        return f"{orphans:,} row(s) point at no row of {found.link.parent}" if orphans else None

    def statements(self, schema: TableSchema, objects: Sequence[SchemaObject]) -> list[str]:
        table, present = schema.table, [one.signature for one in schema.objects]
        if not any(item.has("AUTOINCREMENT") for item in DdlText(schema.definition).items()):
            present = []  # a bare row id has no counter to move
        numbered = [one for one in objects if one.kind is ObjectKind.AUTO_INCREMENT]
        inner = [one for one in objects if one.kind not in INDEXES and one.signature not in present]
        statements = self._rebuilding(schema, inner) if inner else []
        if counter := max([self._counter(table), *(one.next_value - 1 for one in numbered)]) * bool(inner or numbered):
            named = self.session.literal(table.name.name)
            statements += [
                f"DELETE FROM sqlite_sequence WHERE name = {named}",
                f"INSERT INTO sqlite_sequence VALUES ({named}, {counter})",
            ]
        return statements + [self.create_index(table, one) for one in objects if one.kind in INDEXES]

    def _rebuilding(self, schema: TableSchema, objects: Sequence[SchemaObject]) -> list[str]:
        session, table, whole = self.session, schema.table, DdlText(schema.definition)
        columns = {item.name: item for item in whole.items() if not item.has(_OF_THE_TABLE)}
        constraints = [item for item in whole.items() if item.has(_OF_THE_TABLE)]
        for wanted in objects:
            if wanted.kind in (ObjectKind.PRIMARY_KEY, ObjectKind.CHECK, ObjectKind.FOREIGN_KEY):
                timing = " DEFERRABLE INITIALLY DEFERRED" if wanted.link and wanted.link.deferred else ""
                constraints.append(DdlText(self.constraint(wanted) + timing))
                continue
            column = require(table.columns, wanted.columns[0], "migrate")
            item = columns[column.name]
            if wanted.kind is ObjectKind.AUTO_INCREMENT:
                constraints = [one for one in constraints if not one.has(r"PRIMARY\s+KEY")]
                rest = re.sub(
                    rf"^{NAME}\s*{re.escape(column.declared)}",
                    "",
                    item.replaced(r"\sPRIMARY\s+KEY", "").sql,
                    flags=re.IGNORECASE,
                )
                columns[column.name] = DdlText(f"{session.quote(column.name)} INTEGER PRIMARY KEY AUTOINCREMENT{rest}")
            else:
                added = {ObjectKind.NOT_NULL: "NOT NULL", ObjectKind.COLLATION: f"COLLATE {wanted.text}"}
                columns[column.name] = DdlText(f"{item.sql} {added.get(wanted.kind, f'DEFAULT ({wanted.text})')}")
        name, rebuilt = session.qualified(table.name), session.quote(f"{PREFIX}rebuilt")
        body = ",\n  ".join(item.sql for item in [*columns.values(), *constraints])
        stored = ", ".join(session.quote(column.name) for column in table.columns if not column.generated)
        return [
            f"CREATE TABLE {rebuilt} (\n  {body}\n){whole.first(r'(?s)[)](.*)') or ''}",
            f"INSERT INTO {rebuilt} ({stored}) SELECT {stored} FROM {name}",
            f"DROP TABLE {name}",
            f"ALTER TABLE {rebuilt} RENAME TO {name}",
            *(sql for _, sql in self._attached(table, "'index', 'trigger'")),
        ]

    def apply(self, statements: Sequence[str]) -> None:
        """Or else dropping a table would delete its children's rows, and renaming one would trip over its views."""
        self.session.execute("PRAGMA foreign_keys = OFF", "PRAGMA legacy_alter_table = ON")
        try:
            super().apply(statements)
        finally:
            self.session.execute("PRAGMA foreign_keys = ON", "PRAGMA legacy_alter_table = OFF")

    def clock(self, name: str, column: Column) -> str:
        local = {"now": "datetime('now', 'localtime')", "today": "date('now', 'localtime')"}
        return local.get(name, "CURRENT_TIMESTAMP" if name == "utc now" else "CURRENT_DATE")


def _linked_columns(item: DdlText, table: Table) -> tuple[str, ...]:
    named = (find(table.columns, one.name) for one in (item.items() if item.has(_OF_THE_TABLE) else [item]))
    return tuple(column.name for column in named if column)
