"""Reading Parquet files as one table, with the columns that their folders name."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from tieout.engines.batches import BATCH_BYTES, BATCH_ROWS, text_batch
from tieout.engines.files.readers import spellings
from tieout.engines.files.readers.parquet_values import Leaf, as_text, column_of
from tieout.engines.files.readers.type_inference import TypeInference
from tieout.engines.files.rows import RowSource
from tieout.engines.files.store import File
from tieout.errors import ConfigError, data_error
from tieout.types.cells import unchanged
from tieout.types.column import Column, find

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_ENCRYPTED_FOOTER = b"PARE"


def read_parquet(file: File, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    with _opened(file) as stream:
        reader = _reader(stream, "ms")
        leaves = _leaves(reader)
        # No one unit holds both the years and the nanoseconds of Spark's and Impala's INT96, so it is read in two.
        twice = [name for name in names if any(leaf.is_int96 for leaf in leaves[name])]
        in_nanos = _reader(stream, "ns") if twice else reader
        for index in range(reader.num_row_groups):
            group = reader.metadata.row_group(index)
            rows = max(1, min(BATCH_ROWS, BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)))
            again = in_nanos.iter_batches(rows, [index], twice, use_threads=False) if twice else None
            for batch in reader.iter_batches(rows, [index], list(names), use_threads=False):
                nanos = next(again) if again else batch
                cells = (as_text(batch[n], (nanos if n in twice else batch)[n], iter(leaves[n])) for n in names)
                yield text_batch(list(cells), names)


def parquet_source(files: Sequence[File], base: str = "") -> RowSource:
    """Folders below `base` that are named as `region=EU` are columns."""
    described, counts = zip(*map(_described, files), strict=True)
    folders = [partitions(file.name.removeprefix(base)) for file in files]
    for file, own, named in zip(files, described, folders, strict=True):
        if odd := (own.keys() ^ described[0].keys()) or (named.keys() ^ folders[0].keys()):
            raise ConfigError(f"{file} and {files[0].name} differ in the column '{min(odd)}'.")
    stored = [_agreed(name, files, [own[name] for own in described]) for name in described[0]]
    added = [_partition_column(name, [one[name] for one in folders]) for name in folders[0] if not find(stored, name)]

    def batches(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        read = [name for name in names if name in described[0]] or [stored[0].name]
        for file, named in zip(files, folders, strict=True):
            for batch in read_parquet(file, read):
                cells = (batch[n] if n in read else pa.repeat(pa.scalar(named[n], "string"), len(batch)) for n in names)
                yield text_batch(list(cells), names)

    return RowSource((*stored, *added), batches, sum(counts))


def partitions(name: str) -> dict[str, str | None]:
    steps = (step.partition("=") for step in name.split("/")[:-1])
    return {unquote(key): None if text == _NULL_PARTITION else unquote(text) for key, is_pair, text in steps if is_pair}


def _partition_column(name: str, values: list[str | None]) -> Column:
    inference = TypeInference(name, (spellings.INTEGER, spellings.ISO[0]), tidy=unchanged)
    inference.add(pa.array(values, pa.string()), name)
    return inference.result(name)[0]


def _described(file: File) -> tuple[dict[str, Column], int]:
    with _opened(file) as stream:
        reader = _reader(stream, "ms")
        leaves, fields = _leaves(reader), reader.schema_arrow
    if len(leaves) < len(fields):
        raise ConfigError(f"{file} has two columns of one name. Rename one.")
    found = {field.name: column_of(field.name, field.type, leaves[field.name][0]) for field in fields}
    for name in (name for name, column in found.items() if column.scale and leaves[name][0].is_int96):
        if any(pc.match_substring_regex(rows[0], r"\.\d{7}").true_count for rows in read_parquet(file, [name])):
            found[name] = replace(found[name], scale=9)
    return found, reader.metadata.num_rows


def _agreed(name: str, files: Sequence[File], columns: list[Column]) -> Column:
    """A part whose column is all NULL has whatever type its writer chose, and takes that of the others."""
    if len(set(columns)) == 1:
        return columns[0]
    filled = [
        (file, column)
        for file, column in zip(files, columns, strict=True)
        if any(rows[0].null_count < len(rows) for rows in read_parquet(file, [name]))
    ]
    for file, column in filled:
        if (column.kind, column.declared) != (filled[0][1].kind, filled[0][1].declared):
            both = f"{column.declared} and {filled[0][1].declared}"
            raise ConfigError(f"{file} and {filled[0][0].name} differ in the column '{name}': {both}.")
    return max((column for _, column in filled), key=lambda c: (c.signed_bits, c.scale or 0), default=columns[0])


def _leaves(reader: parquet.ParquetFile) -> dict[str, list[Leaf]]:
    """The stored columns behind each field. A nested one can have several."""

    def count(held: pa.DataType) -> int:
        held = getattr(held, "storage_type", held)
        return sum(count(held.field(place).type) for place in range(held.num_fields)) or 1

    by_duckdb = (reader.metadata.created_by or "").startswith("DuckDB")
    stored = (Leaf(one.converted_type == "INTERVAL", one.physical_type == "INT96", by_duckdb) for one in reader.schema)
    return {field.name: list(islice(stored, count(field.type))) for field in reader.schema_arrow}


def _reader(stream: IO[bytes], int96_unit: str) -> parquet.ParquetFile:
    return parquet.ParquetFile(
        stream,
        buffer_size=2**16,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


@contextmanager
def _opened(file: File) -> Iterator[IO[bytes]]:
    with file.binary() as stream:
        try:
            yield stream
        except (OSError, pa.ArrowException) as error:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 4, 0))
            if stream.read() == _ENCRYPTED_FOOTER or "decrypt" in str(error).lower():  # Arrow has no class for it
                raise ConfigError(f"{file} is encrypted, and Tieout takes no keys. Ask for a plain copy.") from None
            raise data_error(f"{file} is damaged, or is not Parquet. ", error, instead="") from None
