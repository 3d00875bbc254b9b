"""MySQL's and MariaDB's schemas. Only SHOW CREATE TABLE tells all, and in the same way in both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from tieout.engines.mysql import types
from tieout.engines.schema.catalog import OWN_INDEX, Catalog
from tieout.engines.schema.ddl_text import DdlText, unquoted
from tieout.engines.schema.expressions import Expression, one_of
from tieout.engines.schema.objects import INDEXES, Link, ObjectKind, SchemaObject, TableSchema, Uncarried
from tieout.engines.sql.session import Table, TableName
from tieout.errors import ConfigError
from tieout.types.column import Column, Kind, Shape, require

_BESIDE_TABLES = """SELECT 'view', table_name FROM information_schema.views WHERE table_schema = {0}
UNION ALL SELECT lower(routine_type), routine_name FROM information_schema.routines WHERE routine_schema = {0}
UNION ALL SELECT 'event', event_name FROM information_schema.events WHERE event_schema = {0}"""
_TRIGGERS = """SELECT trigger_name FROM information_schema.triggers
WHERE event_object_schema = {} AND event_object_table = {} ORDER BY 1"""
_IN_USE = """SELECT constraint_name FROM information_schema.table_constraints
WHERE constraint_schema = {} AND constraint_type IN ('CHECK', 'FOREIGN KEY')"""
_NAME = r"`_*`"
# The part of a column's definition that each kind of object replaces.
_ATTRIBUTES = {
    ObjectKind.NOT_NULL: (r"(?<!NOT)(?<!DEFAULT) NULL| DEFAULT NULL", "NOT NULL"),
    ObjectKind.DEFAULT: (r" DEFAULT \S+", "DEFAULT {}"),
    ObjectKind.ON_UPDATE: (r" ON UPDATE \S+", "ON UPDATE {}"),
    ObjectKind.AUTO_INCREMENT: (r" AUTO_INCREMENT", "AUTO_INCREMENT"),
    ObjectKind.COMMENT: (r" COMMENT '_*'", "COMMENT {}"),
    ObjectKind.COLLATION: (r"( CHARACTER SET \w+)? COLLATE \w+", "COLLATE {}"),
}
_INDEXED_CHARACTERS = 600  # of four bytes, which fit an index entry in every engine
_HIDDEN = "the catalog prints an emoji as '?', so its text is not sure"


class MySqlCatalog(Catalog):
    dialect = "mysql"
    clocks: ClassVar = {
        "now": r"(current_timestamp|now)(\(\d?\))?",
        "utc now": r"utc_timestamp\(\d?\)",
        "today": r"curdate\(\)",
        "utc today": r"utc_date\(\)",
    }
    names_indexes_by_table = True
    rewrites_rows = True

    def read_version(self) -> str:
        ((version,),) = self.session.execute("SELECT version()")
        return f"{'MariaDB' if 'mariadb' in version.lower() else 'MySQL'} {version}"

    def read(self, table: Table) -> TableSchema:
        session = self.session
        shown = session.execute("SET sql_quote_show_create = 1", f"SHOW CREATE TABLE {session.qualified(table.name)}")
        whole = DdlText(shown[0][1], backslashes=True)
        found: list[SchemaObject | Uncarried] = []
        for item in whole.items():
            found += self._of_column(table, item, whole) if item.has("^`") else self._of_table(table, item)
        if comment := whole.first(r" COMMENT=('_*')"):
            found.append(SchemaObject(ObjectKind.COMMENT, text=types.string(comment)))
        triggers = session.execute(_TRIGGERS.format(*(session.literal(part or "") for part in table.name)))
        found += [Uncarried("trigger", name) for (name,) in triggers]
        if partitioned := re.search(r"\n(/\*!\d+)? PARTITION BY (.*)", whole.sql):
            found.append(Uncarried("partitioning", partitioned[2]))
        if whole.has(" WITH SYSTEM VERSIONING"):
            found.append(Uncarried("system versioning", table.name.name, "only the current rows are copied"))
        if table.unwritable:
            found.append(Uncarried("snapshot", table.name.name, "its engine has no transactions, so it was read live"))
        objects = [one for one in found if isinstance(one, SchemaObject)]
        linked = {one.columns for one in objects if one.link}  # each gets an index by itself
        objects = [
            replace(o, is_implied=True) if o.kind is ObjectKind.INDEX and o.columns in linked else o for o in objects
        ]
        return TableSchema(table, tuple(objects), tuple(one for one in found if isinstance(one, Uncarried)), whole.sql)

    def _of_column(self, table: Table, item: DdlText, whole: DdlText) -> Iterator[SchemaObject | Uncarried]:
        column = require(table.columns, item.name, "migrate")
        name, own = column.name, (column.name,)
        if (default := item.first(r" DEFAULT (\S+)")) and types.has_hidden_members(default, column.collation):
            yield Uncarried(ObjectKind.DEFAULT, name, _HIDDEN)
        elif default:
            yield from self.default(column, default)
        if on_update := item.first(r" ON UPDATE (\S+)"):
            clock = re.sub(r"\(\)$", "", on_update.upper())
            yield SchemaObject(ObjectKind.ON_UPDATE, own, text=clock, limit="other engines need a trigger for it")
        if item.has(" AUTO_INCREMENT"):
            yield self.next_value(table, name, int(whole.first(r" AUTO_INCREMENT=(\d+)") or 1))
        if comment := item.first(r" COMMENT ('_*')"):
            yield SchemaObject(ObjectKind.COMMENT, own, text=types.string(comment))
        if (check := item.first(r" CHECK \((_*)\)")) and not check.startswith("json_valid(`"):
            yield self._check(table, name, check)
        if column.collation and not column.collation.endswith("_bin"):
            limit = f"{column.collation} ignores letter case, and the target does not"
            limit = limit if column.ignores_case else "text sorts otherwise"
            yield SchemaObject(ObjectKind.COLLATION, own, text=column.collation, limit=limit)
        yield from self._of_type(column, item)

    def _of_type(self, column: Column, item: DdlText) -> Iterator[SchemaObject | Uncarried]:
        """The rules that come with a type which other engines lack."""
        name = column.name
        if members := column.shape is not Shape.SET and types.members(column.declared):
            yield SchemaObject(ObjectKind.CHECK, name=f"{name}_enum", meaning=one_of(name, members), is_implied=True)
        elif listing := item.first(r"` (enum|set)\("):
            yield Uncarried(listing, name, _HIDDEN if listing == "enum" else "as text, it takes any value")
        if " unsigned" in column.declared and not members:
            above = Expression(">=", (Expression("column", text=name), Expression("number", text="0")))
            yield SchemaObject(ObjectKind.CHECK, name=f"{name}_unsigned", meaning=above, is_implied=True)

    def _of_table(self, table: Table, item: DdlText) -> Iterator[SchemaObject | Uncarried]:
        name = unquoted(item.first(f"({_NAME})") or "")
        if item.has(f"^CONSTRAINT {_NAME} CHECK") and not item.sql.endswith("NOT ENFORCED */"):
            yield self._check(table, name, item.first(r"CHECK \((_*)\)") or "")
        elif item.has(f"^CONSTRAINT {_NAME} FOREIGN KEY"):
            ((own, schema, parent, theirs),) = item.all(rf"KEY (\(_*\)) REFERENCES (?:({_NAME})\.)?({_NAME}) (\(_*\))")
            actions = (item.first(rf"ON {on} (CASCADE|SET \w+)") or "NO ACTION" for on in ("DELETE", "UPDATE"))
            columns, referenced = (tuple(one.name for one in DdlText(names).items()) for names in (own, theirs))
            to = TableName(unquoted(schema) or table.name.schema, unquoted(parent))
            link = Link(to, referenced, next(actions), next(actions))
            yield SchemaObject(ObjectKind.FOREIGN_KEY, columns, name, link=link)
        elif item.has(r"^(UNIQUE |FULLTEXT |SPATIAL |VECTOR )?KEY "):
            yield self._index(table, name, item)
        elif not item.has("^PRIMARY KEY"):
            yield Uncarried("constraint", name, f"{item.sql} is not carried")

    def _check(self, table: Table, name: str, sql: str) -> SchemaObject | Uncarried:
        return Uncarried(ObjectKind.CHECK, name, _HIDDEN) if "?" in sql else self.check(table, name, sql)

    def _index(self, table: Table, name: str, item: DdlText) -> SchemaObject:
        is_unique, parts = item.has("^UNIQUE"), item.items()
        # An index on the start of a text finds the same rows as one on all of it. A unique one does not.
        listed = (part.sql if is_unique else part.replaced(r"(?<=`)\(_*\)", "").sql for part in parts)
        index = self.index(table, name, is_unique, DdlText(f"({', '.join(listed)})"))
        own = item.replaced(f"{_NAME} ", "").sql
        if not index.columns or not item.has("^(UNIQUE )?KEY"):
            return SchemaObject(index.kind, name=name, text=own, limit=OWN_INDEX)
        cut = [require(table.columns, part.name, "migrate") for part in parts if part.has(r"`\(")]
        if any(not column.size or column.size > _INDEXED_CHARACTERS for column in cut):
            return replace(index, text=own, limit="it indexes the start of a long text, which no other engine does")
        return replace(index, text=own) if cut else index

    def beside_tables(self, schema: str | None) -> list[Uncarried]:
        return [
            Uncarried(*row) for row in self.session.execute(_BESIDE_TABLES.format(self.session.literal(schema or "")))
        ]

    def names_in_use(self, schema: str | None) -> set[str]:
        return {name for (name,) in self.session.execute(_IN_USE.format(self.session.literal(schema or "")))}

    def obstacle(self, table: Table, wanted: SchemaObject, others: Sequence[SchemaObject]) -> str | None:
        if wanted.kind in INDEXES and wanted.meaning:
            return "MySQL has no partial index"
        if wanted.kind in INDEXES and any(c.kind is Kind.JSON and c.name in wanted.columns for c in table.columns):
            return "MySQL cannot index JSON"
        if wanted.link and (wanted.link.deferred or "SET DEFAULT" in (wanted.link.on_delete, wanted.link.on_update)):
            return "MySQL can neither defer a foreign key nor set a default through one"
        if wanted.kind is ObjectKind.AUTO_INCREMENT:
            keys = [table.key, *(one.columns for one in others if one.kind in INDEXES)]
            is_second = any(one.kind is wanted.kind for one in others)
            if is_second or wanted.columns not in [key[:1] for key in keys]:
                return "MySQL numbers one column of a table, which must start a key"
        if wanted.kind is ObjectKind.CHECK and wanted.meaning and set(wanted.meaning.columns) & _set_by_server(others):
            return "MySQL cannot check a column that an auto-increment or a foreign key sets"
        if wanted.kind is ObjectKind.COLLATION and wanted.text not in self._collations:
            return f"the target has no collation {wanted.text}"
        return None

    @cached_property
    def _collations(self) -> set[str]:
        return {name for name, *_ in self.session.execute("SHOW COLLATION")}

    def key_type(self, column: Column, width: int, parent: Column | None) -> str | None:
        if column.kind in (Kind.TEXT, Kind.BINARY) and _is_long(column):
            length = (parent and not _is_long(parent) and parent.size) or types.KEY_BYTES // 4 // width
            return f"{'varchar' if column.kind is Kind.TEXT else 'varbinary'}({length})"
        if not (parent and parent.kind is Kind.INTEGER and column.kind in (Kind.INTEGER, Kind.DECIMAL)):
            return None
        is_same = (column.kind, column.size, column.unsigned) == (parent.kind, parent.size, parent.unsigned)
        return None if is_same else parent.declared

    def numbered_type(self, column: Column) -> str | None:
        return "bigint unsigned" if column.kind is Kind.DECIMAL else None

    def statements(self, schema: TableSchema, objects: Sequence[SchemaObject]) -> list[str]:
        """One statement, as each can copy the table. A column is altered by restating all of it."""
        session, table = self.session, schema.table
        stated = {item.name: item for item in DdlText(schema.definition, backslashes=True).items() if item.has("^`")}
        changed, clauses = {}, []
        present = [one.signature for one in schema.objects]
        for wanted in objects:
            if wanted.kind is ObjectKind.AUTO_INCREMENT:
                clauses.append(f"AUTO_INCREMENT = {wanted.next_value}")
                if wanted.signature in present:
                    continue
            if wanted.kind is ObjectKind.COMMENT and not wanted.columns:
                clauses.append(f"COMMENT = {session.literal(wanted.text)}")
            elif wanted.kind in (*_ATTRIBUTES, ObjectKind.TYPE):
                column = require(table.columns, wanted.columns[0], "migrate")
                changed[column.name] = stated[column.name] = self._restated(column, stated[column.name], wanted)
            elif wanted.kind in INDEXES:
                clauses.append(f"ADD {self._key(table, wanted)}")
            else:
                clauses.append(f"ADD {self.constraint(wanted)}")
        clauses = [*(f"MODIFY {item.sql}" for item in changed.values()), *clauses]
        return [f"ALTER TABLE {session.qualified(table.name)}\n  " + ",\n  ".join(clauses)]

    def _restated(self, column: Column, item: DdlText, wanted: SchemaObject) -> DdlText:
        if types.has_hidden_members(item.first(r"` (\w+\(_*\))") or "", column.collation):
            raise ConfigError(f"{self.session.address.label}: '{column.name}' cannot be restated, as {_HIDDEN}.")
        if wanted.kind is ObjectKind.TYPE:
            return item.replaced(types.STATED_TYPE, wanted.text)
        (old, new), text = _ATTRIBUTES[wanted.kind], wanted.text
        if wanted.kind is ObjectKind.COMMENT:
            text = self.session.literal(text)
        elif wanted.kind is ObjectKind.DEFAULT and _is_long(column) and not text.startswith("("):
            text = f"({text})"  # these types take only an expression
        return item.replaced(old, "").replaced(old, "").replaced(r"(?= CHECK \()|$", f" {new.format(text)}")

    def _key(self, table: Table, wanted: SchemaObject) -> str:
        name = self.session.quote(wanted.name)
        if wanted.text:
            return wanted.text.replace("KEY ", f"KEY {name} ", 1)
        is_unique, room, parts = wanted.kind is ObjectKind.UNIQUE, types.KEY_BYTES // 4 // len(wanted.columns), []
        for column in (require(table.columns, one, "migrate") for one in wanted.columns):
            is_cut = not is_unique and (_is_long(column) or (column.kind is Kind.TEXT and (column.size or 0) > room))
            cut, order = f"({min(room, 255)})" * is_cut, " DESC" * (column.name in wanted.descending)
            parts.append(f"{self.session.quote(column.name)}{cut}{order}")
        return f"{'UNIQUE ' * is_unique}KEY {name} ({', '.join(parts)})"

    def apply(self, statements: Sequence[str]) -> None:
        self.session.execute(*statements)

    def clock(self, name: str, column: Column) -> str:
        if name == "now" or (name == "utc now" and column.kind is Kind.INSTANT):
            return f"CURRENT_TIMESTAMP({column.scale or 0})"
        return {"utc now": f"(UTC_TIMESTAMP({column.scale or 0}))", "today": "(CURDATE())"}.get(name, "(UTC_DATE())")


def _set_by_server(objects: Sequence[SchemaObject]) -> set[str]:
    def sets(one: SchemaObject) -> bool:
        actions = (one.link.on_delete.replace("CASCADE", ""), one.link.on_update) if one.link else ()
        return one.kind is ObjectKind.AUTO_INCREMENT or bool({"CASCADE", "SET NULL"} & set(actions))

    return {name for one in objects if sets(one) for name in one.columns}


def _is_long(column: Column) -> bool:
    return column.declared.endswith(("text", "blob", "json"))
