"""Cutting CSV text into cells. An empty cell is NULL, and "" is empty text."""

import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
from pyarrow import csv

from tieout.engines.batches import BATCH_BYTES
from tieout.errors import ConfigError, data_error

MAX_ROW_CHARACTERS = 64_000_000
_LAST = secrets.token_hex(16)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int
    nulls: Sequence[str] = ()
    keeps_blank_lines: bool = False
    is_spaced: bool = False  # a space follows each delimiter


def cell_batches(text: IO[str], dialect: Dialect, where: str, rows_before: int) -> Iterator[pa.RecordBatch]:
    """Parse in chunks of whole rows. Arrow's own streaming reads far ahead, and accepts an unclosed quote."""
    while chunk := text.read(BATCH_BYTES // 2):
        chunk += text.readline(MAX_ROW_CHARACTERS)
        while len(chunk) > MAX_ROW_CHARACTERS or (rows := _parsed(chunk, dialect, where, rows_before)) is None:
            if len(chunk) > MAX_ROW_CHARACTERS or not (more := _to_a_closing_quote(text, chunk)):
                raise data_error(
                    f"{where}: a quote is never closed, or a row is over the limit of {MAX_ROW_CHARACTERS:,} "
                    f"characters. Look after row {rows_before:,}",
                    f", near {chunk[chunk.rfind(chr(34)) :][:40]!r}",
                    ".",
                    instead="",
                )
            chunk += more
        rows_before += len(rows)
        yield from rows.to_batches()


def _to_a_closing_quote(text: IO[str], chunk: str) -> str:
    lines, room = [], MAX_ROW_CHARACTERS - len(chunk)
    while room >= 0 and (line := text.readline(MAX_ROW_CHARACTERS)):
        lines.append(line)
        room -= len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _parsed(chunk: str, dialect: Dialect, where: str, rows_before: int) -> pa.Table | None:
    """None if the chunk ends inside quotes: a row added after it then fails to come out as a row."""
    ragged = []

    def note(row: Any) -> str:
        if dialect.keeps_blank_lines or row.text.strip(f" \t\x1a{dialect.delimiter}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    if dialect.is_spaced:
        cell_start = rf'(?:({re.escape(dialect.delimiter)}) ?|(?<![^\r\n]))("(?:[^"]++|"")*+"?)?'
        chunk = re.sub(cell_start, r"\1\2", chunk)
    ending = "" if chunk.endswith(("\n", "\r")) else "\n"
    # The line in front keeps Arrow from taking a first character U+FEFF for a byte-order mark.
    data = f"-\n{chunk}{ending}{_LAST}{dialect.delimiter * (dialect.width - 1)}\n".encode()
    names = list(map(str, range(dialect.width)))
    try:
        rows = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, skip_rows=1, column_names=names),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=not dialect.keeps_blank_lines,
                invalid_row_handler=note,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", *dialect.nulls],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise data_error(f"{where}: this is not CSV. ", error, instead=f"Look after row {rows_before:,}.") from None
        if _LAST in (row := ragged[0]).text:
            return None
        raise ConfigError(
            f"{where}: row {rows_before + row.number - 1:,} has {row.actual_columns} cell(s), and the header has "
            f"{dialect.width}. Put quotes around a value that holds {dialect.delimiter!r}, or leave out rows around "
            "the table with 'file.skip_rows' and 'file.skip_last'."
        ) from None
    return rows[:-1] if len(rows) and rows[0][-1].as_py() == _LAST else None
