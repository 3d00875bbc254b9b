"""Rows of a table or a query."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pyarrow as pa

from tieout.engines.sql.session import Answer, Session
from tieout.model.selection import ROW_COUNT, Figure, Filter, Profile
from tieout.types.column import Column, Kind, require

FIGURES_PER_QUERY = 1000  # PostgreSQL allows 1,664 entries in a select list
_TIMED = re.compile(r"\d{4}-\d\d-\d\d .*[1-9]")


def condition(session: Session, columns: Sequence[Column], wanted: Filter) -> str:
    column = require(columns, wanted.column, "window")
    is_verbatim = wanted.values is not None and column.kind is Kind.TEXT
    subject = session.quote(column.name) if is_verbatim else session.ordered(column)
    tests = [
        f"{subject} {operator} {session.value(column, _fitted(column, bound))}"
        for operator, bound in ((">=", wanted.low), ("<", wanted.high))
        if bound is not None
    ]
    if wanted.values is not None:
        tests.append(f"{subject} IN ({', '.join(session.value(column, value) for value in wanted.values) or 'NULL'})")
    test = " AND ".join(tests) or f"{subject} IS NOT NULL"
    test = f"({test} OR {subject} IS NULL)" if wanted.nulls else test
    return f"({test} OR {condition(session, columns, wanted.also)})" if wanted.also else test


def _fitted(column: Column, bound: str) -> str:
    """A date is its midnight, so the first one from 22:00 on is the next day's. Some engines would drop the time."""
    if column.kind is Kind.DATE and not column.loose and _TIMED.match(bound):
        return str(date.fromisoformat(bound[:10]) + timedelta(days=1))
    return bound


@dataclass(frozen=True)
class SqlSource:
    session: Session
    relation: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    identity: str | None = None
    estimate: int | None = None
    conditions: tuple[str, ...] = ()
    repeatable: bool = True  # a user's query runs once: it may be slow, or answer differently a second time

    @property
    def sql(self) -> str:
        return self._select("*")

    @property
    def exact_sql(self) -> str | None:
        """As `sql`, without the collations that take unequal text for equal. None if it has none."""
        names = [self.session.quote(column.name) for column in self.columns]
        if (exact := list(map(self.session.compared_exactly, self.columns, names))) == names:
            return None
        return self._select(", ".join(f"{cell} AS {name}" for cell, name in zip(exact, names, strict=True)))

    @property
    def as_table(self) -> str:
        """What can follow FROM, and take an alias."""
        return f"({self.sql})" if self.conditions or self.relation.startswith("(") else self.relation

    def only(self, column: Column) -> str:
        """`as_table`, for one column. It is asked for by name, as `*` leaves out an invisible one."""
        return f"({self._select(self.session.quote(column.name))})" if self.conditions else self.as_table

    def within(self, wanted: Filter) -> "SqlSource":
        return replace(
            self, conditions=(*self.conditions, condition(self.session, self.columns, wanted)), estimate=None
        )

    def can_profile(self, figure: Figure) -> bool:
        if not self.repeatable:
            return False
        return figure.column is None or self.session.can_profile(figure, self._column(figure.column))

    def profile(self, figures: Sequence[Figure]) -> Profile:
        never_null = {Figure("count", column.name) for column in self.columns if not column.nullable}
        asked = list(dict.fromkeys(ROW_COUNT if figure in never_null else figure for figure in figures))
        found: Profile = {}
        for start in range(0, len(asked), FIGURES_PER_QUERY):
            found |= self._aggregate(asked[start : start + FIGURES_PER_QUERY])
        return {figure: found[ROW_COUNT if figure in never_null else figure] for figure in figures}

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        columns = [self._column(name) for name in names]
        return self.stream(columns, [self.session.quote(column.name) for column in columns])

    def query(self, sql: str) -> Answer:
        """Run a user's SQL in the database that holds these rows."""
        with self.session.errors():
            return self.session.run(sql)

    def aggregates(self, figures: Sequence[Figure]) -> tuple[list[Column], list[str]]:
        """What each figure comes back as, and its expression."""
        results, expressions = [], []
        for index, (function, name) in enumerate(figures):
            column = None if name is None else self._column(name)
            is_number = column is None or function in ("count", "sum")
            results.append(Column(str(index), Kind.DECIMAL) if is_number or not column else column)
            expressions.append(self.session.aggregate(function, column))
        return results, expressions

    def _aggregate(self, figures: Sequence[Figure]) -> Profile:
        (row,) = self.stream(*self.aggregates(figures))
        return {figure: cells[0].as_py() for figure, cells in zip(figures, row.columns, strict=True)}

    def stream(self, columns: Sequence[Column], expressions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        session = self.session
        with session.errors():
            batches = session.stream(self._select(", ".join(map(session.as_text, columns, expressions))), columns)
        if session.open_streams is not None:
            session.open_streams.append(batches)
        while True:
            with session.errors():  # batch by batch, as the time between them is not the server's
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def _column(self, name: str) -> Column:
        return require(self.columns, name, self.session.address.label)

    def _select(self, what: str) -> str:
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"SELECT {what} FROM {self.relation}{where}"
