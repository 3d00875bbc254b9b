"""Finding a column's type from all of its values. What does not plainly fit a type stays text."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.files import spellings
from tieout.engines.files.columns import column
from tieout.engines.files.spellings import Spelling
from tieout.errors import ConfigError
from tieout.types.cells import Cells, Rewrite, places, unchanged
from tieout.types.column import AMOUNTS, MOMENTS, Column, Kind

_SAMPLE = 32
_BLANKS = " \t\u00a0"


def bare(cells: Cells) -> Cells:
    """Outside text, blanks around a value mean nothing, and an empty cell is NULL."""
    trimmed = pc.utf8_trim(cells, _BLANKS)
    empty = pc.equal(trimmed, "")
    return pc.if_else(empty, None, trimmed) if empty.true_count else trimmed


class Survey:
    """Starts with every spelling as a candidate, and strikes out those that a value does not fit."""

    def __init__(
        self, name: str, candidates: Sequence[Spelling], named: Column | None = None, tidy: Rewrite = bare
    ) -> None:
        self.name, self.named, self._tidy = name, named, tidy
        if named:
            family = next((kinds for kinds in (AMOUNTS, MOMENTS) if named.kind in kinds), {named.kind})
            family = family if named.kind is Kind.FLOAT else family - {Kind.FLOAT}
            candidates = [one for one in (*candidates, *spellings.WHEN_NAMED) if one.kind in family]
        self.candidates = list(candidates)
        self.example: str | None = None
        self.has_values = False
        self.doubts: dict[Spelling, str] = {}  # a value that this spelling reads otherwise than its rival does
        self._has_clock = self._has_nanoseconds = False

    def add(self, cells: Cells, where: str) -> None:
        if not self.candidates and self.has_values:
            return
        cells = self._tidy(cells).drop_null()
        if not len(cells):
            return
        self.has_values, self.example = True, self.example or cells[0].as_py()
        before, self.candidates = self.candidates, self._fitting(self.candidates, cells)
        if self.named and before and not self.candidates:
            misfit = first_failing(cells, lambda some: bool(self._fitting(before, some)))
            raise self._misfit(where, cells[misfit].as_py())
        if self.candidates and self.candidates[0].kind not in AMOUNTS:
            self._has_clock |= bool(pc.match_substring(cells, ":").true_count)
            self._has_nanoseconds |= self._has_clock and bool(pc.match_substring_regex(cells, r"\.\d{7}").true_count)
        self._note_doubts(cells)

    def settle(self, where: str) -> tuple[Column, Rewrite]:
        """The column, and how to bring its cells to the spelling of its kind."""
        if not self.candidates or not (self.has_values or self.named):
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
            return replace(named, loose=named.kind is Kind.FLOAT), lambda cells: self._held(respell(cells), where)
        if named.kind in MOMENTS and kind is Kind.INSTANT and named.kind is not Kind.INSTANT and self.has_values:
            raise self._misfit(where, self.example)
        loose = named.kind in (Kind.TIMESTAMP, Kind.INSTANT)
        return replace(named, scale=scale, loose=loose), lambda cells: self._held(respell(cells), where)

    def _held(self, cells: Cells, where: str) -> Cells:
        """A named type never rounds or cuts."""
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

    def _misfit(self, where: str, value: str | None) -> ConfigError:
        assert self.named
        return ConfigError(
            f"{where}: {value!r:.60} in '{self.name}' does not fit its named type, {self.named.declared}."
        )

    @staticmethod
    def _fitting(candidates: Sequence[Spelling], cells: Cells) -> list[Spelling]:
        """A few values strike out most candidates. One that fits all spares the test of those that it implies."""
        kept: list[Spelling] = []
        for candidate in candidates:
            implied = any(candidate in _IMPLIED.get(other, ()) for other in kept)
            if implied or (candidate.fits(cells[:_SAMPLE]) and candidate.fits(cells)):
                kept.append(candidate)
        return kept

    def _note_doubts(self, cells: Cells) -> None:
        for one, rival in RIVALS:
            is_open = one in self.candidates and rival in self.candidates and one not in self.doubts
            if is_open and not any(
                one in _IMPLIED.get(other, ()) and rival in _IMPLIED[other] for other in self.candidates
            ):
                differing = cells.filter(pc.not_equal(one.respell(cells), rival.respell(cells)))
                self.doubts |= {one: differing[0].as_py()} if len(differing) else {}


def first_failing(cells: pa.Array, passes: Callable[[pa.Array], bool]) -> int:
    """By halving: the place of the first cell with which the cells so far no longer pass."""
    low, high = 0, len(cells) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if passes(cells[: middle + 1]) else (low, middle)
    return low


RIVALS = ((spellings.POINT, spellings.COMMA), (spellings.DAY_FIRST, spellings.MONTH_FIRST))
_IMPLIED = {
    spellings.INTEGER: (spellings.DECIMAL, spellings.SCIENTIFIC, spellings.POINT, spellings.COMMA),
    spellings.DECIMAL: (spellings.SCIENTIFIC, spellings.POINT),
    **dict.fromkeys(spellings.ISO[:3], RIVALS[1]),
}
