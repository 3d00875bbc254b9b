"""Walking two tables by key range, so that rows which the servers show to be equal need not be fetched."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

from tieout.engines.protocols import RangeDigests, Source
from tieout.engines.ranges import InRanges, as_filters, between, joined
from tieout.extract.reshape import Reshaped
from tieout.extract.source import count_rows
from tieout.model.job import TableJob
from tieout.model.selection import ROW_COUNT, Figure, Filter, RangeDigest
from tieout.reconcile import figures
from tieout.reconcile.aggregator import Aggregator
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.measure import Reading
from tieout.reconcile.scan import Scan
from tieout.reconcile.sieve import MOST_FIGURES, Sieved, are_equal, can_share_bounds, has_safe_spelling, is_plain_bound
from tieout.steps.threads import Stop, together
from tieout.types.column import Kind, Pair, Side

AskServer: TypeAlias = Callable[[Source, Sequence[str], Sequence[str]], RangeDigests | None]

NARROW_ROWS = 160  # what one differing row costs to fetch
NARROW_PER_WIDE = 16
_PROBE, _LARGEST_ROUND = 4, 1024  # narrow ranges
_ROUND_SECONDS = 2
_LONGEST_SKIP = 1_000_000  # rows
_SPARSEST = 20  # rows of the key's index, for each one that a filter passes


@dataclass(frozen=True)
class _End:
    """One side, and its server's digests."""

    side: Side
    rows: Source
    server: RangeDigests
    names: dict[str, str]  # what the server calls each pair
    figures: list[Figure]

    def digests(self, ranges: Sequence[Filter]) -> list[RangeDigest]:
        own = [figure._replace(column=figure.column and self.names[figure.column]) for figure in self.figures]
        found = self.server.digests([replace(one, column=self.names[one.column]) for one in ranges], own)
        return [
            one._replace(figures={figure: one.figures[asked] for figure, asked in zip(self.figures, own, strict=True)})
            for one in found
        ]


def sieve(
    job: TableJob,
    comparison: Comparison,
    pairs: Sequence[Pair],
    source: tuple[AskServer, Source],
    target: tuple[AskServer, Source],
    target_rows: int | None,
) -> Sieved | None:
    """None where digests settle nothing, and every row is to be read.

    `target_rows` is a guess at the whole table's, for a target with a filter that may not follow its key.
    """
    settings, key = comparison.settings, [comparison.pair(name) for name in comparison.key]
    if settings.group_by or not key or not can_share_bounds(key[0]) or not all(map(has_safe_spelling, pairs)):
        return None
    before, after = _end(comparison, pairs, "source", *source), _end(comparison, pairs, "target", *target)
    if not (before and after) or _is_sparse(after, key[0], target_rows):
        return None
    found = _Walk(job, comparison, key[0], (before, after)).to_the_end()
    if not found.equal or not all(_is_partitioned(end, found) for end in (before, after)):
        return None
    _add_figures_from_rows(comparison, found, after)
    return found


def unsettled_filters(found: Sieved, side: Side) -> list[Filter]:
    name = found.key.on(side).name
    return as_filters(between((bounds for bounds, _ in found.equal), name), name)


def unsettled(found: Sieved, side: Side, rows: Source) -> InRanges:
    """The rows that are still to be read."""
    return InRanges(rows, unsettled_filters(found, side))


def _end(comparison: Comparison, pairs: Sequence[Pair], side: Side, ask: AskServer, rows: Source) -> _End | None:
    if not Reading.of(comparison, side, rows, ()).has_unique_key:  # counting duplicates takes every key
        return None
    table, names = rows, {pair.name: pair.on(side).name for pair in pairs}
    while isinstance(table, Reshaped):
        if table.rules or table.constants:
            return None
        names = {name: table.origins[own].name for name, own in names.items()}
        table = table.inner
    server = ask(table, list(names.values()), [names[name] for name in comparison.key])
    asked = figures.for_the_engine(comparison, side, rows)
    return _End(side, rows, server, names, asked) if server and len(asked) <= MOST_FIGURES else None


def _is_sparse(target: _End, key: Pair, whole: int | None) -> bool:
    """A filter that passes few rows, far apart in the key, is better served by its own index."""
    if not whole:
        return False
    ends = [Figure(end, key.target.name) for end in ("min", "max") if key.target.kind is Kind.INTEGER]
    rows, *bounds = (int(text or 0) for text in target.rows.profile([ROW_COUNT, *ends]).values())
    return min(whole, bounds[1] - bounds[0] if bounds else whole) > rows * _SPARSEST


class _Walk:
    """Rounds of ranges, cut along the target's key. A wide range that differs is asked for again as narrow ones.

    Keys before the first cut, and from the last, are left to be fetched. So the target's highest key is always read.
    """

    def __init__(self, job: TableJob, comparison: Comparison, key: Pair, ends: tuple[_End, _End]) -> None:
        self._job, self._comparison, self._ends, self._found = job, comparison, ends, Sieved(key)
        room = min(end.server.most_rows for end in ends) // 2  # the source may have more rows in a range
        self._narrow = max(1, min(NARROW_ROWS, room))
        self._per_wide = max(1, min(NARROW_PER_WIDE, room // self._narrow))
        self._started, self._rows_read = time.monotonic(), 0
        self._tries_wide = False

    def to_the_end(self) -> Sieved:
        target, rate = self._ends[1], self._job.pipeline.limits.rows_per_second
        largest = max(_PROBE, min(_LARGEST_ROUND, int(rate // self._narrow))) if rate else _LARGEST_ROUND
        low, size, skip, passed = None, _PROBE, 0, 0
        while True:
            began, count = time.monotonic(), size + (low is None)
            cuts = target.server.cuts(low, self._narrow, count)
            bounds = list(dict.fromkeys([*filter(None, [low]), *filter(self._is_plain, cuts)]))
            # Where many rows share the key's first column, a range cannot be made small.
            is_worthwhile = len(bounds) > max(1, len(cuts) // 2 + 1) and self._round(bounds)
            passed += len(cuts) * self._narrow
            self._job.progress("Comparing digests", passed, target.rows.estimate)
            if len(cuts) < count or not bounds or bounds[-1] == low:
                return self._found
            low = bounds[-1]
            if is_worthwhile:
                is_slow = time.monotonic() - began > _ROUND_SECONDS
                size, skip = max(_PROBE, size // 2) if is_slow else min(size * 4, largest), 0
                continue
            # Most rows differ here. A stretch is left to be fetched, and a longer one each time.
            size, skip = _PROBE, min(skip * 2 or self._narrow * _PROBE * 2, _LONGEST_SKIP)
            ahead = list(filter(self._is_plain, target.server.cuts(low, skip, 1)))
            if not ahead:
                return self._found
            low, passed = ahead[0], passed + skip

    def _round(self, bounds: Sequence[str]) -> bool:
        """Whether it settled enough rows to be worth its cost."""
        name, step = self._found.key.name, self._per_wide
        groups = [bounds[start : start + step + 1] for start in range(0, len(bounds) - 1, step)]
        equal = self._equal([Filter(name, group[0], group[-1]) for group in groups if self._tries_wide and group[2:]])
        suspects = [[Filter(name, *both) for both in pairwise(group)] for group in groups if group[0] not in equal]
        equal |= self._equal([one for suspect in suspects for one in suspect])
        # Where most wide ranges hold a difference, their rows would be hashed twice.
        self._tries_wide = sum(any(one.low not in equal for one in suspect) for suspect in suspects) * 2 <= len(groups)
        settled = [equal[low] for low in bounds if low in equal]
        rows = sum(digests[0].rows for _, digests in settled)
        self._found.equal += [(one, digests[0].digest or "") for one, digests in settled]
        self._found.rows += rows
        for place, end in enumerate(self._ends):
            profiles = [digests[place].figures for _, digests in settled]
            total = figures.of_ranges(self._comparison, end.side, end.figures, profiles)
            self._found.figures[end.side] = figures.added([self._found.figures[end.side], total])
        return rows * 3 >= (len(bounds) - 1) * self._narrow

    def _equal(self, ranges: Sequence[Filter]) -> dict[str | None, tuple[Filter, list[RangeDigest]]]:
        """Those whose digests agree, by their lower bound."""
        if not ranges:
            return {}
        answers: dict[Side, list[RangeDigest]] = {}

        def ask(end: _End) -> None:
            answers[end.side] = end.digests(ranges)

        together(Stop(), *(partial(ask, end) for end in self._ends))
        self._rows_read += sum(one.rows for one in answers["source"])
        if rate := self._job.pipeline.limits.rows_per_second:
            time.sleep(max(0, self._started + self._rows_read / rate - time.monotonic()))
        return {
            one.low: (one, digests)
            for one, *digests in zip(ranges, answers["source"], answers["target"], strict=True)
            if are_equal(digests) and all(figures.can_be_added(digest.figures) for digest in digests)
        }

    def _is_plain(self, cut: str) -> bool:
        return is_plain_bound(self._found.key, cut)


def _is_partitioned(end: _End, found: Sieved) -> bool:
    """Consecutive ranges leave no row out. But on a server that sorts their bounds otherwise, they overlap."""
    if found.key.source.kind is Kind.INTEGER:
        return True
    return found.rows + sum(map(count_rows, unsettled(found, end.side, end.rows).parts)) == count_rows(end.rows)


def _add_figures_from_rows(comparison: Comparison, found: Sieved, target: _End) -> None:
    """No server adds floats exactly, so such a column is read. One side will do, as the rows are equal."""
    known = found.figures["source"] | found.figures["target"]
    if lacking := [figure for figure in figures.wanted(comparison) if figure not in known]:
        pairs = [pair for pair in comparison.pairs if pair.name in {figure.column for figure in lacking}]
        filters = as_filters(joined(bounds for bounds, _ in found.equal), found.key.target.name)
        scan, rows = Scan(pairs, "target", keep=False), InRanges(target.rows, filters)
        known |= Aggregator(lacking).add_all(map(scan.add, rows.read(scan.reads))).profile()
    found.figures = {side: known | own for side, own in found.figures.items()}
