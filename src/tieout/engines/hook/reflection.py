"""A table's key and types, as its SQLAlchemy dialect tells them, and the SQL for a range of its rows."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import sqlalchemy
from sqlalchemy.engine import Dialect, Inspector
from sqlalchemy.sql.expression import ColumnClause
from sqlalchemy.types import TypeEngine

from tieout.engines.hook.database import Database
from tieout.engines.hook.rows import ENGINE, ColumnValues, cells_of
from tieout.engines.sql.session import TableName
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.model.selection import Filter
from tieout.types.column import MOMENTS, Column, Kind

_KINDS = {
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.FLOAT,
    str: Kind.TEXT,
    bytes: Kind.BINARY,
    date: Kind.DATE,
    datetime: Kind.TIMESTAMP,
    time: Kind.TIME,
    timedelta: Kind.DURATION,
    UUID: Kind.UUID,
}
_SAMPLED_ROWS = 100
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class ReflectedTable:
    dialect: Dialect
    relation: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    quoted: dict[str, str]  # by column
    types: dict[str, "TypeEngine[Any]"]

    def condition(self, column: Column, wanted: Filter) -> tuple[str, bool] | None:
        """SQL that is true of every wanted row, and whether it is true of no other. Text goes by its collation."""
        if wanted.also or wanted.values is not None or column.kind not in {*MOMENTS, Kind.INTEGER, Kind.DECIMAL}:
            return None
        name, tests, is_exact = self.quoted[column.name], [], True
        for operator, text in ((">=", wanted.low), ("<", wanted.high)):
            if text is not None:
                try:
                    bound, is_same = _bound(column, text, operator == "<")
                    literal = sqlalchemy.literal(bound, self.types[column.name])
                    spelled = literal.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True})
                except (ValueError, ArithmeticError, sqlalchemy.exc.CompileError):
                    return None
                tests.append(f"{name} {operator} {spelled}")
                is_exact &= is_same
        test = " AND ".join(tests) or f"{name} IS NOT NULL"
        return f"({test} OR {name} IS NULL)" if wanted.nulls else test, is_exact


def _bound(column: Column, text: str, is_upper: bool) -> tuple[object, bool]:
    """One that the column's type can say, at or beyond the wanted one."""
    if column.kind not in MOMENTS:
        return int(text) if column.kind is Kind.INTEGER else Decimal(text), True
    moment = datetime.fromisoformat(text)
    if column.kind is Kind.INSTANT:  # the session's zone is not known
        return (moment + (_DAY if is_upper else -_DAY)).replace(microsecond=0), False
    if column.kind is Kind.DATE:  # a date is its midnight
        return moment.date() + _DAY * (moment.time() != time()), True
    whole = moment.replace(microsecond=0)
    return whole + timedelta(seconds=is_upper and whole != moment), whole == moment


def reflect(database: Database, name: str) -> ReflectedTable | None:
    """None for a hook that has no dialect, and for a table that the dialect cannot describe."""
    try:
        with database.inspector() as inspector:
            table = _described(inspector, TableName.parse(name))
    except ConfigError:
        raise
    except TieoutError as error:
        if isinstance(error, TransientError) and database.address.dialect:
            raise
        return None
    if not table:
        return None
    columns = (_sampled(database, table, one) if one.kind is Kind.OTHER else one for one in table.columns)
    # Warehouses declare a key, and do not hold rows to it.
    return replace(table, columns=tuple(replace(one, loose=one.name in table.key) for one in columns))


def _described(inspector: Inspector, name: TableName) -> ReflectedTable | None:
    dialect, quote = inspector.dialect, inspector.dialect.identifier_preparer.quote
    spellings = (name, TableName(name.schema and name.schema.lower(), name.name.lower()))
    found = next((one for one in spellings if inspector.has_table(one.name, one.schema)), None)
    if not found or not (described := inspector.get_columns(found.name, found.schema)):
        return None

    def own(column: str) -> str:
        """As the database spells it. SQLAlchemy gives names in capitals in lower case."""
        return str(dialect.denormalize_name(column) if dialect.requires_name_normalize else column)

    key = inspector.get_pk_constraint(found.name, found.schema).get("constrained_columns") or ()
    return ReflectedTable(
        dialect,
        ".".join(quote(part) for part in found if part),
        tuple(_column(own(one["name"]), one["type"], dialect) for one in described),
        tuple(map(own, key)),
        {own(one["name"]): quote(one["name"]) for one in described},
        {own(one["name"]): one["type"] for one in described},
    )


def _column(name: str, type_: "TypeEngine[Any]", dialect: Dialect) -> Column:
    try:
        kind, declared = _KINDS.get(type_.python_type, Kind.OTHER), type_.compile(dialect)
    except (NotImplementedError, sqlalchemy.exc.SQLAlchemyError):
        return Column(name, Kind.OTHER, "", ENGINE)
    size, scale = getattr(type_, "precision", None), getattr(type_, "scale", None)
    if isinstance(type_, sqlalchemy.Float):
        return Column(name, Kind.FLOAT, declared, ENGINE, 64)
    if kind is Kind.INTEGER and (re.search(r"(?i)uint64|unsigned|128|256|huge", declared) or declared == "NUMBER"):
        return Column(name, Kind.DECIMAL, declared, ENGINE)
    if kind is Kind.DECIMAL and size and scale is not None and 0 <= scale <= size:
        return Column(name, kind, declared, ENGINE, size, scale)
    if kind in (Kind.TIMESTAMP, Kind.TIME):  # only its values show a zone, and how fine it is
        return Column(name, Kind.OTHER, declared, ENGINE)
    padded = isinstance(type_, sqlalchemy.CHAR | sqlalchemy.NCHAR) or bool(re.match(r"(?i)n?char\(", declared))
    return Column(name, kind, declared, ENGINE, 64 if kind in (Kind.INTEGER, Kind.FLOAT) else None, padded=padded)


def _sampled(database: Database, table: ReflectedTable, column: Column) -> Column:
    cell: ColumnClause[Any] = sqlalchemy.literal_column(table.quoted[column.name])
    query = sqlalchemy.select(cell).select_from(sqlalchemy.text(table.relation)).where(cell.is_not(None))
    sql = str(query.limit(_SAMPLED_ROWS).compile(dialect=table.dialect, compile_kwargs={"literal_binds": True}))
    values = ColumnValues(column.name, column.declared, database.address.label)
    with database.cursor(sql) as cursor:
        values.spelled([cells_of(row)[0] for row in cursor.fetchmany(_SAMPLED_ROWS)])
    return replace(values.column, declared=column.declared)
