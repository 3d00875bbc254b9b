"""Dates as people and spreadsheets spell them."""

import re
from datetime import datetime

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_CLOCK = r"(?:(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)?[ \u202f]?([AP]M)?)?"
_ORDERS = {
    "ymd": r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)",
    "??y": r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})",
    "dmy": r"(\d\d?)(?:st|nd|rd|th|\.)?[- ]([a-z]{3,9})\.?,?[- ](\d{4})",
    "mdy": r"([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})",
}
_SPELLINGS = {order: re.compile(day + _CLOCK, re.IGNORECASE | re.ASCII) for order, day in _ORDERS.items()}
# Looks like a date, but does not say which century.
SHORT_YEAR = r"(?i)^(\d\d?/\d\d?/\d\d|\d\d?-(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)-\d\d)( \d\d?:\d\d.*)?$"


def as_iso(text: str, day_first: bool) -> str | None:
    """None unless it is a date, with or without a time, when read in this order."""
    for order, spelling in _SPELLINGS.items():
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
