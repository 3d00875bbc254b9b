"""Finding the delimiter and the header of a CSV file that someone else wrote."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import IO

from tieout.config.files import FileReading
from tieout.engines.files.columns import refuse_too_many
from tieout.errors import ConfigError

_HEAD_CHARACTERS = 131_000  # just under the csv module's limit on a cell
_HEAD_ROWS = 200
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: tuple[str, ...]  # empty for a column that has none
    rows: int  # up to and including the header
    characters: int


def find_header(text: IO[str], settings: FileReading, where: str) -> Header:
    head = text.read(_HEAD_CHARACTERS)
    if "\0" in head.partition("\n")[0]:
        raise ConfigError(f"{where}: this is not UTF-8 text. Save it as UTF-8, or set 'file.encoding', as utf-16.")
    stated = head[4] if head.lower().startswith("sep=") and head[5:6] in ("\r", "\n") else None  # Excel's
    skip = settings.skip_rows if settings.skip_rows is not None else int(bool(stated))
    choices = settings.delimiter or stated or _DELIMITERS
    delimiter = max(choices, key=lambda mark: _regularity(_rows(head, mark)[skip : skip + _HEAD_ROWS]))
    rows = _rows(head, delimiter)
    place = skip if settings.skip_rows is not None else skip + _above_the_header([row for row, _ in rows[skip:]])
    if place >= len(rows) or not any(rows[place][0]):
        raise ConfigError(f"{where}: there is no header row.")
    cells, end = rows[place]
    refuse_too_many(len(cells), where)
    if end >= _HEAD_CHARACTERS:
        raise ConfigError(f"{where}: the header does not end within {_HEAD_CHARACTERS:,} characters.")
    if repeated := [name for name, count in Counter(filter(None, cells)).items() if count > 1]:
        raise ConfigError(f"{where}: the header, row {place + 1}, has two columns named '{repeated[0]}'. Rename one.")
    return Header(delimiter, tuple(cells), place + 1, end)


def _rows(head: str, delimiter: str) -> list[tuple[list[str], int]]:
    """Each row's cells, and where it ends."""
    lines = io.StringIO(head, newline="")
    rows = islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "), 1000 + _HEAD_ROWS)
    return [([cell.strip() for cell in row], lines.tell()) for row in rows]


def _width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _regularity(placed: list[tuple[list[str], int]]) -> tuple[int, int]:
    """The right delimiter gives the most rows of one width. Decimal commas give that too, but not in the header."""
    rows = [row for row, _ in placed]
    width = _width(rows)
    return (sum(len(row) == width for row in rows), width) if width > 1 else (0, 0)


def _above_the_header(rows: list[list[str]]) -> int:
    """Titles and notes fill one cell, or else few cells with a blank row after them."""
    width = _width(rows[:_HEAD_ROWS])
    filled = [sum(map(bool, row)) for row in rows[:_HEAD_ROWS]]
    for place, row in enumerate(rows[: len(filled)]):
        # One cell over rows of numbers with a decimal comma is the header of one column, and no title.
        following = next((other for other in rows[place + 1 :] if any(other)), [])
        is_over_numbers = bool(following) and all(cell.lstrip("-").isdigit() for cell in following)
        is_title = filled[place] == 1 and width > 1 and bool(row[0]) and not (is_over_numbers and len(row) == 1)
        gap = next((later for later in range(place, min(place + 10, len(filled))) if not filled[later]), place)
        after = next((count for count in filled[gap:] if count), 0)
        is_note = (
            gap > place and max(filled[place:gap]) < after and not all(row[1:width] if len(row) >= width else [""])
        )
        if filled[place] and not (following and (is_title or is_note)):
            return place
    return len(rows)
