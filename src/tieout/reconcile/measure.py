"""Reading each side once, and turning the two readings into checks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import pyarrow as pa

from tieout.engines.protocols import Source
from tieout.engines.ranges import InRanges
from tieout.model.check import Check
from tieout.model.job import Export
from tieout.model.record import StageResult
from tieout.model.selection import ROW_COUNT, Figure, Profile, Progress
from tieout.model.wording import counted
from tieout.reconcile import clock_changes, figures
from tieout.reconcile.aggregator import Aggregator
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.multiset_diff import repeats
from tieout.reconcile.rows import compare_rows
from tieout.reconcile.scan import Scan
from tieout.types.column import Kind, Side


@dataclass
class Reading:
    """One side: its rows, and the figures that its engine gave."""

    comparison: Comparison
    side: Side
    table: Source
    scan: Scan
    given: Profile = field(default_factory=dict)
    aggregated: Profile = field(default_factory=dict)
    settled: Profile = field(default_factory=dict)  # of more rows, which digests proved equal, and were not read

    @classmethod
    def of(cls, comparison: Comparison, side: Side, table: Source, pairs: Iterable[str] | None = None) -> "Reading":
        chosen = comparison.pairs if pairs is None else [comparison.pair(name) for name in pairs]
        return cls(comparison, side, table, Scan(chosen, side))

    @property
    def has_unique_key(self) -> bool:
        """The engine promises it, so there is no need to look."""
        key = [self.comparison.pair(name).on(self.side) for name in self.comparison.key]
        is_held = all(not column.nullable or not column.loose for column in key)
        if any(self.comparison.pair(name).reads_clock(self.side) for name in self.comparison.key):
            return False
        return bool(self.table.key) and is_held and {column.name for column in key} >= set(self.table.key)

    def ask_engine(self) -> None:
        parts = self.table.parts if isinstance(self.table, InRanges) else [self.table]
        asked = figures.for_the_engine(self.comparison, self.side, parts[0])
        self.given = figures.added([figures.ask(self.comparison, self.side, part, asked) for part in parts])

    def passing(
        self, batches: Iterable[pa.RecordBatch], step: str, progress: Progress, total: int | None
    ) -> Iterator[pa.RecordBatch]:
        """Scan the batches on their way to somewhere else."""
        # The target is aggregated as it passes. If the source has the same rows, it needs no aggregator of its own.
        aggregator = Aggregator(self._lacking() if self.side == "target" else [])
        progress(step, 0, total)
        for batch in batches:
            aggregator.add(self.scan.add(batch))
            progress(step, self.scan.digest.rows, total)
            yield batch
        progress(step, self.scan.digest.rows, self.scan.digest.rows)
        self.aggregated = aggregator.profile()

    def profile(self, known: Profile | None = None) -> Profile:
        """`known` is what the same rows gave on the other side."""
        found = (known or {}) | self.aggregated | self.given
        return (
            found | Aggregator([one for one in self._lacking() if one not in found]).add_all(self.scan.rows).profile()
        )

    def _lacking(self) -> list[Figure]:
        return [figure for figure in figures.wanted(self.comparison) if figure not in self.given]


def columns_to_read(comparison: Comparison, source: Source, target: Source) -> list[str]:
    """All of them, unless the row comparison is off: then only those whose figures an engine cannot give."""
    everything = [pair.name for pair in comparison.pairs]
    if comparison.settings.rows or comparison.settings.group_by or not comparison.key:
        return everything
    needed: set[str | None] = set()
    for reading in (Reading.of(comparison, "source", source, ()), Reading.of(comparison, "target", target, ())):
        given = figures.for_the_engine(comparison, reading.side, reading.table)
        needed |= {figure.column or comparison.key[0] for figure in figures.wanted(comparison) if figure not in given}
        needed |= set() if reading.has_unique_key else set(comparison.key)
    return [name for name in everything if name in needed]


def measure(
    source: Reading, target: Reading, needs_unique_key: bool = False, export: Export | None = None
) -> StageResult:
    """The figures and the row comparison, as checks that are not judged yet."""
    comparison = source.comparison
    same_rows = source.scan.digest == target.scan.digest and bool(source.scan.names)
    before, after = source.profile(target.aggregated if same_rows else None), target.profile()
    if source.settled:
        before, after = figures.added([before, source.settled]), figures.added([after, target.settled])
    row_count, *others = figures.checks(comparison, before, after)
    checks = [*comparison.schema, row_count, _duplicates(source, target, same_rows, needs_unique_key), *others]
    checks += clock_changes.checks(comparison, source.scan)
    by_column = {"null rate": comparison.pairs, "date range": comparison.moments, "total": comparison.amounts}
    counts = (counted(len(pairs), figure) for figure, pairs in by_column.items() if pairs)
    covered, left_out = [", ".join(["row count", "duplicates", *counts])], list(comparison.left_out)
    zoned = (pair for pair in comparison.pairs if pair.on_wall_clock and pair.either({Kind.INSTANT}))
    covered += [f"{pair.name} on the clocks of {pair.zone}" for pair in zoned]
    if comparison.settings.group_by:
        grouped, groups = figures.grouped(comparison, source.scan, target.scan)
        checks += grouped
        covered.append(groups)
    if comparison.settings.rows:
        settled = int(source.settled.get(ROW_COUNT) or 0)
        found = compare_rows(comparison, source.scan, target.scan, before, export, settled)
        paired = f"paired by {', '.join(comparison.key)}" if comparison.key else "as a multiset, with no key"
        covered.append(f"every value of {counted(len(comparison.pairs), 'column')}, {paired}")
    else:
        found = StageResult()
        left_out.append("the row comparison (switched off)")
    rows = replace(found.rows, source=int(before[ROW_COUNT] or 0), target=int(after[ROW_COUNT] or 0))
    return replace(
        found, key=comparison.key, rows=rows, checks=checks + found.checks, covered=covered, left_out=left_out
    )


def _duplicates(source: Reading, target: Reading, same_rows: bool, needs_unique_key: bool) -> Check:
    key = source.comparison.key
    if same_rows:
        before = after = 0 if source.has_unique_key or target.has_unique_key else repeats(source.scan, key)
    else:
        before, after = (0 if side.has_unique_key else repeats(side.scan, key) for side in (source, target))
    faults, doubts = (after, 0) if needs_unique_key else (0, before if key else 0)
    summary = "a merge needs a unique key" if faults else "the source repeats the key" if doubts else ""
    return Check(
        "duplicates",
        source=str(before),
        target=str(after),
        tolerance=source.comparison.tolerance("duplicates"),
        faults=faults,
        doubts=doubts,
        summary=summary or ("" if key else "whole rows"),
    )
