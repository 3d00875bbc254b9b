"""Reading and writing Parquet files, with their types to and from ours."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from typing import IO, Any
from uuid import UUID

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from tieout.engines.batches import BATCH_BYTES, BATCH_ROWS, text_batch
from tieout.engines.files.columns import column
from tieout.engines.files.manifest import Layout
from tieout.engines.files.rows import RowSource, gathered
from tieout.engines.files.spellings import without_exponents
from tieout.engines.files.store import File
from tieout.engines.files.type_inference import first_failing
from tieout.errors import ConfigError, UnstorableError, data_error
from tieout.types.cells import Cells
from tieout.types.column import Column, Kind

ROW_GROUP_BYTES = 24_000_000
_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_PLAIN = {Kind.BOOLEAN: pa.bool_(), Kind.BINARY: pa.binary(), Kind.DATE: pa.date32()}
_EXTENSIONS = {"arrow.uuid": Kind.UUID, "arrow.json": Kind.JSON}
_as_json = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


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


def column_of(name: str, held: pa.DataType) -> Column:
    types = pa.types
    if types.is_dictionary(held):
        return column_of(name, held.value_type)
    if isinstance(held, pa.BaseExtensionType):
        kind = _EXTENSIONS.get(held.extension_name)
        return column(name, kind) if kind else column_of(name, held.storage_type)
    if types.is_integer(held):
        return column(name, Kind.INTEGER, held.bit_width, unsigned=types.is_unsigned_integer(held))
    if types.is_floating(held):
        return column(name, Kind.FLOAT, max(held.bit_width, 32))
    if types.is_decimal(held):
        return column(name, Kind.DECIMAL, held.precision, held.scale)
    if types.is_timestamp(held):
        return column(name, Kind.INSTANT if held.tz else Kind.TIMESTAMP, scale=_PLACES[held.unit])
    if types.is_time(held) or types.is_duration(held):
        return column(name, Kind.TIME if types.is_time(held) else Kind.DURATION, scale=_PLACES[held.unit])
    tests = {
        Kind.BOOLEAN: types.is_boolean,
        Kind.DATE: types.is_date,
        Kind.BINARY: _is_binary,
        Kind.JSON: types.is_nested,
    }
    return column(name, next((kind for kind, test in tests.items() if test(held)), Kind.TEXT))


def as_text(values: pa.Array) -> Cells:
    held, types = values.type, pa.types
    if types.is_dictionary(held):
        return as_text(values.dictionary_decode())
    if isinstance(held, pa.BaseExtensionType):
        is_uuid = held.extension_name == "arrow.uuid"
        return _spelled(values.storage, lambda raw: str(UUID(bytes=raw))) if is_uuid else as_text(values.storage)
    if _is_binary(held):
        return _spelled(values, bytes.hex)
    if types.is_nested(held):
        return _spelled(values, _as_json)
    if types.is_duration(held):
        return _spelled(values.cast(pa.int64()), lambda ticks: _clock(Decimal(ticks).scaleb(-_PLACES[held.unit])))
    if types.is_decimal(held):
        cells = values.cast(pa.string())
        return without_exponents(cells) if held.scale > 6 else cells  # only below 1e-6 does Arrow use one
    if types.is_timestamp(held):
        values = values.cast(pa.timestamp(held.unit))
    elif types.is_boolean(held) or types.is_float16(held):
        values = values.cast(pa.int8() if types.is_boolean(held) else pa.float32())
    return values.cast(pa.string())


def _is_binary(held: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary, types.is_binary_view)
    return any(test(held) for test in tests)


def _spelled(values: pa.Array, spell: Any) -> Cells:
    return pa.array([value if value is None else spell(value) for value in values.to_pylist()], pa.string())


def _clock(seconds: Decimal) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{'0' * (rest < 10)}{rest:f}"
