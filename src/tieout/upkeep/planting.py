"""The faults of a drill, each as a change to one row of a copy."""

from collections.abc import Iterator
from dataclasses import dataclass

from tieout.config.reconciliation import Reconciliation
from tieout.engines.sql.session import Session
from tieout.engines.sql.source import SqlSource
from tieout.model.selection import Figure
from tieout.types.column import AMOUNTS, Column, Kind

CLEAN, PLANTED = "clean", "planted"
_DATED = {Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT}
_FIRST_ROW = f"rowid = (SELECT min(rowid) FROM {PLANTED} WHERE {{}})"


@dataclass(frozen=True)
class PlantedFault:
    name: str
    column: str | None = None
    statement: str | None = None  # None where the table has nothing to plant it in


def faults(rows: SqlSource, key: tuple[str, ...], settings: Reconciliation) -> Iterator[PlantedFault]:
    """One of each kind in a column that is checked strictly, and one in every column that the settings let off."""
    first = _FIRST_ROW.format("true")
    yield PlantedFault("lost row", None, f"DELETE FROM {PLANTED} WHERE {first}")
    yield PlantedFault("duplicate", None, f"INSERT INTO {PLANTED} SELECT * FROM {PLANTED} WHERE {first}")
    counts = rows.profile([Figure("count", column.name) for column in rows.columns])
    filled = [column for column in rows.columns if int(counts[Figure("count", column.name)] or 0)]
    filled.sort(key=lambda column: column.name in key)
    amounts = [column for column in filled if column.kind in AMOUNTS and column.name not in key]
    with_cents = [column for column in amounts if column.kind is Kind.FLOAT or (column.scale or 0) >= 2]
    kinds = (
        ("NULL", filled, "NULL"),
        ("shifted date", [column for column in filled if column.kind in _DATED], "{0} + INTERVAL 1 DAY"),
        # Towards zero, which cannot overflow.
        ("one cent", with_cents, "CASE WHEN {0} > 0 THEN {0} - 0.01 ELSE {0} + 0.01 END")
        if with_cents
        else ("off by one", amounts, "CASE WHEN {0} > 0 THEN {0} - 1 ELSE {0} + 1 END"),
    )
    let_off = _let_off(settings)
    for name, columns, change in kinds:
        lenient = [column for column in columns if column.name.casefold() in let_off]
        chosen = [column for column in columns if column not in lenient][:1] + lenient
        yield from [_in_a_value(rows.session, name, column, change) for column in chosen] or [PlantedFault(name)]


def _let_off(settings: Reconciliation) -> set[str]:
    tolerated = (column for _, by_column in settings.tolerance for column in by_column)
    return {name.casefold() for name in (*settings.ignore, *settings.mask, *tolerated)}


def _in_a_value(session: Session, name: str, column: Column, change: str) -> PlantedFault:
    quoted = session.quote(column.name)
    changed = change.format(quoted)
    row = _FIRST_ROW.format(f"{quoted} IS DISTINCT FROM TRY_CAST({changed} AS {column.declared})")
    return PlantedFault(name, column.name, f"UPDATE {PLANTED} SET {quoted} = {changed} WHERE {row}")
