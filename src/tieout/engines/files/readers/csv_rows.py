"""Cutting CSV text into cells. An empty cell is NULL, and "" is empty text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from pyarrow import csv

from tieout.engines.batches import BATCH_BYTES
from tieout.errors import ConfigError, data_error

MAX_ROW_CHARACTERS = 64_000_000
LINE = "line"  # the last column of a batch of cells: the line on which each row starts
_NO_QUOTING = "If quotes are plain text in this file, set 'file.quoting' to false."
OnRagged: TypeAlias = Callable[[int, ConfigError], None]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int
    nulls: Sequence[str] = ()
    quoting: bool | None = True  # None if nobody has said, and it is taken to be on
    is_spaced: bool = False  # a space follows each delimiter
    checked: set[int] = field(default_factory=set)  # hashes of sound chunks, as a file is read more than once


def _refuse(line: int, error: ConfigError) -> None:
    raise error


def cell_batches(
    text: IO[str], dialect: Dialect, where: str, line: int = 1, on_ragged: OnRagged = _refuse
) -> Iterator[pa.RecordBatch]:
    """Parse in chunks of whole rows. Arrow's own streaming reads far ahead, and accepts an unclosed quote."""
    while chunk := text.read(BATCH_BYTES // 2):
        chunk += text.readline(MAX_ROW_CHARACTERS)
        while len(chunk) > MAX_ROW_CHARACTERS or (data := _whole_rows(chunk, dialect, where, line)) is None:
            if len(chunk) > MAX_ROW_CHARACTERS or not (more := _to_a_closing_quote(text, chunk)):
                problem = f"a quote is never closed, or a row is over the limit of {MAX_ROW_CHARACTERS:,} characters"
                raise _bad_quote(chunk, dialect, where, line, problem)
            chunk += more
        rows, line = _parsed(data, dialect, where, line, on_ragged)
        yield from rows.to_batches()


def _to_a_closing_quote(text: IO[str], chunk: str) -> str:
    lines, room = [], MAX_ROW_CHARACTERS - len(chunk)
    while room >= 0 and (line := text.readline(MAX_ROW_CHARACTERS)):
        lines.append(line)
        room -= len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _whole_rows(chunk: str, dialect: Dialect, where: str, line: int) -> bytes | None:
    """None if the chunk ends inside quotes. Arrow would read `"Best" buy` as `Best buy`, so quotes are checked here."""
    chunk = _unspaced(chunk, dialect)
    # The line in front keeps Arrow from taking a first character U+FEFF for a byte-order mark.
    data = "".join(["-\n", chunk, "" if chunk.endswith(("\n", "\r")) else "\n"]).encode()
    if dialect.quoting is False or b'"' not in data:
        return data
    if (hashed := xxhash.xxh3_128_intdigest(data)) in dialect.checked or _quotes_pair_up(data, dialect):
        dialect.checked.add(hashed)
        return data
    whole, cells = pa.array([data], pa.large_binary()), f"^(?:{_cell(dialect)})*"
    if pc.match_substring_regex(whole, f"{cells}$").true_count:
        return data
    if pc.match_substring_regex(whole, f'{cells}"(?:[^"]|"")*$').true_count:
        return None
    raise _bad_quote(chunk, dialect, where, line, "a cell starts with a quote, and does not end with it")


def _quotes_pair_up(data: bytes, dialect: Dialect) -> bool:
    """A quick proof for most files: in turn, each quote opens a cell or closes it, or is half of a doubled one."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes[1:] == ord('"'))  # each one's place, less one
    outside = codes.take(quotes[::2]).tobytes() + codes[2:].take(quotes[1::2]).tobytes()
    return not len(quotes) % 2 and not outside.translate(None, f'"\r\n{dialect.delimiter}'.encode())


def _cell(dialect: Dialect) -> str:
    ends = rf"\x{ord(dialect.delimiter):02x}\r\n"
    return f'(?:"[^"]*(?:""[^"]*)*"|[^"{ends}][^{ends}]*)?[{ends}]'


def _unspaced(chunk: str, dialect: Dialect) -> str:
    if not dialect.is_spaced or dialect.quoting is False:
        return chunk.replace(f"{dialect.delimiter} ", dialect.delimiter) if dialect.is_spaced else chunk
    return re.sub(rf'(?:({re.escape(dialect.delimiter)}) ?|(?<![^\r\n]))("(?:[^"]++|"")*+"?)?', r"\1\2", chunk)


def _bad_quote(chunk: str, dialect: Dialect, where: str, line: int, problem: str) -> ConfigError:
    chunk, cell, start = _unspaced(chunk, dialect), re.compile(_cell(dialect)), 0
    while found := cell.match(chunk, start):
        start = found.end()
    line += len(re.findall(r"\r\n?|\n", chunk[:start]))
    near = f", near {chunk[start : start + 40]!r}"
    return data_error(f"{where}: line {line:,}: {problem}", near, f". {_NO_QUOTING}", instead="")


def _parsed(data: bytes, dialect: Dialect, where: str, line: int, on_ragged: OnRagged) -> tuple[pa.Table, int]:
    """The rows, and the number of the line after them."""
    ragged: list[Any] = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "skip"

    names = list(map(str, range(dialect.width)))
    try:
        rows = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, skip_rows=1, column_names=names),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quoting is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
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
        raise data_error(f"{where}: this is not CSV. ", error, instead=f"Look from line {line:,} on.") from None
    spans = np.ones(len(rows) + len(ragged), np.int64)  # how many lines each row takes
    kept = np.delete(np.arange(len(spans)), [row.number - 2 for row in ragged])
    if b'"' in data and np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) > len(spans) + 1:
        spans[kept] += sum(pc.count_substring(cells, "\n").fill_null(0).to_numpy() for cells in rows.columns)
        _refuse_swallowed_rows(data, dialect, where, line + int((spans > 1).argmax()))
    lines = line + spans.cumsum() - spans
    for row in ragged:
        if row.text.strip(f" \t\x1a{dialect.delimiter}"):
            on_ragged(at := int(lines[row.number - 2]), _ragged(row.actual_columns, dialect, f"{where}: line {at:,}"))
    return rows.append_column(LINE, pa.array(lines[kept])), line + int(spans.sum())


def _refuse_swallowed_rows(data: bytes, dialect: Dialect, where: str, line: int) -> None:
    """Text often holds commas and semicolons, but hardly a whole row's worth of tabs on each of its lines."""
    if dialect.quoting or dialect.delimiter in ",; " or dialect.width == 1:
        return
    if all(row.count(dialect.delimiter.encode()) == dialect.width - 1 for row in data.splitlines()[1:] if row):
        raise ConfigError(
            f"{where}: line {line:,}: quotes join several lines, each of which looks like a whole row. "
            f"{_NO_QUOTING} If they are one value, set it to true."
        )


def _ragged(count: int, dialect: Dialect, where: str) -> ConfigError:
    return ConfigError(
        f"{where} has {count} cell(s), and the header has {dialect.width}. Put quotes around a value that holds "
        f"{dialect.delimiter!r}, or leave out rows around the table with 'file.skip_rows' and 'file.skip_last'."
    )
