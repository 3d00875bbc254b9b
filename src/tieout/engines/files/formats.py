"""Writing and reading one of our own files, whatever its format."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import IO, cast

import pyarrow as pa

from tieout.engines.files import text_formats
from tieout.engines.files.manifest import Layout
from tieout.engines.files.parquet import read_parquet, write_parquet
from tieout.engines.files.streams import File

_GZIP_LEVEL = 3


def write(layout: Layout, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    writer = {"parquet": write_parquet, "csv": text_formats.write_csv}.get(layout.format, text_formats.write_json)
    # With no name and no time in the header, the same rows give the same bytes.
    with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if layout.gzip else nullcontext(file) as out:
        writer(layout, batches, cast(IO[bytes], out))


def read(files: Sequence[tuple[Layout, File]], names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for layout, file in files:
        if layout.format == "parquet":
            yield from read_parquet(file, names)
        else:
            yield from (text_formats.read_csv if layout.format == "csv" else text_formats.read_json)(
                layout, file, names
            )
