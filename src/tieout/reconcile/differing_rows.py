"""Every differing row, laid out as one table: what happened to it, its key, and both sides' values."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.job import DifferingRows
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Difference, severities
from tieout.reconcile.samples import MASK
from tieout.types.cells import Cells
from tieout.types.column import AMOUNTS, Column, Kind, Pair
from tieout.types.tolerance import SEVERITY


def differing_rows(comparison: Comparison, differences: Iterable[Difference], count: int) -> DifferingRows:
    def kind(pair: Pair) -> Kind:
        return Kind.DECIMAL if pair.both(AMOUNTS) and pair.name not in comparison.masked else Kind.TEXT

    key, others = [comparison.pair(name) for name in comparison.key], _others(comparison)
    wanted = [
        ("difference", Kind.TEXT),
        *((pair.name, kind(pair)) for pair in key),
        ("changed_columns", Kind.TEXT),
        *((f"{side}_{pair.name}", kind(pair)) for pair in others for side in ("source", "target")),
        *[("tolerated", Kind.BOOLEAN)] * _has_tolerances(comparison),
    ]
    columns: dict[str, Column] = {}
    for name, held in wanted:
        while name in columns:  # a key may be named like one of ours
            name += "_"
        columns[name] = Column(name, held)
    batches = (pa.record_batch(cells, list(columns)) for found in differences for cells in _of(comparison, found))
    return DifferingRows(tuple(columns.values()), batches, count)


def _others(comparison: Comparison) -> list[Pair]:
    return [pair for pair in comparison.pairs if pair.name not in comparison.key]


def _has_tolerances(comparison: Comparison) -> bool:
    return any(comparison.tolerance("rows", pair.name) for pair in comparison.pairs)


def _of(comparison: Comparison, found: Difference) -> Iterator[list[Cells]]:
    for kind, source, target in (
        ("missing", found.missing, None),
        ("extra", None, found.extra),
        ("changed", found.before, found.after),
    ):
        rows = target if source is None else source
        assert rows is not None
        if not (count := len(rows)):
            continue
        nothing, is_changed = pa.nulls(count, pa.string()), kind == "changed"
        cells = [pa.repeat(kind, count), *(_shown(comparison, rows, name) for name in comparison.key)]
        cells.append(_names(found.changed) if is_changed else nothing)
        for pair in _others(comparison):
            cells += [nothing if side is None else _shown(comparison, side, pair.name) for side in (source, target)]
        if _has_tolerances(comparison):
            passes = severities(comparison, found) < SEVERITY["fail"] if is_changed else np.zeros(count, np.bool_)
            cells.append(pc.if_else(passes, "1", "0"))
        yield cells


def _shown(comparison: Comparison, rows: pa.RecordBatch, name: str) -> Cells:
    return pa.repeat(MASK, len(rows)) if name in comparison.masked else rows[name]


def _names(changed: Mapping[str, Cells]) -> Cells:
    listed = pc.binary_join_element_wise(*(pc.if_else(cells, f",{name}", "") for name, cells in changed.items()), "")
    return pc.utf8_slice_codeunits(listed, 1)
