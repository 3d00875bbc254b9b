"""Finding the delimiter and the header of a CSV file that someone else wrote."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import IO

from tieout.config.files import FileReading
from tieout.engines.files.columns import refuse_too_many
from tieout.errors import ConfigError, data_error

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


def find_header(text: IO[str], settings: FileReading, where: str) -> Header:
    head = text.read(_HEAD_CHARACTERS)
    if "\0" in head.partition("\n")[0]:
        raise ConfigError(f"{where}: this is not UTF-8 text. Save it as UTF-8, or set 'file.encoding', as utf-16.")
    stated = head[4] if head.lower().startswith("sep=") and head[5:6] in ("\r", "\n") else None  # Excel's
    is_told = settings.skip_rows is not None
    place = settings.skip_rows or int(bool(stated))
    readings = {mark: _rows(head, mark, place + _HEAD_ROWS) for mark in settings.delimiter or stated or _DELIMITERS}
    below = {mark: [row for row, _ in rows[place:]] for mark, rows in readings.items()}
    delimiter = max(below, key=lambda mark: _regularity(below[mark][:1] if is_told else below[mark]))
    rows = readings[delimiter]
    place += 0 if is_told else _above_the_header(below[delimiter], where)
    if place >= len(rows) or not any(rows[place][0]):
        raise ConfigError(f"{where}: there is no header row.")
    (cells, end), start = rows[place], rows[place - 1][1] if place else 0
    refuse_too_many(len(cells), where)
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


def _rows(head: str, delimiter: str, count: int) -> list[tuple[list[str], int]]:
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
