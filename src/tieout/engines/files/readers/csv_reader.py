"""A CSV file that has no manifest, as a grid: finding its delimiter and where its rows start."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from tieout.config.files import FileReading
from tieout.engines.files.readers.csv_rows import Dialect, OnRagged, cell_batches
from tieout.engines.files.readers.grid import Grid
from tieout.engines.files.readers.header import HEAD_ROWS, find_header, usual_width
from tieout.engines.files.store import File
from tieout.errors import ConfigError

_HEAD_CHARACTERS = 131_000  # just under the csv module's limit on a cell
_DELIMITERS = ",;\t|"


def csv_grid(file: File, settings: FileReading) -> Grid:
    with file.text(settings.encoding) as text:
        head, where = text.read(_HEAD_CHARACTERS), str(file)
    if "\0" in head.partition("\n")[0]:
        raise ConfigError(f"{where}: this is not UTF-8 text. Save it as UTF-8, or set 'file.encoding', as utf-16.")
    stated = head[4] if head.lower().startswith("sep=") and head[5:6] in ("\r", "\n") else None  # Excel's
    first = settings.skip_rows or int(bool(stated))
    readings = {mark: _head_rows(head, mark, first, settings) for mark in settings.delimiter or stated or _DELIMITERS}
    judged = slice(first, None if settings.skip_rows is None else first + 1)
    delimiter = max(readings, key=lambda mark: _regularity([row for row, _ in readings[mark][judged]]))
    rows = readings[delimiter]
    header = find_header([row for row, _ in rows], first, settings, where)
    start, end = rows[header.place - 1][1] if header.place else 0, rows[header.place][1]
    if end >= _HEAD_CHARACTERS:
        raise ConfigError(f"{where}: the header does not end within {_HEAD_CHARACTERS:,} characters.")
    is_spaced = 0 < head[start:end].count(delimiter) == head[start:end].count(f"{delimiter} ")
    dialect = Dialect(delimiter, len(header.names), settings.nulls, settings.quoting, is_spaced)
    line = len(io.StringIO(head[:start], newline="").readlines()) + 1

    def batches(on_ragged: OnRagged) -> Iterator[pa.RecordBatch]:
        with file.text(settings.encoding) as text:
            text.read(start)
            for number, batch in enumerate(cell_batches(text, dialect, where, line, on_ragged)):
                yield batch[1:] if settings.header and not number else batch

    return Grid(where, "line", header, batches, delimiter)


def _head_rows(head: str, delimiter: str, first: int, settings: FileReading) -> list[tuple[list[str], int]]:
    """Each row's cells, and where it ends."""
    lines = io.StringIO(head, newline="")
    quote = None if settings.quoting is False else '"'
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", quotechar=quote)
    return [([cell.strip() for cell in row], lines.tell()) for row in islice(rows, first + HEAD_ROWS)]


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """The right delimiter gives the most rows of one width. Decimal commas give that too, but not in the header."""
    width = usual_width(rows)
    return (sum(len(row) == width for row in rows), width) if width > 1 else (0, 0)
