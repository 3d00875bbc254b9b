"""Reading and writing Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from tieout.engines.batches import BATCH_BYTES, BATCH_ROWS, text_batch
from tieout.engines.files.manifest import Layout
from tieout.engines.files.parquet_types import as_text, column_of, stored_as, typed
from tieout.engines.files.rows import RowSource, gathered
from tieout.engines.files.streams import File
from tieout.engines.files.type_inference import first_failing
from tieout.errors import ConfigError, UnstorableError, data_error
from tieout.types.cells import Cells

ROW_GROUP_BYTES = 24_000_000


def write_parquet(layout: Layout, batches: Iterable[pa.RecordBatch], out: IO[bytes]) -> None:
    schema = pa.schema((column.name, stored_as(column)) for column in layout.columns)
    with parquet.ParquetWriter(out, schema, compression=layout.compression) as writer:
        for group in gathered(map(partial(_stored, schema), batches), ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def read_parquet(file: File, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    with _opened(file) as reader:
        for index in range(reader.num_row_groups):
            group = reader.metadata.row_group(index)
            rows = max(1, min(BATCH_ROWS, BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)))
            for batch in reader.iter_batches(rows, [index], list(names), use_threads=False):
                yield text_batch([as_text(batch[name]) for name in names], names)


def parquet_source(files: Sequence[File]) -> RowSource:
    described, count = [], 0
    for file in files:
        with _opened(file) as reader:
            described.append(tuple(column_of(field.name, field.type) for field in reader.schema_arrow))
            count += reader.metadata.num_rows
        if odd := sorted(column.name for column in set(described[0]) ^ set(described[-1])):
            raise ConfigError(f"{file} and {files[0].name} differ in the column '{odd[0]}'.")
    return RowSource(described[0], lambda names: (rows for file in files for rows in read_parquet(file, names)), count)


@contextmanager
def _opened(file: File) -> Iterator[parquet.ParquetFile]:
    with file.binary() as stream:
        try:
            yield parquet.ParquetFile(
                stream, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )  # Spark's old timestamps overflow as nanoseconds
        except OSError as error:
            raise data_error(f"{file} is damaged. ", error, instead="") from None


def _stored(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    stored = []
    for field in schema:
        try:
            stored.append(typed(batch[field.name], field.type))
        except ValueError:
            (row,) = batch.slice(first_failing(batch[field.name], partial(_fits, field.type)), 1).to_pylist()
            reason = f"Parquet's {field.type} has no such value. Map it in 'values', or make it text in 'target.types'"
            raise UnstorableError(field.name, row, reason) from None
    return pa.record_batch(stored, schema=schema)


def _fits(as_type: pa.DataType, cells: Cells) -> bool:
    try:
        typed(cells, as_type)
    except ValueError:
        return False
    return True
