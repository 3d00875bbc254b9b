"""Respelling a source value for a target column of another kind. No conversion changes a value."""

import pyarrow.compute as pc

from tieout.types.cells import Cells, CellTransform, as_utc, hex_as_text, unchanged
from tieout.types.column import MOMENTS, Kind, Pair
from tieout.types.equality import canonical, durations, uuids


def conversion(pair: Pair) -> CellTransform:
    source, target = pair.source.kind, pair.target.kind
    stays_loose = source is target and pair.target.loose and pair.source.engine == pair.target.engine
    if stays_loose and target in {*MOMENTS, Kind.UUID}:
        return unchanged  # the spelling is what is stored, and what queries and joins go by
    if target in (Kind.INTEGER, Kind.BOOLEAN, Kind.UUID) or (target in MOMENTS and pair.source.loose):
        return canonical(pair, "source")  # 4.00 fits an integer column, but not as spelled
    if source is Kind.DURATION and pair.source.engine != pair.target.engine:
        return durations
    if source is target:
        return unchanged
    if target is Kind.BINARY:
        return _without_dashes if source is Kind.UUID else canonical(pair, "source")
    if source is Kind.UUID and target is Kind.TEXT and pair.target.size == 32:
        return _without_dashes
    if source is Kind.BINARY:
        is_uuid = pair.source.declared == "binary(16)" and target is Kind.TEXT and pair.target.size == 36
        return uuids if is_uuid else hex_as_text
    if source is Kind.TEXT and target in MOMENTS:
        return canonical(pair, "source")  # a wall-clock column would drop the text's offset
    return as_utc if source is Kind.INSTANT and target is Kind.TEXT else unchanged


def _without_dashes(cells: Cells) -> Cells:
    return pc.replace_substring(cells, "-", "")
