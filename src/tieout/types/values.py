"""Exact arithmetic on single canonical values."""

import re
from datetime import datetime, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

import msgspec

# Adds and subtracts without rounding. With no traps, NaN and the infinities carry through a total.
EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?", re.ASCII)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?)(\.\d+)?")
_CLOCK = re.compile(r"(-?)(\d+):(\d\d):(\d\d(?:\.\d+)?)")
_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)


def plain(value: Decimal) -> str:
    """No exponent, no trailing zeros, no minus zero."""
    return "0" if value.is_zero() else format(EXACT.normalize(value), "f")


def number(text: str | None) -> Decimal | None:
    return Decimal(text) if text is not None and NUMBER.fullmatch(text) else None


def seconds(text: str | None) -> Decimal | None:
    """A moment as seconds since 1970, or a time as seconds since midnight."""
    if moment := _MOMENT.fullmatch(text or ""):
        try:
            return (datetime.fromisoformat(moment[1]) - _EPOCH) // _SECOND + Decimal(moment[2] or 0)
        except ValueError:  # MySQL's zero date
            return None
    if clock := _CLOCK.fullmatch(text or ""):
        total = int(clock[2]) * 3600 + int(clock[3]) * 60 + Decimal(clock[4])
        return -total if clock[1] else total
    return None


def distance(source: str | None, target: str | None) -> Decimal | None:
    """Target less source, in the values' own unit or in seconds. None where there is no such amount."""
    for parse in (number, seconds):
        before, after = parse(source), parse(target)
        if before is not None and after is not None:
            return EXACT.subtract(after, before)
    return None


def _json_number(text: str) -> int | Decimal:
    number = EXACT.normalize(Decimal(text))
    return int(number) if number == number.to_integral_value() and number.adjusted() < 1000 else number


read_json = msgspec.json.Decoder(float_hook=_json_number).decode
write_json = msgspec.json.Encoder(order="sorted", decimal_format="number").encode
