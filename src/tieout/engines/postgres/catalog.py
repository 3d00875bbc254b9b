"""PostgreSQL's schemas."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from tieout.engines.schema.catalog import Catalog
from tieout.engines.schema.ddl_text import DdlText
from tieout.engines.schema.expressions import Expression, one_of
from tieout.engines.schema.objects import INDEXES, Link, ObjectKind, SchemaObject, TableSchema, Uncarried
from tieout.engines.sql.session import Table, TableName
from tieout.types.column import Column, Kind, require

_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_COLUMNS = """SELECT attname, pg_get_expr(adbin, adrelid), col_description(attrelid, attnum),
  ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = atttypid ORDER BY enumsortorder),
  CASE WHEN typtype = 'd' THEN atttypid::regtype::text END
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# A column's own counter: an identity, or a sequence that counts up by one and that no other default draws on.
_COUNTERS = """SELECT attname, seqrelid::regclass::text, has_sequence_privilege(seqrelid, 'SELECT'), seqincrement
FROM pg_attribute LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum), pg_sequence
WHERE attrelid = {oid} AND seqrelid IN (
  SELECT objid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND deptype = 'i' AND (refobjid, refobjsubid) = (attrelid, attnum)
  UNION SELECT refobjid FROM pg_depend own
  WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)'
    AND NOT EXISTS (
      SELECT FROM pg_depend other JOIN pg_attrdef o ON o.oid = other.objid JOIN pg_class c ON c.oid = o.adrelid
      WHERE other.classid = own.classid AND other.refobjid = own.refobjid AND o.oid <> d.oid AND NOT relispartition))"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({}) WITH ORDINALITY k(number, place)
  JOIN pg_attribute ON (attrelid, attnum) = ({}, number) ORDER BY place)"""
_CONSTRAINTS = f"""SELECT conname, contype::text, pg_get_constraintdef(k.oid), pg_get_expr(conbin, conrelid),
  convalidated, {_NAMES.format("conkey", "conrelid")}, nspname, relname, {_NAMES.format("confkey", "confrelid")},
  confdeltype::text, confupdtype::text, condeferrable, condeferred
FROM pg_constraint k LEFT JOIN pg_class c ON c.oid = confrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
WHERE conrelid = {{oid}} AND contype IN ('c', 'f', 'x') AND conparentid = 0 ORDER BY 1"""
_INDEXES = """SELECT relname, indisunique, pg_get_indexdef(indexrelid), indisvalid, indimmediate
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = {oid} AND NOT indisprimary AND NOT indisexclusion ORDER BY 1"""
_OF_A_TABLE = """SELECT 'trigger', tgname::text FROM pg_trigger WHERE tgrelid = {oid} AND NOT tgisinternal
UNION ALL SELECT 'rule', rulename FROM pg_rewrite WHERE ev_class = {oid}
UNION ALL SELECT 'policy', polname FROM pg_policy WHERE polrelid = {oid}
UNION ALL SELECT 'partitioning', pg_get_partkeydef(partrelid) FROM pg_partitioned_table WHERE partrelid = {oid}
UNION ALL SELECT 'inheritance', inhparent::regclass::text FROM pg_inherits WHERE inhrelid = {oid}"""
_BESIDE_TABLES = """SELECT kind, name FROM (
  SELECT c.oid, relnamespace, relname::text, CASE relkind
    WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table' ELSE 'sequence' END
  FROM pg_class c WHERE relkind IN ('v', 'm', 'f') OR relkind = 'S' AND NOT EXISTS (
    SELECT FROM pg_depend
    WHERE (refobjid = c.oid AND classid = 'pg_attrdef'::regclass) OR (objid, deptype) = (c.oid, 'i'))
  UNION ALL SELECT oid, pronamespace, oid::regprocedure::text,
    CASE prokind WHEN 'p' THEN 'procedure' ELSE 'function' END FROM pg_proc
  UNION ALL SELECT oid, extnamespace, extname::text, 'extension' FROM pg_extension
  UNION ALL SELECT t.oid, typnamespace, typname::text, 'type' FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
  WHERE typtype IN ('e', 'd', 'r') OR relkind = 'c'
) found(id, home, name, kind) JOIN pg_namespace n ON n.oid = home
WHERE nspname = {} AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e') ORDER BY 1, 2"""
_IN_USE = """SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {0}
UNION SELECT conname FROM pg_constraint JOIN pg_namespace n ON n.oid = connamespace WHERE nspname = {0}"""
_NOW = r"(now\(\)|(current_timestamp|localtimestamp)(\(\d\))?|transaction_timestamp\(\))"
_UTC_NOW = rf"timezone\('utc'(::text)?,{_NOW}\)|{_NOW}attimezone'utc'::text"


class PostgresCatalog(Catalog):
    dialect = "postgres"
    clocks: ClassVar = {
        "now": _NOW,
        "utc now": _UTC_NOW,
        "today": rf"current_date|{_NOW}\)?::date",
        "utc today": rf"({_UTC_NOW})\)+::date",
    }

    def read_version(self) -> str:
        return f"PostgreSQL {self.session.execute('SHOW server_version')[0][0]}"

    def read(self, table: Table) -> TableSchema:
        described = self._rows(_COLUMNS, table)
        enums = {name for name, _, _, members, _ in described if members}
        table = replace(
            table, columns=tuple(replace(c, kind=Kind.TEXT) if c.name in enums else c for c in table.columns)
        )
        ((comment,),) = self._rows("SELECT obj_description({oid}, 'pg_class')", table)
        found = [
            *([SchemaObject(ObjectKind.COMMENT, text=comment)] if comment else []),
            *self._of_columns(table, described),
            *self._constraints(table),
            *self._indexes(table),
            *(Uncarried(*row) for row in self._rows(_OF_A_TABLE, table)),
        ]
        objects = tuple(one for one in found if isinstance(one, SchemaObject))
        return TableSchema(table, objects, tuple(one for one in found if isinstance(one, Uncarried)))

    def _of_columns(self, table: Table, described: Sequence[Sequence[Any]]) -> Iterator[SchemaObject | Uncarried]:
        counters = {name: rest for name, *rest in self._rows(_COUNTERS, table)}
        for name, default, comment, members, domain in described:
            column = require(table.columns, name, "migrate")
            if name in counters:
                yield self._counter(table, name, *counters[name])
            elif default and not column.generated:
                yield from self.default(column, default)
            if comment:
                yield SchemaObject(ObjectKind.COMMENT, (name,), text=comment)
            if members:
                yield SchemaObject(
                    ObjectKind.CHECK, name=f"{name}_enum", meaning=one_of(name, members), is_implied=True
                )
            if domain:
                yield Uncarried("domain", name, f"the column gets the base type of {domain}, without its rules")
            if column.collation:
                yield SchemaObject(ObjectKind.COLLATION, (name,), text=column.collation, limit="text sorts otherwise")
            if column.declared == "citext":
                yield Uncarried("collation", name, "citext ignores letter case, and plain text does not")

    def _counter(
        self, table: Table, name: str, sequence: str, is_readable: bool, step: int
    ) -> SchemaObject | Uncarried:
        if step != 1:
            return Uncarried(ObjectKind.AUTO_INCREMENT, name, f"it counts in steps of {step}")
        counter = (
            self.session.execute(f"SELECT last_value + is_called::int FROM {sequence}")[0][0] if is_readable else 1
        )
        return replace(self.next_value(table, name, counter), name=sequence)

    def _constraints(self, table: Table) -> Iterator[SchemaObject | Uncarried]:
        for name, kind, definition, check, is_valid, columns, *link in self._rows(_CONSTRAINTS, table):
            if kind == "x":
                yield Uncarried("exclusion constraint", name)
            elif DdlText(definition).has(r"NOT ENFORCED|MATCH FULL|SET (NULL|DEFAULT) \(") or "PERIOD " in definition:
                yield Uncarried("constraint", name, f"{definition} has options that are not carried")
            elif kind == "c":
                yield replace(self.check(table, name, check), unvalidated=not is_valid)
            else:
                schema, parent, referenced, on_delete, on_update, *timing = link
                to = Link(
                    TableName(schema, parent), tuple(referenced), _ACTIONS[on_delete], _ACTIONS[on_update], *timing
                )
                yield SchemaObject(ObjectKind.FOREIGN_KEY, tuple(columns), name, link=to, unvalidated=not is_valid)

    def _indexes(self, table: Table) -> Iterator[SchemaObject | Uncarried]:
        for name, is_unique, definition, is_valid, is_immediate in self._rows(_INDEXES, table):
            if is_valid and is_immediate:
                yield self.index(table, name, is_unique, DdlText(DdlText(definition).first(r"(?s) (USING .*)") or ""))
            else:
                yield Uncarried("index", name, "it is deferrable" if is_valid else "it is marked invalid")

    def beside_tables(self, schema: str | None) -> list[Uncarried]:
        return [
            Uncarried(*row) for row in self.session.execute(_BESIDE_TABLES.format(self.session.literal(schema or "")))
        ]

    def schemas(self) -> list[str]:
        own = "schemaname !~ '^(pg_|information_schema$)' AND tablename !~ '^_tieout_'"
        return [name for (name,) in self.session.execute(f"SELECT DISTINCT schemaname FROM pg_tables WHERE {own}")]

    def names_in_use(self, schema: str | None) -> set[str]:
        return {name for (name,) in self.session.execute(_IN_USE.format(self.session.literal(schema or "")))}

    def obstacle(self, table: Table, wanted: SchemaObject, others: Sequence[SchemaObject]) -> str | None:
        if wanted.kind is ObjectKind.AUTO_INCREMENT and self._column(table, wanted).kind not in (
            Kind.INTEGER,
            Kind.DECIMAL,
        ):
            return "the column is not a whole number"
        return None

    def key_type(self, column: Column, width: int, parent: Column | None) -> str | None:
        return parent.declared if parent and (column.kind, parent.kind) == (Kind.DECIMAL, Kind.INTEGER) else None

    def statements(self, schema: TableSchema, objects: Sequence[SchemaObject]) -> list[str]:
        """Clauses that scan the table share one statement, and so one scan."""
        table, name = schema.table, self.session.qualified(schema.table.name)
        required = {one.columns for one in objects if one.kind is ObjectKind.NOT_NULL}
        clauses, after = [], []
        for wanted in objects:
            if wanted.kind is ObjectKind.AUTO_INCREMENT:
                after += self._numbering(schema, wanted, wanted.columns in required)
            elif wanted.kind is ObjectKind.COMMENT:
                on = f"COLUMN {name}.{self.session.quote(wanted.columns[0])}" if wanted.columns else f"TABLE {name}"
                after.append(f"COMMENT ON {on} IS {self.session.literal(wanted.text)}")
            elif wanted.kind in INDEXES and not _is_constraint(wanted):
                after.append(self.create_index(table, wanted))
            else:
                clauses.append(self._clause(table, wanted))
        return [f"ALTER TABLE {name}\n  " + ",\n  ".join(clauses)] * bool(clauses) + after

    def _clause(self, table: Table, wanted: SchemaObject) -> str:
        column = f"ALTER {self.session.quote(wanted.columns[0])}" if wanted.columns else ""
        match wanted.kind:
            case ObjectKind.NOT_NULL:
                return f"{column} SET NOT NULL"
            case ObjectKind.DEFAULT:
                return f"{column} SET DEFAULT {wanted.text}"
            case ObjectKind.TYPE:
                return f"{column} TYPE {wanted.text}"
            case ObjectKind.COLLATION:
                return f"{column} TYPE {self._column(table, wanted).declared} COLLATE {wanted.text}"
            case ObjectKind.UNIQUE:
                return f"ADD CONSTRAINT {self.session.quote(wanted.name)} UNIQUE {self.listed(wanted.columns)}"
        link = wanted.link
        timing = " DEFERRABLE" * link.deferrable + " INITIALLY DEFERRED" * link.deferred if link else ""
        return f"ADD {self.constraint(wanted)}{timing}{' NOT VALID' * wanted.unvalidated}"

    def _numbering(self, schema: TableSchema, wanted: SchemaObject, is_required: bool) -> list[str]:
        session, table, column = self.session, schema.table, self._column(schema.table, wanted)
        name, quoted = session.qualified(table.name), session.quote(column.name)
        if own := next((one for one in schema.objects if one.signature == wanted.signature), None):
            return [f"SELECT setval({session.literal(own.name)}, {wanted.next_value}, false)"]
        if column.kind is Kind.INTEGER and (is_required or not column.nullable):
            return [
                f"ALTER TABLE {name} ALTER {quoted} ADD GENERATED BY DEFAULT AS IDENTITY (START {wanted.next_value})"
            ]
        # An identity cannot be NULL, nor be the numeric that an unsigned bigint becomes.
        sequence = session.qualified(TableName(table.name.schema, f"{table.name.name[:30]}_{column.name[:25]}_seq"))
        return [
            f"CREATE SEQUENCE {sequence} START {wanted.next_value} OWNED BY {name}.{quoted}",
            f"ALTER TABLE {name} ALTER {quoted} SET DEFAULT nextval({session.literal(sequence)})",
        ]

    def clock(self, name: str, column: Column) -> str:
        utc = "CURRENT_TIMESTAMP" if column.kind is Kind.INSTANT else "timezone('UTC', now())"
        return {"now": "CURRENT_TIMESTAMP", "utc now": utc, "today": "CURRENT_DATE"}.get(name, f"({utc})::date")

    def constant(self, constant: Expression, beside: Column | None) -> str:
        if beside and beside.kind is Kind.BOOLEAN:  # a boolean or a bit, which take no number
            return self.session.literal(constant.text)
        return super().constant(constant, beside)

    def _column(self, table: Table, wanted: SchemaObject) -> Column:
        return require(table.columns, wanted.columns[0], "migrate")

    def _rows(self, query: str, table: Table) -> Sequence[Sequence[Any]]:
        named = self.session.literal(self.session.qualified(table.name))
        return self.session.execute(query.format(oid=f"to_regclass({named})"))


def _is_constraint(index: SchemaObject) -> bool:
    return index.kind is ObjectKind.UNIQUE and bool(index.columns) and not index.meaning and not index.descending
