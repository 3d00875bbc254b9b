"""Keeping batches of rows to a size that suits memory and the processor's cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

BATCH_BYTES = 4_000_000
BATCH_ROWS = 32_768


def fetched(
    fetch: Callable[[int], Sequence[Any]], to_batch: Callable[[Sequence[Any]], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Start with few rows, since each may be large, and ask for more as they prove small."""
    count = 16
    while rows := fetch(count):
        batch = to_batch(rows)
        del rows
        count = max(1, min(count * 16, BATCH_ROWS, BATCH_BYTES * len(batch) // (batch.nbytes + 1)))
        yield batch


def text_batch(cells: Sequence[pa.Array], names: Sequence[str]) -> pa.RecordBatch:
    return pa.record_batch(list(cells), names=list(names))
