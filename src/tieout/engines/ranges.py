"""The rows of a table that lie in some key ranges."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa

from tieout.engines.protocols import Source
from tieout.model.selection import Figure, Filter, Profile
from tieout.types.column import Column

_RANGES_PER_FILTER = 50


def joined(ranges: Iterable[Filter]) -> list[Filter]:
    """Neighbours become one range."""
    runs: list[Filter] = []
    for one in ranges:
        if runs and one.low is not None and runs[-1].high == one.low:
            runs[-1] = replace(runs[-1], high=one.high)
        else:
            runs.append(one)
    return runs


def between(ranges: Iterable[Filter], column: str) -> list[Filter]:
    """The ranges that these leave out. They are in order, and each has both its bounds."""
    ends = [None, *(end for one in joined(ranges) for end in (one.low, one.high)), None]
    return [Filter(column, low, high) for low, high in zip(ends[::2], ends[1::2], strict=True)]


def as_filters(ranges: Sequence[Filter], column: str) -> list[Filter]:
    """A few filters on `column` that together pass the rows of these ranges, each fit for one query."""
    groups = (ranges[start : start + _RANGES_PER_FILTER] for start in range(0, len(ranges), _RANGES_PER_FILTER))
    named = ([replace(one, column=column) for one in reversed(group)] for group in groups)
    return [reduce(lambda later, one: replace(one, also=later), group) for group in named]


@dataclass(frozen=True)
class InRanges:
    """A source that is read a few ranges at a time. Its figures come from its rows, or from each of its parts."""

    whole: Source
    filters: Sequence[Filter]

    @property
    def parts(self) -> list[Source]:
        return [self.whole.within(one) for one in self.filters]

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.whole.columns

    @property
    def key(self) -> tuple[str, ...]:
        return self.whole.key

    @property
    def identity(self) -> str | None:
        return self.whole.identity

    @property
    def estimate(self) -> None:
        return None

    @property
    def sql(self) -> str | None:
        return self.whole.sql

    def within(self, wanted: Filter) -> "InRanges":
        return replace(self, whole=self.whole.within(wanted))

    def can_profile(self, figure: Figure) -> bool:
        return False

    def profile(self, figures: Sequence[Figure]) -> Profile:
        raise NotImplementedError("Ask each of the parts.")

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for part in self.parts:
            yield from part.read(names)
