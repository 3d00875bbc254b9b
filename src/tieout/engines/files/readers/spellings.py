"""The ways in which a column of text can spell values of a kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from tieout.types.cells import Cells, CellTransform, each, null_unless, unchanged
from tieout.types.column import Column, Kind, Pair
from tieout.types.equality import canonical
from tieout.types.values import plain

_WHOLE = r"(0|[1-9]\d*)"
_GAPS = "\u00a0\u202f'\u2019"  # between thousands
_MINUS = "\u2212"
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
# Dates as people and spreadsheets spell them.
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_TIME_OF_DAY = r"(?:(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)?[ \u202f]?([AP]M)?)?"
_ORDERS = {
    "ymd": r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)",
    "??y": r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})",
    "dmy": r"(\d\d?)(?:st|nd|rd|th|\.)?[- ]([a-z]{3,9})\.?,?[- ](\d{4})",
    "mdy": r"([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})",
}
_DATES = {order: re.compile(day + _TIME_OF_DAY, re.IGNORECASE | re.ASCII) for order, day in _ORDERS.items()}
# Looks like a date, but does not say which century.
_SHORT_YEAR = r"(?i)^(\d\d?/\d\d?/\d\d|\d\d?-(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)-\d\d)( \d\d?:\d\d.*)?$"


@dataclass(frozen=True)
class Spelling:
    kind: Kind
    fits: Callable[[Cells], pa.BooleanArray]  # given no NULLs
    respell: CellTransform = unchanged
    loose: bool = False


def _like(pattern: str) -> Callable[[Cells], pa.BooleanArray]:
    return lambda cells: pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _readable(cells: Cells, read: Callable[[str], object]) -> pa.BooleanArray:
    return pc.is_in(cells, pa.array(filter(read, cells.unique().to_pylist()), pa.string()))


def _real_days(pattern: str) -> Callable[[Cells], pa.BooleanArray]:
    def fits(cells: Cells) -> pa.BooleanArray:
        if (shaped := _like(pattern)(cells)).false_count:
            cells = null_unless(shaped, cells)
        days = pc.binary_slice(cells.view(pa.binary()), 0, 10).view(pa.string())
        try:
            days.cast(pa.date32())
        except pa.ArrowInvalid:
            return _readable(days.fill_null(""), partial(_as_iso, day_first=True))
        return shaped

    return fits


def clock(seconds: Decimal) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{int(minutes // 60):02}:{int(minutes % 60):02}:{'0' * (rest < 10)}{rest:f}"


def _canonical(kind: Kind) -> CellTransform:
    return canonical(Pair(Column("", kind, loose=True), Column("", kind)), "source")


def without_exponents(cells: Cells) -> Cells:
    return each(cells, lambda text: plain(Decimal(text)), where=r"^-?[\d.]+[eE][+-]?\d{1,3}$")


def _spelled_out(cells: Cells) -> Cells:
    """With no exponent, and with a digit before the point."""
    return without_exponents(pc.replace_substring_regex(cells, r"^(-?)\.", r"\10."))


def _grouped(point: str, thousands: str, most_groups: int = 99) -> Spelling:
    def respell(cells: Cells) -> Cells:
        bare = pc.replace_substring(pc.replace_substring_regex(cells, f"[{thousands}{_GAPS} )+]", ""), point, ".")
        signed = pc.replace_substring_regex(bare, f"^[({_MINUS}](.*)$|^(.*)-$", r"-\1\2")
        return pc.replace_substring_regex(signed, r"^(-?)\.", r"\10.")

    # Without a fraction, 555 123 456, +44 and (12) are as likely telephone numbers and a footnote.
    whole = rf"{_WHOLE}|[1-9]\d{{0,2}}(([{thousands}]\d{{3}}){{1,{most_groups}}}|([{_GAPS}]\d{{3}})+)"
    fractional = rf"({whole}|[1-9]\d{{0,2}}(( \d{{3}})+|([{thousands}]\d{{3}})+))?[{point}]\d+"
    pattern = rf"[-{_MINUS}]?({whole}|{fractional})|\({fractional}\)|{fractional}-|\+{fractional}"
    return Spelling(Kind.DECIMAL, _like(pattern), respell)


def _as_iso(text: str, day_first: bool) -> str | None:
    """None unless it is a date, with or without a time, when read in this order."""
    for order, spelling in _DATES.items():
        if found := spelling.fullmatch(text):
            parts = dict(zip(order.replace("??", "dm" if day_first else "md"), found.groups(), strict=False))
            month = int(parts["m"]) if parts["m"].isdigit() else _MONTH_NUMBERS.get(parts["m"].lower(), 0)
            hour, minute, second, fraction, half = found.groups("")[3:]
            hours = int(hour or 0)
            if half and hours <= 12:
                hours = hours % 12 + 12 * (half.upper() == "PM")
            try:
                moment = datetime(int(parts["y"]), month, int(parts["d"]), hours, int(minute or 0), int(second or 0))
            except ValueError:
                return None
            return moment.isoformat(" ") + fraction if hour else moment.date().isoformat()
    return None


def _dated(day_first: bool) -> Spelling:
    read = partial(_as_iso, day_first=day_first)
    return Spelling(
        Kind.TIMESTAMP,
        partial(_readable, read=read),
        partial(each, rewrite=lambda text: read(text) or text),
        loose=True,
    )


BOOLEAN = Spelling(Kind.BOOLEAN, _like("(?i)true|false"), _canonical(Kind.BOOLEAN))
INTEGER = Spelling(Kind.INTEGER, _like(r"0|-?[1-9]\d{0,17}"))
DECIMAL = Spelling(Kind.DECIMAL, _like(rf"-?{_WHOLE}(\.\d+)?"))
# 12e3 is more often a code than a number, so an exponent needs its sign or a point before it.
SCIENTIFIC = Spelling(
    Kind.DECIMAL, _like(rf"-?({_WHOLE}?\.\d+([eE][+-]?\d{{1,3}})?|{_WHOLE}([eE][+-]\d{{1,3}})?)"), _spelled_out
)
NUMERAL = Spelling(Kind.DECIMAL, _like(rf"-?{_WHOLE}(\.\d+)?([eE][+-]?\d{{1,3}})?"), without_exponents)
POINT, COMMA = _grouped(".", ","), _grouped(",", ".", most_groups=2)  # 192.168.100.200 is an address
LONG_COMMA = _grouped(",", ".")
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
NO_CENTURY = Spelling(Kind.DATE, _like(_SHORT_YEAR))
# In the order of preference.
IN_CSV = (BOOLEAN, INTEGER, DECIMAL, SCIENTIFIC, POINT, COMMA, *ISO, DAY_FIRST, MONTH_FIRST, NO_CENTURY)


def _unpadded(cells: Cells) -> Cells:
    return _spelled_out(pc.replace_substring_regex(cells, r"^(?:\+|(-))?0*(\d)", r"\1\2"))


FLOAT = Spelling(Kind.FLOAT, _like(r"(?i)-?(\d+(\.\d+)?(e[+-]?\d{1,3})?|nan|inf|infinity)"), loose=True)
# Too bold to guess, but right once the user has named the kind.
WHEN_NAMED = (
    Spelling(Kind.BOOLEAN, _like("(?i)true|false|t|f|0|1"), _canonical(Kind.BOOLEAN)),
    Spelling(Kind.DECIMAL, _like(r"[+-]?\d+(\.\d+)?([eE][+-]?\d{1,3})?"), _unpadded),
    FLOAT,
    Spelling(Kind.TIME, _like(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"), _canonical(Kind.TIME)),
    Spelling(Kind.DURATION, _like(r"(-?\d+ months )?-?\d+:[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"), _canonical(Kind.TIME)),
    Spelling(Kind.UUID, _like(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}"), _canonical(Kind.UUID)),
    Spelling(Kind.BINARY, _like("(?i)([0-9a-f]{2})*"), pc.ascii_lower),
)
