"""Which rows the servers' digests may settle, and what the settled ones add to the figures.

Equal digests of a key range prove its rows equal. Any other range is fetched, and judged by `types/equality.py`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from tieout.model.selection import Filter, Profile, RangeDigest
from tieout.types.column import CLOCKS, Kind, Pair, Side
from tieout.types.shapes import by_value

MOST_FIGURES = 1500  # beside a digest: a select list may be limited to 1,664 entries
# Within each set, two values that a server spells alike have the same canonical text.
# An instant is alone in its set: whether it equals a wall-clock time depends on a time zone.
_ALIKE = (
    frozenset({Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL}),
    frozenset({Kind.TEXT, Kind.UUID}),
    frozenset({Kind.TEXT, Kind.JSON}),
    frozenset({Kind.TEXT, Kind.OTHER}),
    CLOCKS,
    *(frozenset({kind}) for kind in (Kind.FLOAT, Kind.BINARY, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)),
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( [\d:.]+)?")
_IN_EVERY_CHARACTER_SET = re.compile(r"[ -~]{1,200}")


@dataclass
class Sieved:
    """The ranges that the digests have proved equal, in key order, and the figures of their rows."""

    key: Pair
    equal: list[tuple[Filter, str]] = field(default_factory=list)  # each with its digest
    rows: int = 0
    figures: dict[Side, Profile] = field(default_factory=lambda: {"source": {}, "target": {}})


def has_safe_spelling(pair: Pair) -> bool:
    if by_value(pair.source, pair.target) or by_value(pair.target, pair.source):  # one text can be two values
        return False
    return not (pair.source.loose or pair.target.loose or pair.is_zoned) and any(map(pair.both, _ALIKE))


def can_share_bounds(key: Pair) -> bool:
    return key.source.kind is key.target.kind or key.both(frozenset({Kind.TEXT, Kind.UUID}))


def is_plain_bound(key: Pair, text: str) -> bool:
    """Whether both servers can compare their key with it. Not so a zero date, NaN, or a letter that one lacks."""
    if key.either({Kind.UUID}):
        return bool(_UUID.fullmatch(text))
    if key.source.kind is Kind.TEXT:
        return bool(_IN_EVERY_CHARACTER_SET.fullmatch(text))
    if key.source.kind in (Kind.INTEGER, Kind.DECIMAL):
        return bool(_NUMBER.fullmatch(text))
    try:
        return bool(_MOMENT.fullmatch(text) and datetime.fromisoformat(text))
    except ValueError:
        return False


def are_equal(digests: Sequence[RangeDigest]) -> bool:
    source, target = digests
    return source.digest is not None and (source.rows, source.digest) == (target.rows, target.digest)
