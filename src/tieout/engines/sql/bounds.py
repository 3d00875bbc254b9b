"""Where to cut a table into ranges."""

from dataclasses import replace
from itertools import pairwise

from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError
from tieout.model.selection import ROW_COUNT, Figure, Filter
from tieout.types.column import Column, Kind

_SORTED_WHOLE = 64  # characters that fit in the default max_sort_length, whatever the collation


def ranges(table: SqlSource, column: Column, count: int) -> list[Filter]:
    """Every row is in exactly one, whatever the collation: the engine that sorted the bounds also applies them."""
    if not column.has_plain_order:
        raise ConfigError(f"split: '{column.name}' is {column.declared}, which has no plain order.")
    cuts = _even_steps(table, column, count) if column.kind is Kind.INTEGER else _quantiles(table, column, count)
    bounds = [None, *dict.fromkeys(cuts), None]
    return [Filter(column.name, low, high, nulls=low is None) for low, high in pairwise(bounds)]


def slice_end(table: SqlSource, column: Column, start: str | None, rows: int) -> str | None:
    """Always beyond `start`, however many rows have that value."""
    session, name = table.session, table.session.ordered(column)
    beyond = f"{name} IS NOT NULL" if start is None else f"{name} > {session.value(column, start)}"
    first = session.nth(
        f"SELECT {name} AS cut FROM {table.only(column)} t WHERE {beyond} ORDER BY {name}", rows - bool(start)
    )
    found = SqlSource(session, f"({first}) AS found", (replace(column, name="cut"),)).read(["cut"])
    return next(iter([cell for batch in found for cell in batch[0].to_pylist()]), None)


def _even_steps(table: SqlSource, column: Column, count: int) -> list[str]:
    """An index gives both ends at once."""
    low, high = (int(end or 0) for end in table.profile([Figure(end, column.name) for end in ("min", "max")]).values())
    return [str(cut) for step in range(1, count) if (cut := low + (high - low + 1) * step // count) > low]


def _quantiles(table: SqlSource, column: Column, count: int) -> list[str]:
    name, step = table.session.ordered(column), int(table.profile([ROW_COUNT])[ROW_COUNT] or 0) // count + 1
    numbered = f"SELECT {name} AS cut, row_number() OVER (ORDER BY {name}) AS place FROM {table.only(column)} t"
    columns = (replace(column, name="cut"), Column("place", Kind.INTEGER))
    chosen = SqlSource(table.session, f"({numbered}) AS numbered", columns, conditions=(f"place % {step} = 0",))
    found = [row for batch in chosen.read(["cut", "place"]) for row in batch.to_pylist()]
    cuts = [row["cut"] for row in sorted(found, key=lambda row: int(row["place"])) if row["cut"] is not None]
    return _ascending(table, column, cuts[: count - 1])


def _ascending(table: SqlSource, column: Column, cuts: list[str]) -> list[str]:
    """MySQL sorts long text by its start alone, but compares all of it. Cuts out of order would make ranges overlap."""
    kept = cuts[:1]
    for cut in cuts[1:]:
        overlap = table.within(Filter(column.name, low=cut, high=kept[-1]))
        if len(cut) < _SORTED_WHOLE or overlap.profile([ROW_COUNT])[ROW_COUNT] == "0":
            kept.append(cut)
    return kept
