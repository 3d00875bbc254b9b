"""Reading each side once, and turning the two readings into a record's checks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from tieout.engines.protocols import Source
from tieout.model.check import Check
from tieout.model.record import RunRecord
from tieout.model.selection import ROW_COUNT, Figure, Profile, Progress
from tieout.model.wording import counted
from tieout.reconcile import figures
from tieout.reconcile.aggregator import Aggregator
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.multiset_diff import repeats
from tieout.reconcile.rows import compare_rows
from tieout.reconcile.scan import Scan
from tieout.types.column import Side


@dataclass
class Reading:
    """One side: its rows, and the figures that its engine gave."""

    plan: Comparison
    side: Side
    table: Source
    scan: Scan
    given: Profile = field(default_factory=dict)
    tallied: Profile = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Comparison, side: Side, table: Source, pairs: Iterable[str] | None = None) -> "Reading":
        chosen = plan.pairs if pairs is None else [plan.pair(name) for name in pairs]
        return cls(plan, side, table, Scan(chosen, side))

    @property
    def has_unique_key(self) -> bool:
        """The engine promises it, so there is no need to look."""
        key = [self.plan.pair(name).on(self.side) for name in self.plan.key]
        is_held = all(not column.nullable or not column.loose for column in key)
        return bool(self.table.key) and is_held and {column.name for column in key} >= set(self.table.key)

    def ask_engine(self) -> None:
        self.given = figures.ask(
            self.plan, self.side, self.table, figures.for_the_engine(self.plan, self.side, self.table)
        )

    def passing(
        self, batches: Iterable[pa.RecordBatch], step: str, progress: Progress, total: int | None
    ) -> Iterator[pa.RecordBatch]:
        """Scan the batches on their way to somewhere else."""
        # The target is tallied as it passes. If the source has the same rows, it needs no tally of its own.
        tally = Aggregator(self._lacking() if self.side == "target" else [])
        progress(step, 0, total)
        for batch in batches:
            tally.add(self.scan.add(batch))
            progress(step, self.scan.digest.rows, total)
            yield batch
        progress(step, self.scan.digest.rows, self.scan.digest.rows)
        self.tallied = tally.profile()

    def profile(self, known: Profile | None = None) -> Profile:
        """`known` is what the same rows gave on the other side."""
        found = (known or {}) | self.tallied | self.given
        return (
            found | Aggregator([one for one in self._lacking() if one not in found]).add_all(self.scan.rows).profile()
        )

    def _lacking(self) -> list[Figure]:
        return [figure for figure in figures.wanted(self.plan) if figure not in self.given]


def columns_to_read(plan: Comparison, source: Source, target: Source) -> list[str]:
    """All of them, unless the row comparison is off: then only those whose figures an engine cannot give."""
    everything = [pair.name for pair in plan.pairs]
    if plan.settings.rows or plan.settings.group_by or not plan.key:
        return everything
    needed: set[str | None] = set()
    for reading in (Reading.of(plan, "source", source, ()), Reading.of(plan, "target", target, ())):
        given = figures.for_the_engine(plan, reading.side, reading.table)
        needed |= {figure.column or plan.key[0] for figure in figures.wanted(plan) if figure not in given}
        needed |= set() if reading.has_unique_key else set(plan.key)
    return [name for name in everything if name in needed]


@dataclass(frozen=True)
class TargetFacts:
    repeated: int  # rows whose key an earlier row has
    nulls: dict[str, int]


def measure(record: RunRecord, source: Reading, target: Reading) -> TargetFacts:
    """Fill in the record's checks, not yet judged."""
    plan, same_rows = source.plan, source.scan.digest == target.scan.digest and bool(source.scan.names)
    before, after = source.profile(target.tallied if same_rows else None), target.profile()
    row_count, *others = figures.checks(plan, before, after)
    duplicates = _duplicates(record, source, target, same_rows)
    record.key = plan.key
    record.checks += [*plan.schema, row_count, duplicates, *others]
    record.left_out += plan.left_out
    by_column = {"null rate": plan.pairs, "date range": plan.moments, "total": plan.amounts}
    counts = (counted(len(pairs), figure) for figure, pairs in by_column.items() if pairs)
    record.covered.append(", ".join(["row count", "duplicates", *counts]))
    if plan.settings.group_by:
        grouped, covered = figures.grouped(plan, source.scan, target.scan)
        record.checks += grouped
        record.covered.append(covered)
    if plan.settings.rows:
        compared = compare_rows(plan, source.scan, target.scan, before)
        earlier = record.rows
        record.rows, record.causes, record.bridges = compared.rows, compared.causes, compared.bridges
        record.rows.read, record.rows.mapped, record.rows.late = earlier.read, earlier.mapped, earlier.late
        record.checks.append(compared.check)
        paired = f"paired by {', '.join(plan.key)}" if plan.key else "as a multiset, with no key"
        record.covered.append(f"every value of {counted(len(plan.pairs), 'column')}, {paired}")
    else:
        record.left_out.append("the row comparison (switched off)")
    record.rows.source, record.rows.target = int(before[ROW_COUNT] or 0), int(after[ROW_COUNT] or 0)
    return TargetFacts(int(duplicates.target or 0), {pair.name: figures.nulls(after, pair.name) for pair in plan.pairs})


def _duplicates(record: RunRecord, source: Reading, target: Reading, same_rows: bool) -> Check:
    key = source.plan.key
    if same_rows:
        before = after = 0 if source.has_unique_key or target.has_unique_key else repeats(source.scan, key)
    else:
        before, after = (0 if side.has_unique_key else repeats(side.scan, key) for side in (source, target))
    faults, doubts = (after, 0) if record.mode == "merge" else (0, before if key else 0)
    summary = "a merge needs a unique key" if faults else "the source repeats the key" if doubts else ""
    return Check(
        "duplicates",
        source=str(before),
        target=str(after),
        tolerance=source.plan.tolerance("duplicates"),
        faults=faults,
        doubts=doubts,
        summary=summary or ("" if key else "whole rows"),
    )
