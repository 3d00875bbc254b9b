"""Figures worked out from rows of canonical text, exactly, for the whole or by group."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import islice
from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import ConfigError
from tieout.model.selection import Figure, Profile
from tieout.types.cells import Cells, matching, places
from tieout.types.values import EXACT, plain

MAX_GROUPS = 100_000
_NARROW = r"^-?\d{1,33}(\.\d{1,35})?$"  # a batch of these cannot overflow Arrow's widest decimal
_ANY_NUMBER = r"^(-?\d+(\.\d+)?|NaN|-?Infinity)$"
_MERGE: dict[str, Callable[[Any, Any], Any]] = {"count": int.__add__, "sum": EXACT.add, "min": min, "max": max}


def decimals(cells: Cells) -> Cells:
    """NULL where a cell is not a number of ordinary width."""
    if not pc.ascii_is_decimal(cells).false_count and (pc.max(pc.binary_length(cells)).as_py() or 0) <= 18:
        return cells.cast(pa.int64()).cast(pa.decimal128(38, 0))  # four times as fast
    narrow = matching(cells, _NARROW)
    scale, length = (pc.max(sizes).as_py() or 0 for sizes in (places(narrow), pc.binary_length(narrow)))
    return narrow.cast(pa.decimal128(38, scale) if length + scale <= 30 else pa.decimal256(76, scale))


class Aggregator:
    def __init__(self, figures: Sequence[Figure]) -> None:
        self._figures = figures
        self._groups: dict[str | None, dict[Figure, Any]] = defaultdict(dict)
        self._merging = Lock()

    def add(self, batch: pa.RecordBatch, groups: Cells | None = None) -> None:
        """A column that the batch lacks adds nothing."""
        present = {None, *batch.schema.names} if len(batch) else set()
        figures = [figure for figure in self._figures if figure.column in present]
        inputs = [self._input(figure, batch, groups) for figure in figures]
        if groups is None:
            for figure, cells in zip(figures, inputs, strict=True):
                self._merge(None, figure, pc.call_function(figure.function, [cells]).as_py())
            return
        names = [str(index) for index in range(len(inputs))]
        asked = [(name, figure.function) for name, figure in zip(names, figures, strict=True)]
        found = pa.table([groups, *inputs], ["group", *names]).group_by("group", use_threads=False).aggregate(asked)
        for group, *values in zip(*found.to_pydict().values(), strict=True):
            for figure, value in zip(figures, values, strict=True):
                self._merge(group, figure, value)
        if len(self._groups) > MAX_GROUPS:
            raise ConfigError(f"reconcile.group_by: more than the limit of {MAX_GROUPS:,} groups.")

    def add_all(self, batches: Iterable[pa.RecordBatch]) -> "Aggregator":
        """Two at a time: Arrow does the work, and lets go of the interpreter."""
        remaining = iter(batches if self._figures else ())
        pa.default_memory_pool().release_unused()  # these threads cannot reuse what the reading ones freed
        with ThreadPoolExecutor(2) as pool:
            while some := list(islice(remaining, 4)):
                list(pool.map(self.add, some))
                some.clear()  # before the next are read
        return self

    @property
    def groups(self) -> set[str | None]:
        return set(self._groups)

    def profile(self, group: str | None = None) -> Profile:
        found = self._groups.get(group, {})
        values = ((figure, found.get(figure, 0 if figure.function == "count" else None)) for figure in self._figures)
        return {f: None if v is None else plain(v) if isinstance(v, Decimal) else str(v) for f, v in values}

    def _input(self, figure: Figure, batch: pa.RecordBatch, groups: Cells | None) -> Cells:
        if figure.column is None:
            return pa.repeat(True, len(batch))
        cells = batch[figure.column]
        if figure.function != "sum":
            return cells
        numbers = decimals(cells)
        if numbers.null_count > cells.null_count:
            wide = pc.and_(numbers.is_null(), pc.match_substring_regex(cells, _ANY_NUMBER).fill_null(False))
            owners = [None] * wide.true_count if groups is None else groups.filter(wide).to_pylist()
            for group, text in zip(owners, cells.filter(wide).to_pylist(), strict=True):
                self._merge(group, figure, Decimal(text))
        return numbers

    def _merge(self, group: str | None, figure: Figure, value: Any) -> None:
        with self._merging:
            found = self._groups[group]
            if value is not None:
                found[figure] = _MERGE[figure.function](found[figure], value) if figure in found else value
