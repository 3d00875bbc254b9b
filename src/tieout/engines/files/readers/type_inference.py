"""Finding a column's type from all of its values. What does not plainly fit a type stays text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.files.columns import column
from tieout.engines.files.readers import spellings
from tieout.engines.files.readers.spellings import Spelling
from tieout.errors import ConfigError, data_error
from tieout.types.cells import Cells, CellTransform, null_unless, places, unchanged
from tieout.types.column import AMOUNTS, MOMENTS, Column, Kind
from tieout.types.zones import clock_changes, to_utc

_SAMPLE = 32
_FEW = 10  # strays, or more in a long column
_CODE = r"^[\w./+-]*\d[\w./+-]*$"
_BLANKS = " \t\u00a0"


def trimmed(cells: Cells) -> Cells:
    """Trim blanks, and make empty cells NULL, as for every type but text."""
    if _is_trim(cells):
        return cells
    cells = pc.utf8_trim(cells, _BLANKS)
    empty = pc.equal(cells, "")
    return null_unless(pc.invert(empty), cells) if empty.true_count else cells


def _is_trim(cells: Cells) -> bool:
    """A quick test of the bytes: no cell is empty text, and none holds anything like a blank."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    if offsets[0] == offsets[-1] or np.count_nonzero(offsets[1:] == offsets[:-1]) > cells.null_count:
        return False
    codes = np.frombuffer(cells.buffers()[2], np.int8)[offsets[0] : offsets[-1]]  # signed, so non-ASCII is below zero
    return bool(codes.min() > ord(" "))


class Stray(NamedTuple):
    """A value that breaks a column of numbers or dates."""

    place: str
    value: str


class TypeInference:
    """Starts with every spelling as a candidate, and keeps those that the most values fit."""

    def __init__(
        self, name: str, candidates: Sequence[Spelling], named: Column | None = None, tidy: CellTransform = trimmed
    ) -> None:
        self.name, self.named, self._tidy = name, named, tidy
        if named:
            family = next((kinds for kinds in (AMOUNTS, MOMENTS) if named.kind in kinds), {named.kind})
            family = family if named.kind is Kind.FLOAT else family - {Kind.FLOAT}
            if spellings.COMMA in candidates:
                candidates = [*candidates, spellings.LONG_COMMA]
            candidates = [one for one in (*candidates, *spellings.WHEN_NAMED) if one.kind in family]
        self.candidates = list(candidates)
        self.example: str | None = None
        self.has_values = self.has_commas = False
        self._count = self._strays = 0
        self._first_stray: Stray | None = None
        self._records = Counter[str]()  # seen so far, by file
        self.ambiguous: dict[Spelling, str] = {}  # a value that this spelling reads otherwise than its rival does
        self._has_clock = self._has_nanoseconds = False

    @property
    def stray(self) -> Stray | None:
        """The first of a few values that keep this column from being numbers or dates."""
        return self._first_stray if self.candidates else None

    def add(self, cells: Cells, where: str, place: Callable[[int], str] | None = None) -> None:
        """`place` names the row of a cell. By default, records are counted."""
        if not self.candidates and self.has_values:
            return
        before = self._records[where]
        self._records[where] += len(cells)
        cells = (tidied := self._tidy(cells)).drop_null()
        if not len(cells):
            return
        self.has_values, self.example = True, self.example or cells[0].as_py()
        self._count += len(cells)
        if kept := fitting(self.candidates, cells):
            self.candidates = kept
        elif self.candidates and (fits := self._closest(cells)) is not None:
            value = cells.filter(pc.invert(fits))[0].as_py()
            index = pc.index(tidied, value).as_py()
            row = place(index) if place else f"record {before + index + 1:,}"
            if self.named:
                raise self._misfit(where, value, f" It is in {row}.")
            self._first_stray, cells = self._first_stray or Stray(f"{where}: {row}", value), cells.filter(fits)
        if self.candidates == [spellings.COMMA] and not self.has_commas:
            self.has_commas = bool(pc.match_substring(cells, ",").true_count)
        if self.candidates and self.candidates[0].kind not in {*AMOUNTS, Kind.DATE}:
            self._has_clock = self._has_clock or bool(pc.match_substring(cells, ":").true_count)
            self._has_nanoseconds |= self._has_clock and bool(pc.match_substring_regex(cells, r"\.\d{7}").true_count)
        self._note_ambiguities(cells)

    def result(self, where: str, zone: str = "UTC") -> tuple[Column, CellTransform]:
        """The column, and how to bring its cells to the spelling of its kind. `zone` is that of times with none."""
        if not self.candidates or self._strays or not (self.has_values or self.named):
            return self.named or column(self.name, Kind.TEXT), unchanged
        spelling = self.candidates[0]
        kind = Kind.DATE if spelling.kind is Kind.TIMESTAMP and not self._has_clock else spelling.kind
        size, scale = 64 if kind is Kind.INTEGER else None, 9 if self._has_nanoseconds else None
        found = column(self.name, kind, size, scale, loose=spelling.loose and kind is not Kind.DATE)

        def respell(cells: Cells) -> Cells:
            return spelling.respell(self._tidy(cells))

        if not (named := self.named):
            return found, respell
        if named.kind is Kind.DECIMAL or named.kind is Kind.FLOAT:
            return replace(named, loose=named.kind is Kind.FLOAT), lambda cells: self._exactly(respell(cells), where)
        if named.kind in MOMENTS and kind is Kind.INSTANT and named.kind is not Kind.INSTANT and self.has_values:
            raise self._misfit(where, self.example)
        if named.kind is Kind.INSTANT and kind is not Kind.INSTANT and zone != "UTC":
            return replace(named, scale=scale, loose=True), lambda cells: self._placed(respell(cells), where, zone)
        loose = named.kind in (Kind.TIMESTAMP, Kind.INSTANT)
        return replace(named, scale=scale, loose=loose), lambda cells: self._exactly(respell(cells), where)

    def _placed(self, readings: Cells, where: str, zone: str) -> Cells:
        if len(unclear := readings.filter(clock_changes(readings, zone).is_valid())):
            advice = f" It falls in a clock change of {zone}. Give it an offset, or make the column a timestamp."
            raise self._misfit(where, unclear[0].as_py(), advice)
        return to_utc(readings, zone)

    def _exactly(self, cells: Cells, where: str) -> Cells:
        """Refuse a value that the type named in `file.types` would round or cut."""
        assert self.named
        if self.named.kind is Kind.INTEGER:
            cells = pc.replace_substring_regex(pc.replace_substring_regex(cells, r"\.0+$", ""), "^-0$", "0")
            wrong = pc.match_substring(cells, ".")
        elif self.named.kind is Kind.DATE:
            cells = pc.replace_substring_regex(cells, r" 00:00:00(\.0+)?$", "")
            wrong = pc.match_substring(cells, ":")
        elif self.named.kind is Kind.DECIMAL and self.named.size:
            wrong = pc.greater(places(pc.ascii_rtrim(cells, "0")), self.named.scale)
        else:
            return cells
        if wrong.true_count:
            raise self._misfit(where, cells.filter(wrong)[0].as_py())
        return cells

    def _misfit(self, where: str, value: str | None, position: str = "") -> ConfigError:
        assert self.named
        problem = f" in '{self.name}' does not fit its named type, {self.named.declared}.{position}"
        return data_error(f"{where}: ", f"{value!r:.60}", problem)

    def _closest(self, cells: Cells) -> pa.BooleanArray | None:
        """Keep the candidates that the most cells fit, and mark those cells. None if the column is plainly text."""
        candidates, self.candidates = self.candidates, []
        if not self.named and self._count == len(cells):
            sample = cells[:_SAMPLE]
            candidates = [one for one in candidates if one.kind is not Kind.BOOLEAN and one.fits(sample).true_count]
        masks = {one: one.fits(cells) for one in candidates}
        most = max((mask.true_count for mask in masks.values()), default=0)
        closest = [one for one, mask in masks.items() if mask.true_count == most]
        self._strays += len(cells) - most
        others = self._count - self._strays
        if not self.named:
            if not others or closest[0].kind is Kind.BOOLEAN:
                return None
            misfits = cells.filter(pc.invert(masks[closest[0]]))
            has_words = pc.match_substring_regex(misfits, r"[\pL\d]").true_count  # and not only signs, as $ or -
            if self._strays > max(min(others - bool(has_words), _FEW), others // 3):
                return None
            if closest[0] is spellings.INTEGER and not pc.match_substring_regex(misfits, _CODE).false_count:
                return None  # 0042 or 14b among whole numbers shows that they are all codes
        self.candidates = closest
        return masks[closest[0]]

    def _note_ambiguities(self, cells: Cells) -> None:
        for one, rival in AMBIGUOUS_PAIRS:
            is_open = one in self.candidates and rival in self.candidates and one not in self.ambiguous
            if is_open and not any(
                one in _IMPLIED.get(other, ()) and rival in _IMPLIED[other] for other in self.candidates
            ):
                differing = cells.filter(pc.not_equal(one.respell(cells), rival.respell(cells)))
                self.ambiguous |= {one: differing[0].as_py()} if len(differing) else {}


def fitting(candidates: Sequence[Spelling], cells: Cells) -> list[Spelling]:
    """The candidates that fit every cell. A sample is tried first, and implied candidates are not tested."""
    kept: list[Spelling] = []
    for candidate in candidates:
        implied = any(candidate in _IMPLIED.get(other, ()) for other in kept)
        if implied or not (candidate.fits(cells[:_SAMPLE]).false_count or candidate.fits(cells).false_count):
            kept.append(candidate)
    return kept


AMBIGUOUS_PAIRS = ((spellings.POINT, spellings.COMMA), (spellings.DAY_FIRST, spellings.MONTH_FIRST))
_IMPLIED = {
    spellings.INTEGER: (spellings.DECIMAL, spellings.SCIENTIFIC, spellings.POINT, spellings.COMMA),
    spellings.DECIMAL: (spellings.SCIENTIFIC, spellings.POINT),
    **dict.fromkeys(spellings.ISO[:3], (spellings.ISO[2], *AMBIGUOUS_PAIRS[1])),
}
