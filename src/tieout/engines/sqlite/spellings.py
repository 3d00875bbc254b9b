"""SQLite compares what is stored, and one value can be stored in several spellings."""

from tieout.engines.sqlite.types import DAY_GLOB
from tieout.types.column import MOMENTS, Kind, Pair


def moment(cell: str) -> str:
    """SQL for a date or time as canonical text. The fraction goes round datetime(), which would drop it."""
    zone = f"ltrim(substr({cell}, 21), '0123456789')"
    fraction = f"rtrim(rtrim(substr({cell}, 20, length({cell}) - 19 - length({zone})), '0'), '.')"
    whole = f"datetime(substr({cell}, 1, 19) || {zone})"
    timed = f"CASE WHEN substr({cell}, 20, 1) = '.' THEN {whole} || {fraction} ELSE datetime({cell}) END"
    short = f"replace({timed} || '|', ' 00:00:00|', '')"  # a date equals its midnight
    return f"coalesce(CASE WHEN {cell} GLOB '{DAY_GLOB}[ T]*' THEN rtrim({short}, '|') END, {cell})"


def comparable(pair: Pair, cell: str) -> str:
    if pair.either(MOMENTS):
        return moment(cell)
    if pair.either({Kind.UUID}):
        return f"lower(CASE typeof({cell}) WHEN 'blob' THEN hex({cell}) ELSE replace({cell}, '-', '') END)"
    if pair.source.padded:
        return f"rtrim({cell})"
    return cell if pair.target.declared or pair.target.kind is Kind.BINARY else f"({cell} || '')"
