"""Finding the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from typing import NamedTuple

from tieout.config.files import FileReading
from tieout.engines.files import columns
from tieout.errors import ConfigError, data_error

HEAD_ROWS = 200
FIGURE = re.compile(r"-?\d[-\d.,:/ ]*")


class Header(NamedTuple):
    place: int  # how many rows are above it
    names: tuple[str, ...]  # empty for a column that has none


def find_header(rows: list[list[str]], first: int, settings: FileReading, where: str) -> Header:
    """Looks from `first` on. With `header: false`, this is the first row of values, and columns are numbered."""
    is_told = settings.skip_rows is not None or not settings.header
    place = first if is_told else first + _above_the_header(rows[first:], where)
    if place >= len(rows) or not any(names := rows[place]):
        raise ConfigError(f"{where}: there is no header row.")
    columns.refuse_too_many(len(names), where)
    if not settings.header:
        names = [f"column_{number}" for number in range(1, len(names) + 1)]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise data_error(
            f"{where}: the header, row {place + 1}, has two columns named ",
            f"'{repeated[0]}'",
            ". Rename one. If the file has no header, set 'file.header' to false.",
            "alike",
        )
    return Header(place, tuple(names))


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _above_the_header(rows: list[list[str]], where: str) -> int:
    """A title fills one cell. Notes leave cells empty, and end with a blank row."""
    width, filled = usual_width(rows), [sum(map(bool, row)) for row in rows]
    for place, row in enumerate(rows):
        if not filled[place]:
            continue
        is_title = filled[place] == 1 and max(filled[place:]) > (1 if row[0] else 2) and width > 1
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
    return any(FIGURE.fullmatch(cell) and not FIGURE.fullmatch(name) for name, cell in pairs)
