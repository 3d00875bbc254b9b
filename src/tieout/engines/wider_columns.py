"""Columns of an existing table that have become too narrow for their source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tieout.engines.protocols import Target
from tieout.types.column import Column, Kind, Pair, match


def wider_columns(source: Sequence[Column], target: Target) -> Iterator[Column]:
    """Each in a type of the same kind that holds all of the source's values, and all that it held before."""
    for pair in match(source, target.columns or ()):
        old = pair.target
        if pair.source.kind is old.kind and not old.loose and not old.generated and (needed := _holding_both(pair)):
            (new,) = target.plan([replace(needed, name=old.name, engine="", declared="")], target.key)
            if new.kind is old.kind and _holding_both(Pair(new, old)):
                yield replace(old, declared=new.declared, size=new.size, scale=new.scale, unsigned=new.unsigned)


def _holding_both(pair: Pair) -> Column | None:
    """None if the target is wide enough."""
    given, old = pair.source, pair.target
    if not old.size or old.padded or old.shape or not old.has_plain_order:
        return None
    if old.kind is Kind.INTEGER:
        if given.signed_bits <= old.signed_bits and given.unsigned >= old.unsigned:
            return None
        unsigned = given.unsigned and old.unsigned
        return replace(given, size=max(given.signed_bits, old.signed_bits) - unsigned, unsigned=unsigned)
    if old.kind is Kind.DECIMAL and given.size:
        scale = max(given.scale or 0, old.scale or 0)
        size = scale + max(given.size - (given.scale or 0), old.size - (old.scale or 0))
        return replace(given, size=size, scale=scale) if size > old.size else None
    is_longer = not given.size or given.size > old.size
    return given if old.kind is Kind.TEXT and is_longer and given.has_plain_order else None
