"""Reading a new table's staging back by digests: the client hashes what it sent, and the server what it stored."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.sql.digest_dialect import DELIMITED, LONG
from tieout.engines.sql.range_digests import SqlRangeDigests
from tieout.model.selection import Figure, Profile
from tieout.types.cells import Cells
from tieout.types.column import CLOCKS, MOMENTS, Column

_AS_NOTHING = pc.JoinOptions("replace", "")


def figures_if_stored(
    server: SqlRangeDigests, sent: Iterable[pa.RecordBatch], rows: int, figures: Sequence[Figure]
) -> list[Profile] | None:
    """The figures of each stretch of the table, if it holds just these rows. It stops at the first that differs."""
    lines, found = _Lines(_lines(server.columns, batch) for batch in sent), []
    for stored in server.in_load_order(rows, figures):
        if stored.rows and stored.digest != lines.digest(stored.rows):
            return None
        found.append(stored.figures)
        rows -= stored.rows
    return found if found and not rows else None


class _Lines:
    def __init__(self, batches: Iterator[Cells]) -> None:
        self._batches, self._left = batches, pa.array([], pa.string())

    def digest(self, count: int) -> str:
        """Of the next lines, or of those that are left."""
        while len(self._left) < count and (more := next(self._batches, None)) is not None:
            self._left = pa.concat_arrays([self._left, more])
        taken, self._left = self._left[:count], self._left[count:]
        (joined,) = pc.binary_join(pa.ListArray.from_arrays([0, len(taken)], taken), "\n")
        return sha256(joined.as_buffer()).hexdigest()


def _lines(columns: Sequence[Column], batch: pa.RecordBatch) -> Cells:
    fields = (_field(column, cells) for column, cells in zip(columns, batch.columns, strict=True))
    return pc.binary_join_element_wise(*(cells.fill_null("") for cells in fields), ",")


def _field(column: Column, cells: Cells) -> Cells:
    if column.kind in MOMENTS | CLOCKS and (fractions := pc.match_substring(cells, ".")).true_count:
        return pc.if_else(fractions, pc.ascii_rtrim(pc.ascii_rtrim(cells, "0"), "."), cells)
    if column.kind in DELIMITED:
        return cells
    lengths = pc.binary_length(cells)
    if (is_long := pc.greater(lengths, LONG).fill_null(False)).true_count:
        hashed = [sha256(cell.as_buffer()).hexdigest() for cell in cells.filter(is_long)]
        cells = pc.replace_with_mask(cells, is_long, pa.array(hashed))
    return pc.binary_join_element_wise(lengths.cast(pa.string()), cells, ",", options=_AS_NOTHING)
