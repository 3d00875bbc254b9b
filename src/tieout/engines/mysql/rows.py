"""Rows to and from the text protocol."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.batches import text_batch
from tieout.errors import RejectedError
from tieout.types.cells import Cells, each, wrapped
from tieout.types.column import Column, Kind


def to_batch(columns: Sequence[Column], rows: Sequence[Any]) -> pa.RecordBatch:
    cells = pa.array(rows, pa.struct([(str(index), pa.binary()) for index in range(len(columns))])).flatten()
    return text_batch(list(map(_read, columns, cells)), [column.name for column in columns])


def _read(column: Column, cells: Cells) -> Cells:
    if column.kind is Kind.BINARY:
        return pa.array([cell if cell is None else cell.hex() for cell in cells.to_pylist()], pa.string())
    if column.kind is Kind.FLOAT and column.size == 32:
        return cells.view(pa.string()).cast(pa.float64()).cast(pa.float32()).cast(pa.string())
    return cells.view(pa.string())  # the server has made it UTF-8


def inserts(table: str, columns: Sequence[Column], batch: pa.RecordBatch, packet_bytes: int) -> Iterator[bytes]:
    """LOAD DATA LOCAL is no faster by much, is often switched off, and turns errors into warnings."""
    literals = (
        _literals(column, cells).fill_null("NULL") for column, cells in zip(columns, batch.columns, strict=True)
    )
    rows = pc.binary_join_element_wise(*literals, ",").cast(pa.binary())
    # An enum holds '' where a lax session gave it a wrong value. Only IGNORE writes that, and the rows are read back.
    enums = (cells for column, cells in zip(columns, batch.columns, strict=True) if column.declared.startswith("enum"))
    blank = reduce(pc.or_, (pc.equal(cells, "").fill_null(False) for cells in enums), pa.repeat(False, len(batch)))
    for verb, chosen in (("INSERT", rows.filter(pc.invert(blank))), ("INSERT IGNORE", rows.filter(blank))):
        if len(chosen):
            yield from _statements(f"{verb} INTO {table} VALUES (".encode(), chosen.to_pylist(), packet_bytes)


def _statements(start: bytes, rows: list[bytes], packet_bytes: int) -> Iterator[bytes]:
    statement = start + b"),(".join(rows) + b")"
    if len(statement) < packet_bytes - 1:
        yield statement
    elif len(rows) == 1:
        raise RejectedError(f"the row is larger than the server's max_allowed_packet of {packet_bytes:,} bytes")
    else:
        yield from _statements(start, rows[: len(rows) // 2], packet_bytes)
        yield from _statements(start, rows[len(rows) // 2 :], packet_bytes)


def _literals(column: Column, cells: Cells) -> Cells:
    if column.kind is Kind.BINARY:
        return wrapped(pc.replace_substring(cells, "'", "''"), "x'", "'")
    if column.kind is Kind.FLOAT and column.size == 32:
        cells = each(cells, lambda text: "-" * text.startswith("-") + "3.4028234663852886e38", r"^-?3\.4028235e\+?38$")
    quoted = wrapped(pc.replace_substring(pc.replace_substring(cells, "\\", "\\\\"), "'", "''"), "'", "'")
    if column.declared.startswith(("bit", "year")):  # these read a quoted number as something else
        return pc.if_else(pc.ascii_is_decimal(cells), cells, quoted)
    return quoted
