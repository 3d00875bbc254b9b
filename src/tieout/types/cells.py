"""Building blocks for rewriting a column of text cells."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array
CellTransform: TypeAlias = Callable[[Cells], Cells]


def unchanged(cells: Cells) -> Cells:
    return cells


def each(cells: Cells, rewrite: Callable[[str], str], where: str | None = None) -> Cells:
    """Rewrite in Python, once per distinct value, and only the cells that match the pattern `where`."""
    chosen = cells.is_valid() if where is None else pc.match_substring_regex(cells, where).fill_null(False)
    if not chosen.true_count:
        return cells
    encoded = cells.filter(chosen).dictionary_encode()
    rewritten = pa.array(map(rewrite, encoded.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(cells, chosen, rewritten.take(encoded.indices))


def wrapped(cells: Cells, before: str, after: str = "") -> Cells:
    return pc.binary_join_element_wise(before, cells, after, "")


def text_as_hex(cells: Cells) -> Cells:
    return each(cells, lambda text: text.encode().hex())


def hex_as_text(cells: Cells) -> Cells:
    return each(cells, lambda digits: bytes.fromhex(digits).decode())


def as_utc(cells: Cells) -> Cells:
    """Mark instants as UTC, for a column whose type does not say so."""
    return pc.replace_substring_regex(cells, r"(:\d\d(?:\.\d+)?)$", r"\1+00:00")


def without_utc_mark(cells: Cells) -> Cells:
    return pc.replace_substring(cells, "+00", "")


def null_unless(keep: Cells, cells: Cells) -> Cells:
    """Never give `if_else` a plain None: before version 24, Arrow then garbles the end of sliced text."""
    return pc.if_else(keep, cells, pa.nulls(len(cells), cells.type))


def matching(cells: Cells, pattern: str) -> Cells:
    """The cells that match, and NULL in place of the others."""
    matches = pc.match_substring_regex(cells, pattern)
    return null_unless(matches, cells) if matches.false_count else cells


def places(numbers: Cells) -> Cells:
    """How many digits follow the point."""
    point = pc.find_substring(numbers, ".")
    return pc.if_else(pc.less(point, 0), 0, pc.subtract(pc.subtract(pc.binary_length(numbers), point), 1))


def concatenated(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Arrow's own `concat_batches` came with version 19, and Airflow 3.1's constraints hold 18."""
    columns = zip(*(batch.columns for batch in batches), strict=True)
    return pa.RecordBatch.from_arrays([pa.concat_arrays(parts) for parts in columns], schema=batches[0].schema)
