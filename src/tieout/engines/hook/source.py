"""A reflected table's rows. Ranges and figures run in the server, as far as they are exact there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from tieout.engines.files.rows import RowSource
from tieout.engines.hook.database import Database
from tieout.engines.hook.reflection import ReflectedTable
from tieout.engines.hook.rows import ColumnValues, cells_of, source_of
from tieout.model.selection import Figure, Filter, Profile
from tieout.types.column import Column, Kind, require

_SUMMED_DIGITS = 18  # wider totals can overflow, which some servers do not report


@dataclass(frozen=True)
class ReflectedSource:
    database: Database
    table: ReflectedTable
    conditions: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()  # applied again to the rows that come
    is_exact: bool = True  # the conditions choose just the rows that the filters do
    identity: str | None = None
    estimate: int | None = None

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.table.columns

    @property
    def key(self) -> tuple[str, ...]:
        return self.table.key

    @property
    def sql(self) -> str:
        return self._select("*")

    def within(self, wanted: Filter) -> "ReflectedSource":
        column = require(self.columns, wanted.column, "window")
        narrowed = replace(self, filters=(*self.filters, replace(wanted, column=column.name)), is_exact=False)
        found = self.table.condition(column, wanted)
        if not found or not self.database.accepts(self.table.relation, found[0]):
            return narrowed
        return replace(narrowed, conditions=(*self.conditions, found[0]), is_exact=self.is_exact and found[1])

    def can_profile(self, figure: Figure) -> bool:
        """Once rows have been fetched, figures come from them: a second query would see a later table."""
        if self._fetched or not self.is_exact:
            return False
        if figure.column is None:
            return True
        column = require(self.columns, figure.column, "figures")
        if figure.function == "sum":
            is_narrow = column.kind is Kind.DECIMAL and 0 < (column.size or 0) <= _SUMMED_DIGITS
            return is_narrow and self.table.dialect.supports_native_decimal
        has_order = column.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
        return has_order or (figure.function == "count" and column.kind not in (Kind.JSON, Kind.OTHER, Kind.BINARY))

    def profile(self, figures: Sequence[Figure]) -> Profile:
        counted = [*figures, *(Figure("count", one.column) for one in figures)]
        asked = list(dict.fromkeys(counted))
        calls = (f"{function}({self.table.quoted[name] if name else '*'})" for function, name in asked)
        with self.database.cursor(self._select(", ".join(f"{call} AS f{n}" for n, call in enumerate(calls)))) as cursor:
            answers = dict(zip(asked, cells_of(cursor.fetchone()), strict=True))
        found: Profile = {}
        for figure in figures:
            is_end = figure.column and figure.function in ("min", "max")
            column = require(self.columns, figure.column or "", "figures") if is_end else Column("", Kind.DECIMAL)
            values = ColumnValues(figure.column or "rows", "", self.database.address.label, column)
            # Of no values, ClickHouse's least date is in 1970.
            is_of_nothing = figure.function != "count" and not answers[Figure("count", figure.column)]
            found[figure] = None if is_of_nothing else values.settled(values.spelled([answers[figure]]))[0].as_py()
        return found

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Each set of columns is fetched once, and kept on disk."""
        needed = {*names, *(wanted.column for wanted in self.filters)}
        rows = next((one for one in self._fetched if needed <= {column.name for column in one.columns}), None)
        if not rows:
            columns = [column for column in self.columns if column.name in needed]
            sql = self._select(", ".join(self.table.quoted[column.name] for column in columns))
            with self.database.cursor(sql) as cursor:
                rows = replace(source_of(cursor, sql, self.database.address.label, columns), filters=self.filters)
            self._fetched.append(rows)
        yield from rows.read(names)

    @cached_property
    def _fetched(self) -> list[RowSource]:
        return []

    def _select(self, what: str) -> str:
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"SELECT {what} FROM {self.table.relation}{where}"
