"""Writing and reading our own files, in every format. Reading gives back exactly what was written."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import IO, cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.batches import text_batch
from tieout.engines.files.manifest import Layout
from tieout.engines.files.parquet import write_parquet
from tieout.engines.files.readers.csv_rows import MAX_ROW_CHARACTERS, Dialect, cell_batches
from tieout.engines.files.readers.json_reader import cells_of, decoded, joined
from tieout.engines.files.readers.parquet_reader import read_parquet
from tieout.engines.files.store import File
from tieout.errors import ConfigError, UnstorableError
from tieout.types.cells import Cells, as_utc, each, wrapped
from tieout.types.column import AMOUNTS, Column, Kind
from tieout.types.values import NUMBER

_GZIP_LEVEL = 3
MAX_ROW_BYTES = MAX_ROW_CHARACTERS - 4_000_000


def write(layout: Layout, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    writer = {"parquet": write_parquet, "csv": _write_csv}.get(layout.format, _write_json)
    # With no name and no time in the header, the same rows give the same bytes.
    with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if layout.gzip else nullcontext(file) as out:
        writer(layout, batches, cast(IO[bytes], out))


def read(files: Sequence[tuple[Layout, File]], names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for layout, file in files:
        if layout.format == "parquet":
            yield from read_parquet(file, names)
        else:
            yield from (_read_csv if layout.format == "csv" else _read_json)(layout, file, names)


def _write_csv(layout: Layout, batches: Iterable[pa.RecordBatch], out: IO[bytes]) -> None:
    def quoted(cells: Cells) -> Cells:
        needs = pc.match_substring_regex(cells, f'^$|^\ufeff|["\r\n{layout.delimiter}]')
        if not needs.true_count:
            return cells
        return pc.if_else(needs, wrapped(pc.replace_substring(cells, '"', '""'), '"', '"'), cells)

    if layout.header:
        names = quoted(pa.array([column.name for column in layout.columns]))
        out.write(f"{layout.delimiter.join(names.to_pylist())}\n".encode())
    for batch in batches:
        cells = [quoted(_shown(column, batch[column.name])).fill_null("") for column in layout.columns]
        out.write(_bytes(wrapped(pc.binary_join_element_wise(*cells, layout.delimiter), "", "\n"), batch))


def _read_csv(layout: Layout, file: File, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    places = {column.name: place for place, column in enumerate(layout.columns)}
    dialect, header = Dialect(layout.delimiter, len(places)), layout.header
    with file.text("utf-8") as text:
        for batch in cell_batches(text, dialect, str(file)):
            if header and [cells[0].as_py() for cells in batch.columns[:-1]] != list(places):
                raise ConfigError(f"{file}: the header is not the one that was written.")
            rows, header = batch[int(header) :], False
            yield text_batch([_meant(layout.columns[places[name]], rows[places[name]]) for name in names], names)


def _write_json(layout: Layout, batches: Iterable[pa.RecordBatch], out: IO[bytes]) -> None:
    """A list has one record on each line too, so that it can be read back in bounded memory."""
    is_list, is_first = layout.format == "json", True
    out.write(b"[" * is_list)
    for batch in filter(len, batches):
        pieces: list[Cells | str] = []
        for column in layout.columns:
            before = "," if pieces else ",\n{" if is_list else "{"
            pieces += [f"{before}{_string(column.name)}:", _json_values(column, batch[column.name])]
        lines = _bytes(pc.binary_join_element_wise(*pieces, "}" if is_list else "}\n", ""), batch)
        out.write(lines[int(is_list and is_first) :])
        is_first = False
    out.write(b"\n]\n" * is_list)


def _read_json(layout: Layout, file: File, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    columns = {column.name: column for column in layout.columns}
    with file.binary() as stream:
        for chunk in joined(line.rstrip(b",\n") for line in stream if line not in (b"[\n", b"]\n")):
            records = decoded(chunk, str(file))
            cells = [_meant(columns[name], cells_of([record.get(name) for record in records])) for name in names]
            yield text_batch(cells, names)


def _shown(column: Column, cells: Cells) -> Cells:
    if column.kind is Kind.BOOLEAN:
        return _swapped(cells, {"1": "true", "0": "false"})
    return as_utc(cells) if column.kind is Kind.INSTANT else cells


def _meant(column: Column, cells: Cells) -> Cells:
    if column.kind is Kind.BOOLEAN:
        return _swapped(cells, {"true": "1", "false": "0"})
    return pc.replace_substring(cells, "+00:00", "") if column.kind is Kind.INSTANT else cells


def _swapped(cells: Cells, swaps: dict[str, str]) -> Cells:
    return pc.coalesce(pa.array(swaps.values()).take(pc.index_in(cells, pa.array(swaps))), cells)


def _string(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _json_values(column: Column, cells: Cells) -> Cells:
    """NaN is no JSON number, and a JSON column's own null is not NULL, so both go as strings."""
    cells = _shown(column, cells)
    values = wrapped(each(cells, lambda text: _string(text)[1:-1], where=r'["\\\x00-\x1f]'), '"', '"')
    if column.kind in AMOUNTS or column.kind is Kind.BOOLEAN:
        is_bare = pc.match_substring_regex(cells, f"^(true|false|{NUMBER.pattern})$")
        values = pc.if_else(is_bare, pc.if_else(pc.equal(cells, "-0"), "-0.0", cells), values)
    return values.fill_null("null")


def _bytes(lines: Cells, batch: pa.RecordBatch) -> memoryview:
    ends = np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1, 4 * lines.offset)
    if len(lines) and (sizes := np.diff(ends)).max() > MAX_ROW_BYTES:
        (row,) = batch.slice(int(sizes.argmax()), 1).to_pylist()
        raise UnstorableError(None, row, f"a row of a text file is limited to {MAX_ROW_BYTES:,} bytes")
    return memoryview(lines.buffers()[2])[ends[0] : ends[-1]]
