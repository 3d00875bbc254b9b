"""Batches of rows: sized to suit memory and the processor's cache, and spelled for a target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import UnstorableError
from tieout.types.cells import Cells, CellTransform, as_utc, concatenated, hex_as_text, unchanged
from tieout.types.column import MOMENTS, Kind, Pair
from tieout.types.equality import as_instants, canonical, durations, uuids
from tieout.types.shapes import respelled

BATCH_BYTES = 4_000_000
BATCH_ROWS = 32_768
_CELLS_AT_ONCE = 20_000  # as Python objects, these stay in the processor's cache


def fetched(
    fetch: Callable[[int], Sequence[Any]], to_batch: Callable[[Sequence[Any]], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Start with few rows, since each may be large, and ask for more as they prove small.

    Large rows can still follow small ones, so `fetch` should stop short at BATCH_BYTES where its driver lets it.
    """
    count, pieces, size = 16, [], 0
    while rows := fetch(count):
        pieces.append(piece := to_batch(rows))
        del rows
        size += (length := piece.get_total_buffer_size())
        count = max(1, min(count * 16, _CELLS_AT_ONCE // piece.num_columns, BATCH_BYTES * len(piece) // (length + 1)))
        if size >= BATCH_BYTES or sum(map(len, pieces)) >= BATCH_ROWS:
            yield concatenated(pieces)
            pieces, size = [], 0
    if pieces:
        yield concatenated(pieces)


def text_batch(cells: Sequence[pa.Array], names: Sequence[str]) -> pa.RecordBatch:
    return pa.record_batch(list(cells), names=list(names))


def converted(copied: Sequence[Pair], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The source's batches under the target's names, spelled for its types."""
    rules, names = [_conversion(pair) for pair in copied], [pair.target.name for pair in copied]
    for batch in filter(len, batches):
        try:
            cells = [rule(cells) for rule, cells in zip(rules, batch.columns, strict=True)]
        except UnicodeDecodeError as error:
            raise _not_text(copied, batch, error.object) from None
        yield text_batch(cells, names)


def _not_text(copied: Sequence[Pair], batch: pa.RecordBatch, value: bytes) -> UnstorableError:
    """Finds the bytes that a column of text cannot take."""
    decoded = (place for place, pair in enumerate(copied) if pair.source.kind is Kind.BINARY != pair.target.kind)
    column, row = next((place, row) for place in decoded if (row := batch[place].index(value.hex()).as_py()) >= 0)
    cells = {pair.target.name: batch[place][row].as_py() for place, pair in enumerate(copied)}
    return UnstorableError(copied[column].target.name, cells, "these bytes are not UTF-8")


def _conversion(pair: Pair) -> CellTransform:
    """Respells a source value for a target column of another kind. No conversion changes a value."""
    source, target = pair.source.kind, pair.target.kind
    if shaped := respelled(pair.source, pair.target):
        return shaped
    stays_loose = source is target and pair.target.loose and pair.source.engine == pair.target.engine
    if stays_loose and target in {*MOMENTS, Kind.UUID}:
        return unchanged  # the spelling is what is stored, and what queries and joins go by
    if pair.is_zoned and target is Kind.INSTANT:
        return partial(as_instants, column=pair.source, zone=pair.zone)
    if pair.reads_clock("source"):
        return canonical(pair, "source")
    if target in (Kind.INTEGER, Kind.BOOLEAN, Kind.UUID) or (target in MOMENTS and pair.source.loose):
        return canonical(pair, "source")  # 4.00 fits an integer column, but not as spelled
    if source is Kind.DURATION and pair.source.engine != pair.target.engine:
        return durations
    if source is target:
        return unchanged
    if target is Kind.BINARY:
        return _without_dashes if source is Kind.UUID else canonical(pair, "source")
    if source is Kind.UUID and target is Kind.TEXT and pair.target.size == 32:
        return _without_dashes
    if source is Kind.BINARY:
        is_uuid = pair.source.declared == "binary(16)" and target is Kind.TEXT and pair.target.size == 36
        return uuids if is_uuid else hex_as_text
    if source is Kind.TEXT and target in MOMENTS:
        return canonical(pair, "source")  # a wall-clock column would drop the text's offset
    return as_utc if source is Kind.INSTANT and target is Kind.TEXT else unchanged


def _without_dashes(cells: Cells) -> Cells:
    return pc.replace_substring(cells, "-", "")
