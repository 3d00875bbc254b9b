"""Reading CSV files that have no manifest. They are read once for their types, and again for their rows."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.files import FileReading
from tieout.engines.batches import text_batch
from tieout.engines.files import columns
from tieout.engines.files.csv_header import Header, find_header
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
from tieout.engines.files.streams import File
from tieout.engines.files.type_inference import AMBIGUOUS_PAIRS, TypeInference, trimmed
from tieout.errors import ConfigError, data_error

UNNAMED_FIRST = "column_1"  # pandas and R leave the name of their index empty
_TOTAL = re.compile(r"(?i) *(grand )?(totals?|sum):? *")
_UNIT = re.compile(r" *([$€£¥%]|[(\[]\D{1,12}[)\]]) *")
_WITH_A_POINT = (DECIMAL, SCIENTIFIC, POINT)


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


def _header(file: File, settings: FileReading) -> Header:
    with file.text(settings.encoding) as text:
        return find_header(text, settings, str(file))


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
