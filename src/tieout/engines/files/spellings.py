"""The ways in which a column of text can spell values of a kind."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.files.dates import SHORT_YEAR, as_iso
from tieout.types.cells import Cells, CellTransform, each, unchanged
from tieout.types.column import Column, Kind, Pair
from tieout.types.equality import canonical
from tieout.types.values import plain

_WHOLE = r"(0|[1-9]\d*)"
_GAPS = "\u00a0\u202f'\u2019"  # between thousands
_MINUS = "\u2212"
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"


@dataclass(frozen=True)
class Spelling:
    kind: Kind
    fits: Callable[[Cells], bool]  # whether all of these do, given no NULLs
    respell: CellTransform = unchanged
    loose: bool = False


def _like(pattern: str) -> Callable[[Cells], bool]:
    return lambda cells: not pc.match_substring_regex(cells, f"^(?:{pattern})$").false_count


def _real_days(pattern: str) -> Callable[[Cells], bool]:
    def fits(cells: Cells) -> bool:
        if not _like(pattern)(cells):
            return False
        try:
            pc.binary_slice(cells.view(pa.binary()), 0, 10).view(pa.string()).cast(pa.date32())
        except pa.ArrowInvalid:
            return False
        return True

    return fits


def _canonical(kind: Kind) -> CellTransform:
    return canonical(Pair(Column("", kind, loose=True), Column("", kind)), "source")


def without_exponents(cells: Cells) -> Cells:
    return each(cells, lambda text: plain(Decimal(text)), where=r"^-?[\d.]+[eE][+-]?\d{1,3}$")


def _grouped(point: str, thousands: str) -> Spelling:
    def respell(cells: Cells) -> Cells:
        bare = pc.replace_substring(pc.replace_substring_regex(cells, f"[{thousands}{_GAPS} )]", ""), point, ".")
        return pc.replace_substring_regex(bare, f"^[({_MINUS}](.*)$|^(.*)-$", r"-\1\2")

    whole = "|".join([_WHOLE, *(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+" for mark in (thousands, _GAPS))])
    # Without a fraction, 555 123 456 and (12) are as likely a telephone number and a footnote.
    fractional = rf"({whole}|[1-9]\d{{0,2}}( \d{{3}})+)[{point}]\d+"
    pattern = rf"[-{_MINUS}]?({whole}|{fractional})|\({fractional}\)|{fractional}-"
    return Spelling(Kind.DECIMAL, _like(pattern), respell)


def _dated(day_first: bool) -> Spelling:
    read = partial(as_iso, day_first=day_first)
    return Spelling(
        Kind.TIMESTAMP,
        lambda cells: all(read(text.as_py()) for text in cells.unique()),
        partial(each, rewrite=lambda text: read(text) or text),
        loose=True,
    )


BOOLEAN = Spelling(Kind.BOOLEAN, _like("(?i)true|false"), _canonical(Kind.BOOLEAN))
INTEGER = Spelling(Kind.INTEGER, _like(r"0|-?[1-9]\d{0,17}"))
DECIMAL = Spelling(Kind.DECIMAL, _like(rf"-?{_WHOLE}(\.\d+)?"))
# 12e3 is more often a code than a number, so an exponent needs its sign or a point before it.
SCIENTIFIC = Spelling(
    Kind.DECIMAL, _like(rf"-?{_WHOLE}(\.\d+([eE][+-]?\d{{1,3}})?|[eE][+-]\d{{1,3}})?"), without_exponents
)
NUMERAL = replace(SCIENTIFIC, fits=_like(rf"-?{_WHOLE}(\.\d+)?([eE][+-]?\d{{1,3}})?"))
POINT, COMMA = _grouped(".", ","), _grouped(",", ".")
DAY_FIRST, MONTH_FIRST = _dated(True), _dated(False)
ISO = (
    Spelling(Kind.DATE, _real_days(_DAY)),
    Spelling(Kind.TIMESTAMP, _real_days(rf"{_DAY} ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{{1,9}})?")),
    Spelling(Kind.TIMESTAMP, _real_days(rf"{_DAY}([T ]{_CLOCK})?"), _canonical(Kind.TIMESTAMP), loose=True),
    Spelling(
        Kind.INSTANT,
        _real_days(rf"{_DAY}[T ]{_CLOCK} ?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)"),
        _canonical(Kind.INSTANT),
        loose=True,
    ),
    Spelling(Kind.TIME, _like(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?")),
)
NO_CENTURY = Spelling(Kind.DATE, _like(SHORT_YEAR))
# In the order of preference.
IN_CSV = (BOOLEAN, INTEGER, DECIMAL, SCIENTIFIC, POINT, COMMA, *ISO, DAY_FIRST, MONTH_FIRST, NO_CENTURY)


def _unpadded(cells: Cells) -> Cells:
    return without_exponents(pc.replace_substring_regex(cells, r"^(?:\+|(-))?0*(\d)", r"\1\2"))


# Too bold to guess, but right once the user has named the kind.
WHEN_NAMED = (
    Spelling(Kind.BOOLEAN, _like("(?i)true|false|t|f|0|1"), _canonical(Kind.BOOLEAN)),
    Spelling(Kind.DECIMAL, _like(r"[+-]?\d+(\.\d+)?([eE][+-]?\d{1,3})?"), _unpadded),
    Spelling(Kind.FLOAT, _like(r"(?i)-?(\d+(\.\d+)?(e[+-]?\d{1,3})?|nan|inf|infinity)"), loose=True),
    Spelling(Kind.TIME, _like(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"), _canonical(Kind.TIME)),
    Spelling(Kind.DURATION, _like(r"(-?\d+ months )?-?\d+:[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"), _canonical(Kind.TIME)),
    Spelling(Kind.UUID, _like(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}"), _canonical(Kind.UUID)),
    Spelling(Kind.BINARY, _like("(?i)([0-9a-f]{2})*"), pc.ascii_lower),
)
