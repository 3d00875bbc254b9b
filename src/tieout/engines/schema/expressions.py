"""Defaults and conditions, in a form that no engine owns. Only what means the same in every engine has such a form.

Servers reword what they are given, as BETWEEN into two comparisons. All wordings of one expression get one form, so
that a target's schema can be reconciled with its source's.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import sqlglot
from sqlglot import exp

from tieout.types.column import CLOCKS, MOMENTS, NUMBERS, Column, Kind, Pair, find
from tieout.types.equality import canonical
from tieout.types.values import NUMBER, plain

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_ARITHMETIC: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}  # engines divide differently
_OPPOSITES = {"=": "<>", "<": ">=", ">": "<=", "AND": "OR", "IN": "NOT IN", "IS NULL": "IS NOT NULL"}
_OPPOSITES |= {after: before for before, after in _OPPOSITES.items()}
_WRITTEN_AS_TEXT = {Kind.TEXT, Kind.UUID, Kind.JSON, *MOMENTS, *CLOCKS}


class Expression(NamedTuple):
    operator: str  # or "column", "number", "string" or "clock"
    operands: tuple["Expression", ...] = ()
    text: str = ""

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def columns(self) -> list[str]:
        return [part.text for part in self.walk() if part.operator == "column"]

    def renamed(self, names: Mapping[str, str]) -> "Expression":
        text = names[self.text] if self.operator == "column" else self.text
        return Expression(self.operator, tuple(operand.renamed(names) for operand in self.operands), text)


class _UnknownError(Exception):
    """The expression has no form that is sure to mean the same elsewhere."""


def read_condition(sql: str, dialect: str, columns: Sequence[Column]) -> Expression | None:
    return _attempt(sql, dialect, _Reader(columns).condition)


def read_constant(sql: str, dialect: str, column: Column) -> Expression | None:
    return _attempt(sql, dialect, lambda node: _for_column(_Reader(()).value(node), column))


def one_of(column: str, values: Sequence[str]) -> Expression:
    return _among(Expression("column", text=column), [Expression("string", text=value) for value in values])


def family(column: Column) -> str:
    """Columns of one family take the same constants, and compare them alike."""
    is_bits = column.declared.startswith("bit") and column.kind is not Kind.BOOLEAN
    kind = column.kind
    return "bits" if is_bits else "number" if kind in NUMBERS else "moment" if kind in MOMENTS else kind


def _attempt(sql: str, dialect: str, read: Callable[[exp.Expr], Expression]) -> Expression | None:
    try:
        return read(sqlglot.parse_one(f"({sql})", read=dialect))
    except (sqlglot.errors.SqlglotError, _UnknownError, RecursionError):
        return None


def _for_column(constant: Expression, column: Column) -> Expression:
    """A constant as the column would hold it."""
    if constant.operator not in ("number", "string") or (constant.operator, family(column)) == ("string", "bits"):
        raise _UnknownError
    text: str = canonical(Pair(Column("", Kind.TEXT), column), "source")(pa.array([constant.text]))[0].as_py()
    if column.kind in NUMBERS and NUMBER.fullmatch(text):
        return Expression("number", text=text)
    is_odd_date = column.kind in MOMENTS and not re.match(r"\d{4}-(?!00)\d\d-(?!00)\d\d", text)
    if column.kind not in _WRITTEN_AS_TEXT or constant.operator == "number" or is_odd_date:
        raise _UnknownError
    return Expression("string", text=text)


def _negated(condition: Expression) -> Expression:
    operands = condition.operands
    is_joined = condition.operator in ("AND", "OR")
    return Expression(_OPPOSITES[condition.operator], tuple(map(_negated, operands)) if is_joined else operands)


def _joined(operator: str, *conditions: Expression) -> Expression:
    return Expression(operator, tuple(p for c in conditions for p in (c.operands if c.operator == operator else [c])))


def _among(subject: Expression, values: Sequence[Expression]) -> Expression:
    return Expression("IN" if len(values) > 1 else "=", (subject, *values))


class _Reader:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def condition(self, node: exp.Expr) -> Expression:
        node = node.unnest()
        if node.args.get("symmetric") or node.args.get("query"):
            raise _UnknownError
        match node:
            case exp.And() | exp.Or():
                return _joined(node.key.upper(), self.condition(node.this), self.condition(node.expression))
            case exp.Not():
                return _negated(self.condition(node.this))
            case exp.Is(expression=exp.Null()):
                return Expression("IS NOT NULL" if node.args.get("negate") else "IS NULL", (self.value(node.this),))
            case exp.Between():
                ends = ((">=", node.args["low"]), ("<=", node.args["high"]))
                return _joined("AND", *(self._compared(operator, node.this, end) for operator, end in ends))
            case exp.In():
                return self._listed(node.this, node.expressions)
            case exp.EQ(expression=exp.Any()):
                return self._listed(node.this, self._items(node.expression.this))
            case exp.NEQ(expression=exp.All()):
                return _negated(self._listed(node.this, self._items(node.expression.this)))
            case exp.NEQ(expression=exp.Anonymous()) if node.expression.name.upper() == "ALL":
                return _negated(self._listed(node.this, self._items(node.expression.expressions[0])))
            case exp.Column() if (column := self._column(self.value(node))) and column.kind is Kind.BOOLEAN:
                return Expression("=", (self.value(node), Expression("number", text="1")))
        if type(node) not in _COMPARISONS:
            raise _UnknownError
        return self._compared(_COMPARISONS[type(node)], node.this, node.expression)

    def value(self, node: exp.Expr) -> Expression:
        match node := node.unnest():
            case exp.Column() if column := find(self._columns, node.name):
                return Expression("column", text=column.name)
            case exp.Literal() if node.is_string:
                return Expression("string", text=node.name)
            case exp.Literal():
                return Expression("number", text=plain(Decimal(node.name)))
            case exp.Boolean():
                return Expression("number", text=str(int(node.this)))
            case exp.BitString():
                return Expression("number", text=str(int(node.name, 2)))
            case exp.Introducer() if node.name.startswith("_utf8") or node.expression.name.isascii():
                return self.value(node.expression)
            case exp.Neg() if (number := self.value(node.this)).operator == "number":
                return Expression("number", text=plain(Decimal(number.text).copy_negate()))
            case exp.Cast():
                return self._cast(self.value(node.this), node.to)
            case exp.Length() if not node.args.get("binary") and self._family(text := self.value(node.this)) == "text":
                return Expression("length", (text,))
        if type(node) in _ARITHMETIC:
            operands = (self.value(node.this), self.value(node.expression))
            if all(self._family(operand) == "number" for operand in operands):
                return Expression(_ARITHMETIC[type(node)], operands)
        raise _UnknownError

    def _cast(self, value: Expression, to: exp.DataType) -> Expression:
        """Only those that change no value, which PostgreSQL adds by itself."""
        is_number, column = to.is_type(*exp.DataType.NUMERIC_TYPES), self._column(value)
        if to.expressions and not (value.operator == "string" and to.is_type(*exp.DataType.TEMPORAL_TYPES)):
            raise _UnknownError
        if value.operator == "string":
            if to.is_type("date") and len(value.text) > 10:
                raise _UnknownError
            is_numeral = is_number and NUMBER.fullmatch(value.text)
            return Expression("number", text=plain(Decimal(value.text))) if is_numeral else value
        if value.operator == "number" and is_number and (to.is_type("decimal", "double") or "." not in value.text):
            return value
        is_exact = self._family(value) == "number" and not (column and column.kind is Kind.FLOAT)
        if (to.is_type("decimal") and is_exact) or (to.is_type("text") and self._family(value) == "text"):
            return value
        raise _UnknownError

    def _items(self, node: exp.Expr) -> list[exp.Expr]:
        node = node.unnest()
        if isinstance(node, exp.Cast) and node.to.sql("postgres") == "TEXT[]":
            return self._items(node.this)
        if not isinstance(node, exp.Array):
            raise _UnknownError
        return node.expressions

    def _listed(self, subject: exp.Expr, values: Sequence[exp.Expr]) -> Expression:
        return _among(self.value(subject), [self._compared("=", subject, value).operands[1] for value in values])

    def _compared(self, operator: str, one: exp.Expr, other: exp.Expr) -> Expression:
        left, right = self.value(one), self.value(other)
        left, right = self._beside(left, right), self._beside(right, left)
        families = {self._family(left), self._family(right)}
        # The order of text is its collation's.
        if families not in ({"number"}, {"moment"}, {"moment", "text"}) and (
            families != {"text"} or operator not in ("=", "<>")
        ):
            raise _UnknownError
        if len(families) > 1 and "string" not in (left.operator, right.operator):
            raise _UnknownError
        return Expression(operator, (left, right))

    def _beside(self, value: Expression, other: Expression) -> Expression:
        column = self._column(other)
        return _for_column(value, column) if column and value.operator == "string" else value

    def _column(self, value: Expression) -> Column | None:
        return find(self._columns, value.text) if value.operator == "column" else None

    def _family(self, value: Expression) -> str:
        column = self._column(value)
        return family(column) if column else "text" if value.operator == "string" else "number"
