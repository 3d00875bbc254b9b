"""The columns of a staging table: the target's own, or new ones that lose nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow.compute as pc

from tieout.engines.protocols import Source, Target
from tieout.types.cells import places
from tieout.types.column import NUMBERS, Column, Kind, match

_ROOM = 38  # digits that every engine's decimal has
_SPARE_PLACES = 10


def new_columns(
    source: Source, columns: Sequence[Column], target: Target, key: Sequence[str], types: Mapping[str, str]
) -> tuple[Column, ...]:
    """`types` names a type for a column, or for every column of a source type."""
    chosen = {name.casefold(): declared for name, declared in types.items()}
    planned = target.plan(_sized(source, columns, target.sizes_decimals), key)
    named = (next((chosen[name] for name in _spellings(column) if name in chosen), None) for column in columns)
    return tuple(target.column(new.name, own) if own else new for new, own in zip(planned, named, strict=True))


def with_kinds(existing: Sequence[Column], source: Sequence[Column]) -> list[Column]:
    """A column that declares no type stores what it is given, so numbers and bytes must not arrive as text."""
    given = {pair.target.name: pair.source.kind for pair in match(source, existing)}

    def typed(column: Column, kind: Kind) -> Column:
        if column.declared or not column.loose or column.kind is not Kind.TEXT or kind not in {*NUMBERS, Kind.BINARY}:
            return column
        return replace(column, kind=kind, size=64 if kind in NUMBERS else None)

    return [typed(column, given.get(column.name, column.kind)) for column in existing]


def _spellings(column: Column) -> list[str]:
    return [text.casefold() for text in (column.name, column.declared, column.declared.partition("(")[0])]


def _sized(source: Source, columns: Sequence[Column], needs_digits: bool) -> list[Column]:
    """A decimal that declares no digits, or is not held to them, takes them from its values."""
    columns = [replace(c, size=None, scale=None) if c.kind is Kind.DECIMAL and c.loose else c for c in columns]
    open_ended = [column.name for column in columns if column.kind is Kind.DECIMAL and not column.size]
    if not needs_digits or not open_ended:
        return columns
    whole, scale, textual = dict.fromkeys(open_ended, 1), dict.fromkeys(open_ended, 0), set()
    for batch in source.read(open_ended):
        for name, cells in zip(open_ended, batch.columns, strict=True):
            after = places(cells)
            scale[name] = max(scale[name], pc.max(after).as_py() or 0)
            whole[name] = max(whole[name], pc.max(pc.subtract(pc.binary_length(cells), after)).as_py() or 0)
            if pc.match_substring_regex(cells, "[^-+.0-9]").true_count:  # NaN or an infinity
                textual.add(name)

    def fitted(column: Column) -> Column:
        name = column.name
        digits = max(scale[name], min(_SPARE_PLACES, _ROOM - whole[name]))
        return replace(column, size=None if name in textual else max(_ROOM, whole[name] + digits), scale=digits)

    return [fitted(column) if column.name in whole else column for column in columns]
