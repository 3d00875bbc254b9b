"""SQLite compares what is stored, and one value can be stored in several spellings."""

from collections.abc import Callable, Sequence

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


def adopt_keys(target: str, staged: str, key: Sequence[Pair], quote: Callable[[str], str]) -> list[str]:
    """Statements that give staged keys the spelling that they have in the target, so that plain `=` finds them."""
    names = [quote(pair.target.name) for pair in key]
    plain = list(map(_plain, key, names))
    if plain == names:
        return []
    listed = ", ".join(f"{value} AS plain{place}" for place, value in enumerate(plain))
    spelled = ", ".join(f"old.{name} AS spelled{place}" for place, name in enumerate(names))
    alike = " AND ".join(f"new.plain{i} IS {_plain(pair, f'old.{names[i]}')}" for i, pair in enumerate(key))
    changes = ", ".join(f"{name} = found.spelled{place}" for place, name in enumerate(names))
    # One pass over the target, with an index that SQLite builds on the staged keys. Left to itself, it makes one a row.
    return [
        f"WITH _tieout_new AS MATERIALIZED (SELECT _rowid_ AS place, {listed} FROM {staged}), "
        f"_tieout_found AS MATERIALIZED (SELECT new.place, {spelled} FROM {target} old "
        f"CROSS JOIN _tieout_new new ON {alike}) "
        f"UPDATE {staged} SET {changes} FROM _tieout_found found WHERE {staged}._rowid_ = found.place"
    ]


def _plain(pair: Pair, cell: str) -> str:
    if pair.either(MOMENTS):
        return moment(cell)
    if pair.either({Kind.UUID}):
        return f"lower(CASE typeof({cell}) WHEN 'blob' THEN hex({cell}) ELSE replace({cell}, '-', '') END)"
    if pair.source.padded:
        return f"rtrim({cell})"
    return cell if pair.target.declared or pair.target.kind is Kind.BINARY else f"({cell} || '')"
