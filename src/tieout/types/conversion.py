"""Respelling a source value for a target column of another kind. No conversion changes a value."""

import pyarrow.compute as pc

from tieout.types.cells import Rewrite, as_utc, hex_as_text, text_as_hex, unchanged
from tieout.types.column import MOMENTS, Kind, Pair
from tieout.types.equality import canonical, durations


def conversion(pair: Pair) -> Rewrite:
    source, target = pair.source.kind, pair.target.kind
    if target in (Kind.INTEGER, Kind.BOOLEAN, Kind.UUID) or (target in MOMENTS and pair.source.loose):
        return canonical(pair, "source")  # 4.00 fits an integer column, but not as spelled
    if source is Kind.DURATION and pair.source.engine != pair.target.engine:
        return durations
    if source is target:
        return unchanged
    if target is Kind.BINARY:
        return (lambda cells: pc.replace_substring(cells, "-", "")) if source is Kind.UUID else text_as_hex
    if source is Kind.BINARY:
        return hex_as_text
    if source is Kind.TEXT and target in MOMENTS:
        return canonical(pair, "source")  # a wall-clock column would drop the text's offset
    return as_utc if source is Kind.INSTANT and target is Kind.TEXT else unchanged
