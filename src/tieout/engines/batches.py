"""Keeping batches of rows to a size that suits memory and the processor's cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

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
