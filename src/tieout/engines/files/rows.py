"""A source with no server behind it: filters and figures are worked out in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.selection import Figure, Filter, Profile
from tieout.types.cells import Cells
from tieout.types.column import CLOCKS, NUMBERS, Column, Pair, require
from tieout.types.equality import canonical
from tieout.types.values import distance

# Gives every row's cells of the named columns, each time it is called.
Batches: TypeAlias = Callable[[Sequence[str]], Iterator[pa.RecordBatch]]


@dataclass(frozen=True)
class RowSource:
    columns: tuple[Column, ...]
    batches: Batches
    estimate: int | None = None
    identity: str | None = None
    key: tuple[str, ...] = ()
    sql: str | None = None
    filters: tuple[Filter, ...] = ()

    def within(self, wanted: Filter) -> "RowSource":
        named = replace(wanted, column=require(self.columns, wanted.column, "window").name)
        return replace(self, filters=(*self.filters, named), estimate=None)

    def can_profile(self, figure: Figure) -> bool:
        return False

    def profile(self, figures: Sequence[Figure]) -> Profile:
        return {}

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in self.batches(list(dict.fromkeys([*names, *(wanted.column for wanted in self.filters)]))):
            for wanted in self.filters:
                column = require(self.columns, wanted.column, "window")
                batch = batch.filter(_passing(wanted, column, batch[column.name]))
            if len(batch):
                yield batch.select(list(names))

    def count(self) -> int:
        return sum(map(len, self.read([self.columns[0].name])))


def _passing(wanted: Filter, column: Column, cells: Cells) -> pa.Array:
    pair = Pair(column, replace(column, loose=True))
    cells, spelled = canonical(pair, "source")(cells), canonical(pair, "target")
    passing = cells.is_valid()
    if wanted.values is not None:
        passing = pc.is_in(cells, spelled(pa.array(wanted.values, pa.string())))
    for bound, test in ((wanted.low, pc.greater_equal), (wanted.high, pc.less)):
        if bound is not None:
            (edge,) = spelled(pa.array([bound])).to_pylist()
            is_amount = column.kind in NUMBERS | CLOCKS  # their texts do not sort as their values do
            passing = pc.and_(passing, test(_signs(cells, edge), 0) if is_amount else test(cells, edge))
    passing = passing.fill_null(False)
    return pc.or_(passing, cells.is_null()) if wanted.nulls else passing


def _signs(cells: Cells, edge: str) -> pa.Array:
    encoded = cells.dictionary_encode()
    gaps = (distance(edge, text) for text in encoded.dictionary.to_pylist())
    signs = [None if gap is None else int(gap.compare(Decimal(0))) for gap in gaps]
    return pa.array(signs, pa.int8()).take(encoded.indices)


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    held, room = [], size
    for batch in batches:
        held.append(batch)
        if (room := room - batch.nbytes) <= 0:
            yield held
            held, room = [], size
    if held:
        yield held
