"""Reading CSV files that have no manifest. They are read once for their types, and again for their rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.files import FileReading
from tieout.engines.batches import text_batch
from tieout.engines.files import columns
from tieout.engines.files.csv_rows import Dialect, cell_batches
from tieout.engines.files.rows import RowSource
from tieout.engines.files.spellings import (
    COMMA,
    DAY_FIRST,
    DECIMAL,
    IN_CSV,
    MONTH_FIRST,
    NO_CENTURY,
    POINT,
    SCIENTIFIC,
    Spelling,
)
from tieout.engines.files.store import File
from tieout.engines.files.type_inference import AMBIGUOUS_PAIRS, TypeInference, trimmed
from tieout.errors import ConfigError, data_error

UNNAMED_FIRST = "column_1"  # pandas and R leave the name of their index empty
_TOTAL = re.compile(r"(?i) *(grand )?(totals?|sum):? *")
_UNIT = re.compile(r" *([$€£¥%]|[(\[]\D{1,12}[)\]]) *")
_WITH_A_POINT = (DECIMAL, SCIENTIFIC, POINT)
_HEAD_CHARACTERS = 131_000  # just under the csv module's limit on a cell
_HEAD_ROWS = 200
_DELIMITERS = ",;\t|"
_FIGURE = re.compile(r"-?\d[-\d.,:/ ]*")


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: tuple[str, ...]  # empty for a column that has none
    rows: int  # up to and including the header
    characters: int
    is_spaced: bool


def csv_source(files: Sequence[File], settings: FileReading) -> RowSource:
    headers = [_header(file, settings) for file in files]
    names = _names(headers[0])
    for file, header in zip(files, headers, strict=True):
        if odd := set(_names(header)) ^ set(names):
            raise data_error(
                f"{file} and {files[0].name} have different columns", f": only one has '{min(odd)}'", ".", ""
            )

    def cells() -> Iterator[tuple[File, pa.RecordBatch]]:
        for file, header in zip(files, headers, strict=True):
            yield from ((file, batch) for batch in _above_the_footer(file, _rows(file, header, settings), settings))

    named, delimiter = columns.chosen(names, settings.types), headers[0].delimiter
    inferences = {name: TypeInference(name, _candidates(settings), named.get(name)) for name in names}
    count, where = 0, str(files[0])
    for file, batch in cells():
        count += len(batch)
        for name, inference in inferences.items():
            inference.add(batch[name], str(file))
    if not headers[0].names[0] and not inferences[UNNAMED_FIRST].has_values:  # a table that starts in column B
        del inferences[UNNAMED_FIRST]
    if delimiter == "," and not settings.decimal:  # here "1,2" is as likely a list as a number
        for inference in inferences.values():
            if inference.candidates == [COMMA] and not inference.named:
                inference.candidates = []
    _resolve_ambiguities(list(inferences.values()), delimiter, where)
    settled = {name: inference.result(where) for name, inference in inferences.items()}

    def batches(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (text_batch([settled[name][1](batch[name]) for name in wanted], wanted) for _, batch in cells())

    return RowSource(tuple(column for column, _ in settled.values()), batches, count)


def _names(header: Header) -> list[str]:
    return [header.names[0] or UNNAMED_FIRST, *filter(None, header.names[1:])]


def _rows(file: File, header: Header, settings: FileReading) -> Iterator[pa.RecordBatch]:
    kept = [place for place, name in enumerate(header.names) if name or not place]
    unnamed = [place for place, name in enumerate(header.names) if place and not name]
    dialect = Dialect(header.delimiter, len(header.names), settings.nulls, is_spaced=header.is_spaced)
    with file.text(settings.encoding) as text:
        text.read(header.characters)
        for number, batch in enumerate(cell_batches(text, dialect, str(file), header.rows)):
            if not number and settings.skip_rows is None:
                _refuse_units(file, header, batch)
            for place in unnamed:
                if trimmed(batch[place]).null_count < len(batch):
                    raise ConfigError(
                        f"{file}: column {place + 1} has values, but no name in row {header.rows}. "
                        "Name it. If the header is another row, set 'file.skip_rows'."
                    )
            if trimmed(batch[0]).null_count:  # a spreadsheet saves a blank row as a row of delimiters
                batch = batch.filter(reduce(pc.or_, (trimmed(cells).is_valid() for cells in batch.columns)))
            yield batch.select(kept).rename_columns(_names(header))


def _refuse_units(file: File, header: Header, batch: pa.RecordBatch) -> None:
    cells = [cell for row in batch[:1].to_pylist() for cell in row.values() if cell]
    if cells and not batch[0][0].as_py() and all(map(_UNIT.fullmatch, cells)):
        raise data_error(
            f"{file}: the row under the header holds only units",
            f", such as '{cells[0]}'",
            f". List them in 'file.nulls' to leave it out, or set 'file.skip_rows' to {header.rows - 1} to keep it.",
            instead="",
        )


def _above_the_footer(file: File, batches: Iterator[pa.RecordBatch], settings: FileReading) -> Iterator[pa.RecordBatch]:
    """Drop `skip_last` rows. Refuse a row of totals, which would double every sum."""
    count = settings.skip_last or 0
    held: list[pa.RecordBatch] = []
    last: list[str | None] = []
    for batch in filter(len, batches):
        rows = pa.concat_batches([*held, batch]) if count else batch
        cut = max(len(rows) - count, 0)
        held, last = [rows[cut:]], [cells[-1].as_py() for cells in rows.columns]
        yield rows[:cut]
    label = next(filter(None, last), "")
    if settings.skip_last is None and _TOTAL.fullmatch(label) and len(last) > 1:
        raise data_error(
            f"{file}: the last row ",
            f"starts with '{label}', and ",
            "looks like a row of totals. Set 'file.skip_last' to 1 to leave it out, or to 0 to keep it.",
            instead="",
        )


def _candidates(settings: FileReading) -> list[Spelling]:
    by_mark: dict[str | None, tuple[Spelling, ...]] = {",": _WITH_A_POINT, ".": (COMMA,), None: ()}
    by_order = {True: (MONTH_FIRST,), False: (DAY_FIRST,), None: ()}
    return [one for one in IN_CSV if one not in (*by_mark[settings.decimal], *by_order[settings.day_first])]


def _resolve_ambiguities(inferences: list[TypeInference], delimiter: str, where: str) -> None:
    """Read an ambiguous column in the format that the file's other columns show. If they show none, refuse it."""
    for one, rival in AMBIGUOUS_PAIRS:
        alive = ({one, rival} & set(inference.candidates) for inference in inferences)
        shown = {spelling for spellings in alive if len(spellings) == 1 for spelling in spellings}
        for inference in inferences:
            if one not in inference.ambiguous or not {one, rival} <= set(inference.candidates):
                continue
            if DECIMAL in inference.candidates and delimiter != ";" and shown != {COMMA}:
                continue  # 1.234 is what it seems, outside the countries that put ';' between cells
            if len(shown) != 1:
                fix = "'file.decimal' to '.' or ','" if one is POINT else "'file.day_first' to true or false"
                raise data_error(
                    f"{where}: ",
                    f"'{inference.ambiguous[one]}'",
                    f" in '{inference.name}' can be read in two ways, and no other value "
                    f"tells which. Set {fix}, or make the column text in 'file.types'.",
                )
            inference.candidates = list(shown)
    for inference in inferences:
        if inference.has_values and inference.candidates[:1] == [NO_CENTURY]:
            raise data_error(
                f"{where}: ",
                f"'{inference.example}'",
                f" in '{inference.name}' looks like a date with no century. "
                "Save it with a four-digit year, or make the column text in 'file.types'.",
            )


def _header(file: File, settings: FileReading) -> Header:
    """Find the delimiter and the header row."""
    with file.text(settings.encoding) as text:
        head, where = text.read(_HEAD_CHARACTERS), str(file)
    if "\0" in head.partition("\n")[0]:
        raise ConfigError(f"{where}: this is not UTF-8 text. Save it as UTF-8, or set 'file.encoding', as utf-16.")
    stated = head[4] if head.lower().startswith("sep=") and head[5:6] in ("\r", "\n") else None  # Excel's
    is_told = settings.skip_rows is not None
    place = settings.skip_rows or int(bool(stated))
    readings = {
        mark: _head_rows(head, mark, place + _HEAD_ROWS) for mark in settings.delimiter or stated or _DELIMITERS
    }
    below = {mark: [row for row, _ in rows[place:]] for mark, rows in readings.items()}
    delimiter = max(below, key=lambda mark: _regularity(below[mark][:1] if is_told else below[mark]))
    rows = readings[delimiter]
    place += 0 if is_told else _above_the_header(below[delimiter], where)
    if place >= len(rows) or not any(rows[place][0]):
        raise ConfigError(f"{where}: there is no header row.")
    (cells, end), start = rows[place], rows[place - 1][1] if place else 0
    columns.refuse_too_many(len(cells), where)
    if end >= _HEAD_CHARACTERS:
        raise ConfigError(f"{where}: the header does not end within {_HEAD_CHARACTERS:,} characters.")
    if not is_told and _FIGURE.fullmatch(cells[0]):
        raise ConfigError(
            f"{where}: row {place + 1} looks like values, and not like a header. "
            f"Add a header, or if this is one, set 'file.skip_rows' to {place}."
        )
    if repeated := [name for name, count in Counter(filter(None, cells)).items() if count > 1]:
        raise data_error(
            f"{where}: the header, row {place + 1}, has two columns named ",
            f"'{repeated[0]}'",
            ". Rename one.",
            "alike",
        )
    is_spaced = 0 < head[start:end].count(delimiter) == head[start:end].count(f"{delimiter} ")
    return Header(delimiter, tuple(cells), place + 1, end, is_spaced)


def _head_rows(head: str, delimiter: str, count: int) -> list[tuple[list[str], int]]:
    """Each row's cells, and where it ends."""
    lines = io.StringIO(head, newline="")
    rows = islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "), count)
    return [([cell.strip() for cell in row], lines.tell()) for row in rows]


def _width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """The right delimiter gives the most rows of one width. Decimal commas give that too, but not in the header."""
    width = _width(rows)
    return (sum(len(row) == width for row in rows), width) if width > 1 else (0, 0)


def _above_the_header(rows: list[list[str]], where: str) -> int:
    """A title fills one cell. Notes leave cells empty, and end with a blank row."""
    width, filled = _width(rows), [sum(map(bool, row)) for row in rows]
    for place, row in enumerate(rows):
        if not filled[place]:
            continue
        is_title = filled[place] == 1 and bool(row[0]) and width > 1 and any(filled[place + 1 :])
        gap = next((later for later in range(place, min(place + 10, len(rows))) if not filled[later]), place)
        after_gap = next(filter(None, filled[gap:]), 0)
        has_holes = len(row) < width or not all(row[1:width])
        if not is_title and not (gap > place and has_holes and max(filled[place:gap]) < after_gap):
            if place == 1 and len(rows[0]) == 1 and filled[0] and not _heads_figures(row, rows[2:]):
                raise ConfigError(
                    f"{where}: row 1 may be a title, or the header of a single column. "
                    "Set 'file.skip_rows' to 1 for a title, and to 0 for a header."
                )
            return place
    return len(rows)


def _heads_figures(header: list[str], rows: list[list[str]]) -> bool:
    pairs = (pair for row in rows for pair in zip(header, row, strict=False))
    return any(_FIGURE.fullmatch(cell) and not _FIGURE.fullmatch(name) for name, cell in pairs)
