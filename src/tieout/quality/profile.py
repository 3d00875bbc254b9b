"""Profiling a table's columns in one pass, for a suite to be drafted from."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.protocols import Source
from tieout.types.cells import Cells, matching
from tieout.types.column import AMOUNTS, MOMENTS, Column, Kind
from tieout.types.values import NUMBER

MAX_SET = 12
MAX_DISTINCT = 1_000_000  # kept for each column that may be unique, or refers to another table
_DAY = r"^[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_RUNS = {"A": "[A-Z]+", "a": "[a-z]+", "9": "[0-9]+"}
EMAIL = "^[^@ ]+@[^@ ]+[.][^@ ]+$"


@dataclass
class ColumnProfile:
    """A field that can be None becomes so once the column shows that it does not apply."""

    column: Column
    distinct: Cells | None  # only where it was asked for
    rows: int = 0
    nulls: int = 0
    counts: Counter[str] | None = field(default_factory=Counter)  # of up to MAX_SET values
    bounds: set[Decimal] | None = field(default_factory=set)  # the least and the greatest number
    days: set[str] | None = field(default_factory=set)
    shapes: set[str] | None = field(default_factory=set)  # 'A-9' for 'INV-1042'; one at most
    all_emails: bool = True

    @property
    def values(self) -> int:
        return self.rows - self.nulls

    @property
    def is_unique(self) -> bool:
        return self.distinct is not None and len(self.distinct) == self.values

    def add(self, cells: Cells) -> None:
        self.rows, self.nulls = self.rows + len(cells), self.nulls + cells.null_count
        if not len(cells := cells.drop_null().cast(pa.string())):
            return
        if self.distinct is not None:
            merged = pa.concat_arrays([self.distinct, cells]).unique()
            self.distinct = merged if len(merged) <= MAX_DISTINCT else None
        if self.column.kind in AMOUNTS:
            self._add_numbers(cells)
        elif self.column.kind in MOMENTS or self.column.dated:
            self._add_days(cells)
        elif self.column.kind is Kind.TEXT:
            self._add_text(cells)

    def _add_numbers(self, cells: Cells) -> None:
        if self.bounds is None or matching(cells, f"^{NUMBER.pattern}$").null_count:  # such as NaN
            self.bounds = None
            return
        ends = [*self.bounds, *(Decimal(repr(end)) for end in pc.min_max(cells.cast(pa.float64())).as_py().values())]
        self.bounds = {min(ends), max(ends)} if all(end.is_finite() for end in ends) else None

    def _add_days(self, cells: Cells) -> None:
        if self.days is None or matching(cells, _DAY).null_count:  # such as a zero date, or 9999-12-31
            self.days = None
        else:
            self.days.update(pc.utf8_slice_codeunits(cells, 0, 10).unique().to_pylist())

    def _add_text(self, cells: Cells) -> None:
        if self.counts is not None:
            counted = cells.value_counts().slice(0, MAX_SET + 1).to_pylist()
            self.counts.update({one["values"]: one["counts"] for one in counted})
            self.counts = self.counts if len(self.counts) <= MAX_SET else None
        self.all_emails = self.all_emails and not matching(cells, EMAIL).null_count
        if self.shapes is not None:
            for mark, run in _RUNS.items():
                cells = pc.replace_substring_regex(cells, run, mark)
            self.shapes.update(cells.unique().slice(0, 2).to_pylist())
            self.shapes = self.shapes if len(self.shapes) == 1 else None


def profile(rows: Source, columns: list[Column], keep_distinct: set[str]) -> list[ColumnProfile]:
    empty = pa.array([], pa.string())
    profiles = [ColumnProfile(column, empty if column.name in keep_distinct else None) for column in columns]
    for batch in rows.read([column.name for column in columns]):
        for one, cells in zip(profiles, batch.columns, strict=True):
            one.add(cells)
    return profiles


def regex_of(shape: str) -> str:
    """Punctuation goes in brackets, since databases differ on backslashes."""
    return "^" + "".join(_RUNS.get(mark, f"[{mark}]") for mark in shape) + "$"
