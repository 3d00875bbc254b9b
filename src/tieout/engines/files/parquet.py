"""Writing Parquet files, and the types that they hold our kinds in."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from tieout.engines.files.manifest import Layout
from tieout.engines.files.rows import gathered
from tieout.errors import UnstorableError
from tieout.types.cells import Cells
from tieout.types.column import Column, Kind

ROW_GROUP_BYTES = 24_000_000
_PLAIN = {Kind.BOOLEAN: pa.bool_(), Kind.BINARY: pa.binary(), Kind.DATE: pa.date32()}


def write_parquet(layout: Layout, batches: Iterable[pa.RecordBatch], out: IO[bytes]) -> None:
    schema = pa.schema((column.name, stored_as(column)) for column in layout.columns)
    with parquet.ParquetWriter(out, schema, compression=layout.compression, write_page_checksum=True) as writer:
        for group in gathered(map(partial(_stored, schema), batches), ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def _stored(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    stored = []
    for field in schema:
        try:
            stored.append(typed(batch[field.name], field.type))
        except ValueError:
            (row,) = batch.slice(_first_misfit(batch[field.name], field.type), 1).to_pylist()
            reason = f"Parquet's {field.type} has no such value. Map it in 'values', or make it text in 'target.types'"
            raise UnstorableError(field.name, row, reason) from None
    return pa.record_batch(stored, schema=schema)


def _first_misfit(cells: Cells, as_type: pa.DataType) -> int:
    def fails(last: int) -> bool:
        try:
            typed(cells[: last + 1], as_type)
        except ValueError:
            return True
        return False

    return bisect_left(range(len(cells) - 1), True, key=fails)


def stored_as(of: Column) -> pa.DataType:
    """Text, where Parquet has no type that holds every value."""
    unit = "ns" if (of.scale or 0) > 6 else "us"
    match of.kind:
        case Kind.INTEGER if (of.size or 64) <= 64:
            return pa.int32() if of.signed_bits <= 32 else pa.int64() if of.signed_bits <= 64 else pa.uint64()
        case Kind.DECIMAL if of.size and of.size <= 76:
            return (pa.decimal128 if of.size <= 38 else pa.decimal256)(of.size, of.scale or 0)
        case Kind.FLOAT:
            return pa.float32() if of.size == 32 else pa.float64()
        case Kind.TIMESTAMP | Kind.INSTANT:
            return pa.timestamp(unit, "UTC" if of.kind is Kind.INSTANT else None)
        case Kind.TIME:
            return pa.time64(unit)
    return _PLAIN.get(of.kind, pa.string())


def typed(cells: Cells, as_type: pa.DataType) -> pa.Array:
    """Raises ValueError for a value that does not fit."""
    if as_type == pa.binary():
        return pa.array([text if text is None else bytes.fromhex(text) for text in cells.to_pylist()], as_type)
    if pa.types.is_time(as_type):
        return pc.binary_join_element_wise("1970-01-01", cells, " ").cast(pa.timestamp(as_type.unit)).cast(as_type)
    if pa.types.is_timestamp(as_type):
        return cells.cast(pa.timestamp(as_type.unit)).cast(as_type)
    return cells.cast(as_type)
