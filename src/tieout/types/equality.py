"""The one definition of "equal": two values are equal when their canonical texts are. See docs/reconciliation.md."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from tieout.types.cells import Cells, CellTransform, each, null_unless, text_as_hex, unchanged, wrapped
from tieout.types.column import CLOCKS, MOMENTS, NUMBERS, Column, Kind, Pair, Side
from tieout.types.shapes import by_value
from tieout.types.values import NUMBER, plain, read_json, write_json
from tieout.types.zones import clock_changes, to_utc, to_wall_clock

UNPLACED = " (no zone)"  # ends text that a clock change keeps from being any one instant
_HAS_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"
_NOT_FINITE = {
    **dict.fromkeys(["nan", "-nan"], "NaN"),
    **dict.fromkeys(["inf", "infinity"], "Infinity"),
    **dict.fromkeys(["-inf", "-infinity"], "-Infinity"),
}
_TRUTHS = {"true": "1", "t": "1", "false": "0", "f": "0"}
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)(\.\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)?")
_DURATION = re.compile(
    r"(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mon(?:th)?s? ?)?(?:([+-]?\d+) days? ?)?"
    r"(?:([+-])?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?"
)
_UUID = r"^\{?(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})\}?$".replace(r"\w", "[0-9a-fA-F]")


def canonical(pair: Pair, side: Side) -> CellTransform:
    """How to bring one side of `pair` to the text that the other side has for an equal value."""
    column, other = (pair.source, pair.target) if side == "source" else (pair.target, pair.source)
    if shaped := by_value(column, other):
        return shaped
    if pair.either({Kind.UUID}):
        return unchanged if column.kind is Kind.UUID and not column.loose else uuids
    if pair.either({Kind.BINARY}):
        return unchanged if column.kind is Kind.BINARY else _as_16_bytes if other.size == 16 else text_as_hex
    if pair.either({Kind.JSON}):
        return partial(each, rewrite=_json)
    if pair.either(MOMENTS):
        return partial(_in_zone, pair=pair, column=column) if pair.is_zoned else _moment_rule(column)
    if pair.either(CLOCKS):
        return durations
    if pair.either(NUMBERS):
        return _number_rule(column, other)
    if side == "source" and other.padded and not column.padded and other.engine != "mysql":  # it drops the blanks
        return partial(_unpadded, width=other.size or 0)
    # Engines drop a CHAR column's padding as they read it. A copy made by another tool may have kept it.
    return partial(pc.ascii_rtrim, characters=" ") if pair.source.padded and not column.padded else unchanged


def _unpadded(cells: Cells, width: int) -> Cells:
    """Text that blanks fill to the width of a CHAR column is just what that column holds."""
    return pc.if_else(pc.equal(pc.utf8_length(cells), width), pc.ascii_rtrim(cells, " "), cells)


def durations(cells: Cells) -> Cells:
    return _without_trailing_zeros(each(cells, _duration, where=r"[a-z]|^-?\d:|^-?\d+:\d\d$"), only=r":\d\d\.\d+$")


def _without_trailing_zeros(cells: Cells, only: str | None = None) -> Cells:
    fractions = pc.match_substring_regex(cells, only) if only else pc.match_substring(cells, ".")
    if not fractions.true_count:
        return cells
    return pc.if_else(fractions, pc.ascii_rtrim(pc.ascii_rtrim(cells, "0"), "."), cells)


def _number_rule(column: Column, other: Column) -> CellTransform:
    if column.loose or column.kind not in NUMBERS:
        return partial(_untyped_numbers, other=other)
    if column.kind is Kind.FLOAT:
        return partial(_floats, as_single=_is_single(other) and not _is_single(column))
    return _without_trailing_zeros if column.kind is Kind.DECIMAL else unchanged


def _is_single(column: Column) -> bool:
    return column.kind is Kind.FLOAT and column.size == 32


def _floats(cells: Cells, as_single: bool) -> Cells:
    doubles = cells.cast(pa.float64())
    shortest = doubles.cast(pa.string())
    if as_single:
        # A double that is a widened single is that single: 0.10000000149011612 equals the single 0.1.
        singles = doubles.cast(pa.float32())
        widened = pc.equal(singles.cast(pa.float64()), doubles)
        shortest = pc.if_else(widened, singles.cast(pa.string()), shortest)
    return each(shortest, _number, where=r"[en]|^-0$")


def _untyped_numbers(cells: Cells, other: Column) -> Cells:
    """Text that may or may not be a number. '1.50' is one; '007' is a code, and stays as it is."""
    if other.kind is Kind.BOOLEAN or other.declared == "tinyint(1)":
        cells = each(cells, lambda text: _TRUTHS[text.lower()], where="(?i)^(true|t|false|f)$")
    cells = _without_trailing_zeros(cells, only=r"^-?\d+\.\d+$")
    cells = each(cells, _number, where=r"(?i)[\d.]e[+-]?\d|^-0$|^-?(nan|inf|infinity)$")
    return each(cells, _as_single, where=r"^-?\d+(\.\d+)?$") if _is_single(other) and not other.shape else cells


def _as_single(text: str) -> str:
    exact = _number(repr(float(text))) == text
    return str(_floats(pa.array([text]), as_single=True)[0].as_py()) if exact and len(text) > 7 else text


def _number(text: str) -> str:
    return plain(Decimal(text)) if NUMBER.fullmatch(text) else _NOT_FINITE.get(text.lower(), text)


def _moment_rule(column: Column) -> CellTransform:
    if column.loose or column.kind not in MOMENTS:
        return _untyped_moments
    return unchanged if column.kind is Kind.DATE else _moments


def _in_zone(cells: Cells, pair: Pair, column: Column) -> Cells:
    plain = _moment_rule(column)(cells)
    if column.kind is Kind.INSTANT:
        return _moved(to_wall_clock(plain, pair.zone)) if pair.on_wall_clock else plain
    if not column.loose and column.kind is not Kind.TEXT:
        return plain
    if pair.on_wall_clock:
        return pc.if_else(_has_offset(cells), _moved(to_wall_clock(plain, pair.zone)), plain)
    is_unplaced = pc.and_not(clock_changes(plain, pair.zone).is_valid(), _has_offset(cells))
    return pc.if_else(is_unplaced, wrapped(plain, "", UNPLACED), _moved(as_instants(cells, column, pair.zone)))


def as_instants(cells: Cells, column: Column, zone: str) -> Cells:
    """Times that may have no zone, in UTC."""
    plain = _moment_rule(column)(cells)
    return pc.if_else(_has_offset(cells), plain, to_utc(plain, zone))


def _has_offset(cells: Cells) -> Cells:
    return pc.match_substring_regex(cells, _HAS_OFFSET)


def _moved(cells: Cells) -> Cells:
    return _moments(cells, only=r":\d\d\.\d+$")


def _moments(cells: Cells, only: str | None = None) -> Cells:
    cells = _without_trailing_zeros(cells, only)
    # A date equals that day's midnight.
    return pc.if_else(pc.match_substring(cells, "."), cells, pc.replace_substring(cells, " 00:00:00", ""))


def _untyped_moments(cells: Cells) -> Cells:
    cells = pc.replace_substring_regex(cells, r"^([\d-]{10,13})[T ]([\d:]{8}(?:\.\d+)?)(?:Z|\+00:00)?$", r"\1 \2")
    return _moments(each(cells, _moment, where=r":.*[Z+-]|[T ]\d\d:\d\d$"), only=r":\d\d\.\d+$")


def _moment(text: str) -> str:
    if not (match := _MOMENT.fullmatch(text)):
        return text
    seconds, fraction, zone = match.groups("")
    try:
        utc = datetime.fromisoformat(seconds + (zone or "Z")).astimezone(UTC)
    except (ValueError, OverflowError):
        return text
    return utc.replace(tzinfo=None).isoformat(" ") + fraction


def _duration(text: str) -> str:
    """A day is 24 hours. A month has no fixed length, so months stay apart."""
    if not (match := _DURATION.fullmatch(text)):
        return text
    years, months, days, sign, hours, minutes, seconds = match.groups("0")
    clock = int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)
    total = int(days) * 86400 + (-clock if sign == "-" else clock)
    whole_minutes, rest = divmod(abs(total), 60)
    all_months = int(years) * 12 + int(months)
    spelled = f"{'-' if total < 0 else ''}{whole_minutes // 60:02}:{whole_minutes % 60:02}:{rest:012.9f}"
    return f"{all_months} months {spelled}" if all_months else spelled


def uuids(cells: Cells) -> Cells:
    dashed = pc.ascii_lower(pc.replace_substring_regex(cells, _UUID, r"\1-\2-\3-\4-\5"))
    return pc.if_else(pc.match_substring_regex(cells, _UUID), dashed, cells)


def _as_16_bytes(cells: Cells) -> Cells:
    """A UUID's text is too long to be meant as 16 bytes of UTF-8."""
    is_uuid = pc.match_substring_regex(cells, _UUID)
    digits = pc.replace_substring(uuids(cells), "-", "")
    return pc.if_else(is_uuid, digits, text_as_hex(null_unless(pc.invert(is_uuid), cells)))


def _json(text: str) -> str:
    try:
        return write_json(read_json(text)).decode()
    except (msgspec.DecodeError, RecursionError, ArithmeticError):
        return text
