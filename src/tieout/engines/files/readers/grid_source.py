"""Grids as one table. They are read once for their types, and again for their rows. What is unclear is refused."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.config.files import FileReading
from tieout.engines.batches import text_batch
from tieout.engines.files import columns
from tieout.engines.files.readers.grid import UNNAMED_FIRST, Grid
from tieout.engines.files.readers.header import FIGURE
from tieout.engines.files.readers.spellings import (
    COMMA,
    DAY_FIRST,
    DECIMAL,
    FLOAT,
    IN_CSV,
    MONTH_FIRST,
    NO_CENTURY,
    POINT,
    SCIENTIFIC,
    Spelling,
)
from tieout.engines.files.readers.type_inference import AMBIGUOUS_PAIRS, TypeInference, fitting, trimmed
from tieout.engines.files.rows import RowSource
from tieout.errors import ConfigError, data_error
from tieout.model.selection import OtherSide
from tieout.types.cells import concatenated
from tieout.types.column import AMOUNTS, Kind

_TOTAL = re.compile(r"(?i) *(grand )?(totals?|sum):? *")
_NAMES_A_SUM = r"(?i)(\b|sub)totals?\b|\bsum\b"
_TAIL_ROWS = 200
_SMALL = 20  # whole numbers below this add up by chance


def grid_source(grids: Sequence[Grid], settings: FileReading, other: OtherSide) -> RowSource:
    first, names = grids[0], grids[0].names
    for grid in grids:
        if odd := set(grid.names) ^ set(names):
            problem = f"{grid.where} and {first.where} have different columns"
            raise data_error(problem, f": only one has '{min(odd)}'", ".", "")
    kinds = {name: kind for name in names if (kind := other.kind_of(name))}
    named = {name: columns.column(name, kind) for name, kind in kinds.items() if kind is Kind.TEXT}
    named |= columns.chosen(names, settings.types)
    stored = {pair for grid in grids for pair in (grid.stored or {}).items()}
    inferences = {
        name: TypeInference(name, _candidates(settings, (name, float) in stored, kinds.get(name)), named.get(name))
        for name in names
    }
    count, tails, subtotals = 0, [], []
    for grid in grids:
        tail, tail_lines = list[pa.RecordBatch](), pa.array([], pa.int64())
        for batch, lines in grid.rows(settings):
            count += len(batch)
            for name, inference in inferences.items():
                inference.add(batch[name], grid.where, partial(_place, grid, lines))
            tail = [concatenated([*tail, batch[-_TAIL_ROWS:]])[-_TAIL_ROWS:]]
            tail_lines = pa.concat_arrays([tail_lines, lines[-_TAIL_ROWS:]])[-_TAIL_ROWS:]
        if tail and settings.skip_last is None and _ends_in_totals(grid, tail[0], settings):
            tails.append(f"{grid.where}: {_place(grid, lines, -1)}")
        if tail and settings.skip_last != 0 and (found := _subtotal(tail[0], settings)) is not None:
            subtotals.append(f"{grid.where}: {_place(grid, tail_lines, found)}")
    if not first.header.names[0] and not inferences[UNNAMED_FIRST].has_values:  # a table that starts in column B
        del inferences[UNNAMED_FIRST]
    if settings.header and settings.skip_rows is None:
        _refuse_values_as_header(first, inferences, count)
    for name, inference in inferences.items():
        if inference.named or kinds.get(name) in AMOUNTS:
            continue
        is_list = inference.candidates == [COMMA] and first.delimiter == "," and not settings.decimal  # as "1,2"
        # Digits that a sheet stores as text are codes, such as 4711 or 1.10.
        is_code = DECIMAL in inference.candidates and first.stored is not None and name not in dict(stored)
        if is_list or is_code:
            inference.candidates = []
    _refuse_strays(list(inferences.values()))
    if tails:
        advice = "Set 'file.skip_last' to 1 to leave it out, or to 0 to keep it."
        raise ConfigError(f"{tails[0]}, the last, looks like a row of totals. {advice}")
    if subtotals:
        advice = "Leave such rows out with 'file.skip_if', or set 'file.skip_last' to 0 to keep them."
        raise ConfigError(f"{subtotals[0]} looks like a total of the rows above it. {advice}")
    _resolve_ambiguities(list(inferences.values()), first, settings)
    settled = {name: one.result(first.where, other.zone_of(other.named(name))) for name, one in inferences.items()}

    def batches(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch, _ in (rows for grid in grids for rows in grid.rows(settings)):
            yield text_batch([settled[name][1](batch[name]) for name in wanted], wanted)

    return RowSource(tuple(column for column, _ in settled.values()), batches, count)


def _place(grid: Grid, lines: pa.Array, index: int) -> str:
    return f"{grid.unit} {lines[index].as_py():,}"


def _candidates(settings: FileReading, is_stored: bool = False, expected: Kind | None = None) -> list[Spelling]:
    """A fraction that a sheet stores as a number has no separators to guess at."""
    by_mark = {",": (DECIMAL, SCIENTIFIC, POINT), ".": (COMMA,), None: (POINT, COMMA) if is_stored else ()}
    by_order = {True: (MONTH_FIRST,), False: (DAY_FIRST,), None: ()}
    known = (*IN_CSV, FLOAT) if expected is Kind.FLOAT else IN_CSV
    return [one for one in known if one not in (*by_mark[settings.decimal], *by_order[settings.day_first])]


def _refuse_strays(inferences: list[TypeInference]) -> None:
    for inference in inferences:
        if stray := inference.stray:
            what = "numbers" if inference.candidates[0].kind in AMOUNTS else "dates or times"
            raise data_error(
                f"{stray.place} has ",
                f"{stray.value!r:.60}",
                f" in '{inference.name}', which otherwise holds {what}. If the row is not data, leave it out with "
                "'file.skip_if', or at the end with 'file.skip_last'. If the value means NULL, list it in "
                "'file.nulls'. To keep it, make the column text in 'file.types'.",
            )


def _refuse_values_as_header(grid: Grid, inferences: Mapping[str, TypeInference], count: int) -> None:
    """A header is a row that breaks a column of numbers or dates. A first row that breaks none is one of values."""
    typed = [name for name, one in inferences.items() if one.has_values and one.candidates]
    fits = [bool(fitting(IN_CSV, pa.array([name]))) for name in (typed if count else inferences)]
    codes = (one for one in inferences.values() if not one.candidates and FIGURE.fullmatch(one.example or ""))
    fits += [bool(FIGURE.fullmatch(one.name)) for one in codes]  # such as 01067
    if FIGURE.fullmatch(grid.header.names[0]) or (any(fits) and (all(fits) or not count)):
        raise ConfigError(
            f"{grid.where}: row {grid.header.place + 1} looks like values, and not like a header. If there is no "
            f"header, set 'file.header' to false. If this is one, set 'file.skip_rows' to {grid.header.place}."
        )


def _ends_in_totals(grid: Grid, tail: pa.RecordBatch, settings: FileReading) -> bool:
    """A label in a column of text breaks no type. But then each number in its row is the sum of those above."""
    last = {name: cell for name in grid.names if (cell := trimmed(tail[name][-1:])[0].as_py())}
    if len(grid.names) > 1 and _TOTAL.fullmatch(next(iter(last.values()), "")):
        return True
    amounts = [one for one in _candidates(settings) if one.kind in AMOUNTS]

    def numbers(batch: pa.RecordBatch, name: str) -> np.ndarray:
        found = fitting(amounts, cells := trimmed(batch[name]).drop_null())
        return np.asarray(found[0].respell(cells).cast(pa.float64()) if found else [])

    summed = {name: found for name in last if len(found := numbers(tail, name))}
    if not any(np.count_nonzero(found) > 2 for found in summed.values()) or len(summed) == len(grid.names):
        return False
    if any(len(found) < 3 or 0 != found[-1] - found[-2] == found[-2] - found[-3] for found in summed.values()):
        return False  # 1, 2, 3 only counts up
    totals = np.array([found[-1] for found in summed.values()])
    if len(tail) < 4 and _may_be_chance(totals):
        return False
    above = np.array([found[:-1].sum() for found in summed.values()])
    if len(tail) == _TAIL_ROWS and all(abs(totals) >= abs(above)):  # worth another reading
        above = np.sum([[numbers(rows, name).sum() for name in summed] for rows, _ in grid.rows(settings)], 0) - totals
    return bool(np.allclose(above, totals, rtol=1e-11, atol=0))


def _subtotal(tail: pa.RecordBatch, settings: FileReading) -> int | None:
    """A row that calls itself a total, and whose numbers are the sums of the rows just above it."""
    labelled = reduce(
        pc.or_, (pc.match_substring_regex(cells, _NAMES_A_SUM).fill_null(False) for cells in tail.columns)
    )
    if not labelled.true_count:
        return None
    amounts, rows = [one for one in _candidates(settings) if one.kind in AMOUNTS], []
    for cells in map(trimmed, tail.columns):
        if found := fitting(amounts, cells.drop_null()):
            rows.append(found[0].respell(cells).cast(pa.float64()).to_numpy(zero_copy_only=False))
    numbers = np.array(rows).reshape(-1, len(tail)).T
    for place in np.flatnonzero(labelled).tolist():
        stated = numbers[place, filled := ~np.isnan(numbers[place])]
        runs = np.nancumsum(numbers[:place, filled][::-1], axis=0)
        has_gaps = tail[place : place + 1].drop_null().num_rows == 0
        is_sum = np.isclose(runs[1:], stated, rtol=1e-11, atol=0).all(axis=1).any()
        if is_sum and stated.any() and (has_gaps or not _may_be_chance(stated)):
            return int(place)
    return None


def _may_be_chance(totals: np.ndarray) -> bool:
    return bool(len(totals) == 1 and totals[0].is_integer() and abs(totals[0]) < _SMALL)


def _resolve_ambiguities(inferences: list[TypeInference], grid: Grid, settings: FileReading) -> None:
    """Read an ambiguous column in the format that the file's other columns show. If they show none, refuse it."""
    shows_commas = any(one.candidates == [COMMA] and one.has_commas for one in inferences)
    for inference in inferences:
        if inference.candidates == [COMMA] and not (shows_commas or settings.decimal or inference.named):
            raise _two_ways(grid, inference, inference.example, COMMA)  # 100.200.300 may be a code
    for one, rival in AMBIGUOUS_PAIRS:
        alive = ({one, rival} & set(inference.candidates) for inference in inferences)
        shown = {spelling for spellings in alive if len(spellings) == 1 for spelling in spellings}
        for inference in inferences:
            if one not in inference.ambiguous or not {one, rival} <= set(inference.candidates):
                continue
            if DECIMAL in inference.candidates and grid.delimiter != ";" and shown != {COMMA}:
                continue  # 1.234 is what it seems, outside the countries that put ';' between cells
            if len(shown) != 1:
                raise _two_ways(grid, inference, inference.ambiguous[one], one)
            inference.candidates = list(shown)
    for inference in inferences:
        if inference.has_values and inference.candidates[:1] == [NO_CENTURY]:
            raise data_error(
                f"{grid.where}: ",
                f"'{inference.example}'",
                f" in '{inference.name}' looks like a date with no century. "
                "Save it with a four-digit year, or make the column text in 'file.types'.",
            )


def _two_ways(grid: Grid, inference: TypeInference, value: str | None, spelling: Spelling) -> ConfigError:
    fix = "'file.decimal' to '.' or ','" if spelling.kind in AMOUNTS else "'file.day_first' to true or false"
    return data_error(
        f"{grid.where}: ",
        f"'{value}'",
        f" in '{inference.name}' can be read in two ways, and no other value tells which. "
        f"Set {fix}, or make the column text in 'file.types'.",
    )
