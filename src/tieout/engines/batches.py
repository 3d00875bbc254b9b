"""Batches of rows: sized to suit memory and the processor's cache, and spelled for a target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from tieout.errors import UnstorableError
from tieout.types.column import Kind, Pair
from tieout.types.conversion import conversion

BATCH_BYTES = 4_000_000
BATCH_ROWS = 32_768
_CELLS_AT_ONCE = 20_000  # as Python objects, these stay in the processor's cache


def fetched(
    fetch: Callable[[int], Sequence[Any]], to_batch: Callable[[Sequence[Any]], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Start with few rows, since each may be large, and ask for more as they prove small."""
    count, pieces, size = 16, [], 0
    while rows := fetch(count):
        pieces.append(piece := to_batch(rows))
        del rows
        size += (length := piece.get_total_buffer_size())
        count = max(1, min(count * 16, _CELLS_AT_ONCE // piece.num_columns, BATCH_BYTES * len(piece) // (length + 1)))
        if size >= BATCH_BYTES or sum(map(len, pieces)) >= BATCH_ROWS:
            yield pa.concat_batches(pieces)
            pieces, size = [], 0
    if pieces:
        yield pa.concat_batches(pieces)


def text_batch(cells: Sequence[pa.Array], names: Sequence[str]) -> pa.RecordBatch:
    return pa.record_batch(list(cells), names=list(names))


def converted(copied: Sequence[Pair], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The source's batches under the target's names, spelled for its types."""
    rules, names = [conversion(pair) for pair in copied], [pair.target.name for pair in copied]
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
