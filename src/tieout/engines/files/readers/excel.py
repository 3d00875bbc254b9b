"""One sheet of an Excel workbook, as a grid. It is parsed once, and its cells wait on disk."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import IO, Any

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell.read_only import EMPTY_CELL

from tieout.config.files import FileReading
from tieout.engines.files import columns
from tieout.engines.files.readers.csv_rows import LINE, OnRagged
from tieout.engines.files.readers.grid import UNNAMED_FIRST, Grid
from tieout.engines.files.readers.header import HEAD_ROWS, find_header
from tieout.engines.files.readers.spellings import clock
from tieout.engines.files.store import File
from tieout.engines.spill import Spill
from tieout.errors import ConfigError, TieoutError, data_error, suggestion
from tieout.types.values import plain

MAX_WORKBOOK_BYTES = 100_000_000
MAX_SHEET_CELLS = 20_000_000  # with the empty ones, which take no room in the file
_ROWS_AT_ONCE = 2000
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_CODE_FORMAT = re.compile(r"0(?:[- ]?0)+")
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")  # how Excel stores a control character

warnings.filterwarnings("ignore", module=r"openpyxl\.")  # about styles and features that saving would lose


def sheet_grid(file: File, settings: FileReading) -> Grid:
    spill, head, first = Spill(), list[list[str | None]](), settings.skip_rows or 0
    filled, seen, stored = set[int](), set[tuple[int, type]](), _stored_rows(file, settings)
    where = str(file)
    while some := list(islice(stored, _ROWS_AT_ONCE)):
        where, rows = some[0][0], [[_text(cell, settings) for cell in row] for _, row in some]
        filled |= {place for row in rows for place, text in enumerate(row) if text}
        seen |= {(place, type(cell.value)) for _, row in some for place, cell in enumerate(row)}
        head += rows[: first + HEAD_ROWS - len(head)]
        spill.append(pa.record_batch({"row": pa.array(rows, pa.list_(pa.string()))}))
    places = range(min(filled, default=0), max(filled, default=-1) + 1)
    columns.refuse_too_many(len(places), where)
    padded = [[(row[place] or "").strip() if place < len(row) else "" for place in places] for row in head]
    header = find_header(padded, first, settings, where)

    def batches(_: OnRagged) -> Iterator[pa.RecordBatch]:
        for number, batch in enumerate(spill):
            rows = pc.list_slice(batch[0], places.start, places.stop, return_fixed_size_list=True)
            cells = {str(place): pc.list_element(rows, place) for place in range(len(places))}
            lines = pa.array(range(number * _ROWS_AT_ONCE + 1, number * _ROWS_AT_ONCE + len(batch) + 1))
            yield pa.record_batch(cells | {LINE: lines}).filter(pc.greater(lines, header.place + settings.header))

    named = [(place, name or UNNAMED_FIRST) for place, name in zip(places, header.names, strict=True)]
    numbers = {name: held for held in (int, float) for place, name in named if (place, held) in seen}
    return Grid(where, "row", header, batches, stored=numbers)


def _stored_rows(file: File, settings: FileReading) -> Iterator[tuple[str, tuple[Any, ...]]]:
    with file.binary() as stream:
        try:
            yield from _checked_rows(stream, str(file), settings)
        except (TieoutError, MemoryError):
            raise
        except Exception as error:  # openpyxl has no class of its own for a faulty file
            raise data_error(f"{file} is damaged, or is not an Excel workbook. ", error, instead="") from None


def _checked_rows(stream: IO[bytes], where: str, settings: FileReading) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Every row from the first, with the sheet's label. Refuses a cell that has no value to give."""
    if stream.read(4) == _OLD_OR_LOCKED:
        raise ConfigError(f"{where} has a password, or is in the old .xls format. Save it as .xlsx, with no password.")
    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ConfigError(f"{where} is over {MAX_WORKBOOK_BYTES:,} bytes unpacked, the limit. Save it as CSV.")
        # Programs that cannot calculate store nothing or 0 for a formula, and ask Excel to do it on opening.
        is_stale = any(b'fullCalcOnLoad="1"' in archive.read(n) for n in archive.namelist() if n == "xl/workbook.xml")
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)

    @cache
    def formulas() -> Iterator[tuple[int, tuple[Any, ...]]]:
        return enumerate(_rows(openpyxl.load_workbook(stream, read_only=True, keep_links=False)[sheet.title]))

    with closing(book):
        sheet, count = _chosen_sheet(book, settings.sheet, where), 0
        where = f"{where}, sheet '{sheet.title}'"
        for number, row in enumerate(_rows(sheet)):
            if (count := count + len(row) + 1) > MAX_SHEET_CELLS:
                raise ConfigError(f"{where} has over {MAX_SHEET_CELLS:,} cells, the limit. Save it as CSV.")
            written: tuple[Any, ...] = ()
            for place, cell in enumerate(row):
                if cell.data_type == "e" and cell.value not in settings.nulls:
                    advice = ". Correct it, or list it in 'file.nulls' to read it as NULL."
                    raise data_error(f"{where}: cell {cell.coordinate} holds ", cell.value, advice, "an error")
                if cell is EMPTY_CELL or cell.data_type != "n" or cell.value not in (None, 0 if is_stale else None):
                    continue
                written = written or next(cells for at, cells in formulas() if at == number)
                if written[place].data_type == "f":
                    raise ConfigError(
                        f"{where}: the formula in cell {cell.coordinate} has no stored value. "
                        "Open the workbook in Excel or LibreOffice, recalculate it, and save it."
                    )
            yield where, row


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state too small a range, and the rows past it would be lost
    yield from sheet.iter_rows()


def _chosen_sheet(book: Any, name: str | None, where: str) -> Any:
    sheets = {sheet.title.casefold(): sheet for sheet in book.worksheets}
    if name is not None:
        if name.casefold() not in sheets:
            raise ConfigError(f"{where}: there is no sheet '{name}'.{suggestion(name, book.sheetnames)}")
        return sheets[name.casefold()]
    filled = [one for one in sheets.values() if any(cell.value is not None for row in _rows(one) for cell in row)]
    if len(filled) > 1:
        titles = ", ".join(f"'{sheet.title}'" for sheet in filled)
        raise ConfigError(f"{where} has several filled sheets: {titles}. Name one in 'file.sheet'.")
    return (filled or book.worksheets)[0]


def _text(cell: Any, settings: FileReading) -> str | None:
    match value := cell.value:
        case str():
            return None if value in settings.nulls else _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return str(value).upper()
        case int() | float():
            text = _number(value, cell.number_format)
            return None if text in settings.nulls else text.replace(".", settings.decimal or ".")
        case date() | time():
            return str(value).removesuffix(" 00:00:00")
        case timedelta():
            return clock(Decimal(plain(Decimal(value // timedelta(microseconds=1)).scaleb(-6))))
    return None


def _number(value: float, shown_as: str) -> str:
    """The decimal that was typed. Excel keeps 15 digits, so 0.30000000000000004 is its way of storing 0.3."""
    short = Decimal(f"{value:.15g}")
    is_noise = isinstance(value, float) and len(short.as_tuple().digits) <= 13
    text = plain(short if is_noise else Decimal(repr(value)))
    mask = shown_as.replace("\\", "")
    if _CODE_FORMAT.fullmatch(mask) and text.isdigit() and len(text) <= mask.count("0"):  # 42 shown as 00042
        return mask.replace("0", "{}").format(*text.zfill(mask.count("0")))
    return text
