"""Finding the change set: the rows of an existing table to add, update and remove."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from tieout.engines.batches import converted
from tieout.engines.protocols import ChangeSetTarget, Source
from tieout.extract.source import extract, has_same_bounds, in_the_target, range_in_the_target
from tieout.model.selection import Filter
from tieout.model.staging import Changes, Staging, row_id_names
from tieout.reconcile.change_set import Collected, Diff, Hashes, Mask, diff, has_key_in, key_hashes
from tieout.reconcile.measure import Reading
from tieout.reconcile.multiset_diff import repeats
from tieout.reconcile.scan import Scan, picked
from tieout.reconcile.sieve import Sieved
from tieout.steps.reading import counting, paced
from tieout.steps.scope import TargetFilter, named_columns, refuse_removing_unseen_rows
from tieout.steps.sieve import unsettled, unsettled_filters
from tieout.steps.threads import Stop, together
from tieout.steps.transfer.change_sieve import sieve_changes
from tieout.steps.transfer.layout import Transfer
from tieout.types.column import Kind, Pair

_READ_ALIKE = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.DATE})  # by every engine's comparisons


@dataclass
class Found:
    """A diff, and what becomes of the stale rows that no wanted row updates."""

    diff: Diff
    removed: Mask
    outside: Mask  # rows that a merge's keys found, and that are not its own
    settled: int = 0  # more rows, which digests proved equal

    @property
    def counts(self) -> Changes:
        written, updated = (int(np.count_nonzero(mask)) for mask in (self.diff.to_write, self.diff.updated))
        unchanged = len(self.diff.to_write) - written + self.settled
        return Changes(written - updated, updated, int(np.count_nonzero(self.removed)), unchanged)


@dataclass
class ChangeFinder:
    """Reads both sides. With `read_only` it loads no table of keys, and reads more of the target instead."""

    transfer: Transfer
    table: ChangeSetTarget
    stack: ExitStack
    read_only: bool = False
    may_sieve: bool = True
    tables: list[str] = field(default_factory=list)  # that it has loaded
    keys: str | None = None
    deleted: int | None = None  # at the source, as far as the sweep saw

    def __post_init__(self) -> None:
        transfer = self.transfer
        self.staging = transfer.staging
        # What is ignored is still written, unless the target computes it.
        self.pairs = [
            pair for pair in transfer.copied if pair in transfer.comparison.pairs or not pair.target.generated
        ]
        self.wanted = Collected(self.pairs, "source", [pair.name for pair in transfer.copied])
        self.current = Collected(self.pairs, "target", row_id_names(self.table.row_id))
        self.mark, self.in_scope = self.table.mark(), 0
        self.sieved: Sieved | None = None

    def find(self) -> Found:
        """Stops if it would remove rows that the source was never asked for."""
        found, chosen = self._find(), self.transfer.filter
        if found.counts.removed and self._is_filtered_otherwise(found):
            chosen = TargetFilter(unapplied="the source's 'where' chooses other rows there, so it")
        refuse_removing_unseen_rows(self.transfer.job, chosen, found.counts)
        return found

    def _find(self) -> Found:
        self.sieved = sieve_changes(self.transfer, self.table, self.pairs) if self.may_sieve else None
        job, rows, stop = self.transfer.job, self.source_rows, Stop()
        source = counting(job, paced(job, rows.read(self.wanted.names)), "Reading the source", rows.estimate)
        target: Iterable[pa.RecordBatch] = ()
        if self.staging.mode == "replace":
            target = counting(job, self._unsettled(self.with_range), "Reading the target", rows.estimate)
        together(
            stop,
            lambda: self.wanted.add_all(stop.until_set(source)),
            lambda: self.current.add_all(stop.until_set(target)),
        )
        key = self.staging.key_pairs
        null_keys = any(
            batch[pair.name].null_count for batch in self.wanted.scan.rows for pair in key if pair.source.nullable
        )
        self.staging = replace(self.staging, null_keys=null_keys)
        if self.staging.mode == "merge":
            return self._for_merge()
        if key and not self._is_unique(key):
            self.staging = replace(self.staging, key=(), key_pairs=())
        self.in_scope = len(self.current)
        found = self.against(self.wanted)
        return self.against(self.wanted) if self._add_moved_rows(found) else found

    @property
    def source_rows(self) -> Source:
        """Those that no digest has settled."""
        rows = self.transfer.source.rows
        return unsettled(self.sieved, "source", rows) if self.sieved else rows

    @property
    def settled_rows(self) -> int:
        return self.sieved.rows if self.sieved else 0

    def _unsettled(self, staging: Staging, absent_from: str | None = None) -> Iterator[pa.RecordBatch]:
        parts = [(one,) for one in unsettled_filters(self.sieved, "target")] if self.sieved else [()]
        for bounds in parts:
            yield from self.table.rows(replace(staging, scope=staging.scope + bounds), absent_from=absent_from)

    @property
    def with_range(self) -> Staging:
        """The scope of a replace, which for a table that is split is one key range's."""
        job = self.transfer.job
        if not job.range or self.staging.mode == "merge":
            return self.staging
        bounds = range_in_the_target(self.transfer.comparison, self.staging.columns, job.range)
        return replace(self.staging, scope=self.staging.scope + bounds)

    def against(self, wanted: Collected) -> Found:
        """`current` has the rows in scope first. After them come those that moved in, or that the sweep removes."""
        found = diff(wanted, self.current, self.staging.key_pairs)
        left, is_in_scope = found.stale & ~found.updated, np.arange(len(self.current)) < self.in_scope
        if self.staging.mode == "replace":
            return Found(found, left & is_in_scope, np.zeros_like(left), self.settled_rows)
        return Found(found, left & ~is_in_scope, left & is_in_scope, self.settled_rows)

    def repeated_in_target(self, found: Found) -> int:
        """Rows that would share a key with a row of this merge."""
        key, outside = self.staging.key_pairs, picked(self.current.scan.rows, found.outside)
        if not found.outside.any():
            return 0
        own = self._sorted_keys(self.wanted.scan.rows, fold=False)
        return sum(int(np.count_nonzero(has_key_in(batch, key, own, fold=False))) for batch in outside)

    def _is_filtered_otherwise(self, found: Found) -> bool:
        """Whether the source's `where` leaves out rows like those to remove, as under another collation or zone."""
        job, where = self.transfer.job, self.transfer.job.pipeline.source.where
        if not where or job.target.where or not self.transfer.filter.where:
            return False
        named = [column.name for column in named_columns(where, self.transfer.source.table.columns)]
        pairs = [pair for pair in self.pairs if pair.name in named]
        if len(pairs) < len(named):  # the target's column of that name is its own
            return True
        if all(pair.source.kind is pair.target.kind in _READ_ALIKE and not pair.source.loose for pair in pairs):
            return False
        gone = [key_hashes(batch, pairs, False) for batch in picked(self.current.scan.rows, found.removed)]
        unproved = np.unique(np.concatenate(gone))
        for batch in self.wanted.scan.rows:
            unproved = unproved[~np.isin(unproved, key_hashes(batch, pairs, False))]
        others = job.pipeline.source.model_copy(update={"where": f"CASE WHEN (\n{where}\n) THEN 0 ELSE 1 END = 1"})
        return len(unproved) > 0 and any(
            np.isin(hashed, unproved).any() for hashed in self._source_values(pairs, fold=False, source=others)
        )

    def _is_unique(self, key: Sequence[Pair]) -> bool:
        comparison = replace(self.transfer.comparison, pairs=tuple(self.pairs), key=tuple(pair.name for pair in key))
        is_promised = Reading(comparison, "source", self.transfer.source.rows, self.wanted.scan).has_unique_key
        return is_promised or not repeats(self.wanted.scan, comparison.key)

    def _for_merge(self) -> Found:
        self.keys = self._load_keys(self.wanted.carried)
        self.current.add_all(
            counting(self.transfer.job, self.table.rows(self.staging, self.keys), "Reading the target")
        )
        self.in_scope = len(self.current)
        self._add_deleted_rows()
        return self.against(self.wanted)

    def _load_keys(self, rows: Iterable[pa.RecordBatch]) -> str | None:
        if self.read_only:
            return None
        key = self.staging.key_pairs
        batches = converted(key, (batch.select([pair.name for pair in key]) for batch in rows))
        self.tables.append(self.table.load_table(self.staging, [pair.target for pair in key], batches))
        return self.tables[-1]

    def _add_moved_rows(self, found: Found) -> bool:
        """Rows outside the window that have the key of a row to add, where the source shows that they have moved."""
        job, key, window = self.transfer.job, self.staging.key_pairs, self.staging.scope
        if not (key and window and found.counts.added) or window[0].column in self.staging.key:
            return False
        if job.is_dated(job.pipeline.source.table) or job.is_dated(job.pipeline.source.query):
            return False  # it holds one day, and says nothing of the others
        new = (batch.filter(batch[self.current.names[0]].is_null()) for batch in found.diff.writes)
        keys = self._load_keys(new)
        older = self._collected(self.table.rows(self.staging, keys, outside=True))
        self.table.drop_tables(filter(None, [keys]))
        return bool(len(older)) and self._add(older, self._only_in_window()) > 0

    def _only_in_window(self) -> Hashes:
        """The window's keys that the source has nowhere else. A landing table, with no other rows, shows none."""
        own, transfer = self._sorted_keys(self.wanted.scan.rows), self.transfer
        table, in_window = transfer.source.table, len(own) + self.settled_rows
        first = next((column for column in table.columns if table.key[:1] == (column.name,)), None)
        is_promised = transfer.source.rows.key and set(transfer.source.rows.key) <= {
            p.name for p in self.staging.key_pairs
        }
        can_ask = is_promised and first and first.has_plain_order
        if first and can_ask and transfer.reading.slice_end(table, first, None, in_window) is not None:
            return own
        seen, total = np.zeros(len(own), np.int64), 0
        for hashed in self._source_values(self.staging.key_pairs):
            places = np.searchsorted(own, hashed) % len(own)
            np.add.at(seen, places[own[places] == hashed], 1)
            total += len(hashed)
        return own[seen == 1] if total > in_window else own[:0]

    def _add_deleted_rows(self) -> None:
        """Counts the rows of the swept slice that the source no longer has, and has them removed on request."""
        transfer, sweep, key = self.transfer, self.transfer.source.sweep, self.staging.key_pairs
        job, given = transfer.job, transfer.job.pipeline
        is_one_day = any(map(job.is_dated, (given.source.table, given.source.query, given.source.where)))
        if (
            not sweep
            or transfer.filter.unapplied
            or is_one_day
            or (sweep.bounds and sweep.bounds.column not in {p.name for p in key})
            or (sweep.bounds and not has_same_bounds(transfer.comparison, sweep.bounds))
        ):
            return
        bounds: tuple[Filter, ...] = in_the_target(
            transfer.comparison, self.staging.columns, [*filter(None, [sweep.bounds])]
        )
        swept = replace(self.staging, scope=bounds, where=transfer.filter.where)
        suspects = self._collected(self._unsettled(swept, absent_from=self.keys))
        gone = np.setdiff1d(self._sorted_keys(suspects.scan.rows), self._sorted_keys(self.wanted.scan.rows))
        first = transfer.comparison.pair(sweep.bounds.column) if sweep.bounds else None
        if len(gone) and first and (given.values or not first.both(frozenset({Kind.INTEGER}))):
            for hashed in self._source_values(key):  # the two servers may put a key in different slices
                gone = gone[~np.isin(gone, hashed)]
        assert given.incremental
        self.deleted = self._add(suspects, gone, only_count=not given.incremental.remove_deleted)

    def _source_values(self, pairs: Sequence[Pair], fold: bool = True, **settings: object) -> Iterator[Hashes]:
        """Of every row of the source, whatever its day, cursor or key range."""
        job = self.transfer.job
        pipeline = job.pipeline.model_copy(update={"window": None, "incremental": None, **settings})
        whole = extract(replace(job, range=None, pipeline=pipeline), self.transfer.reading, self.stack).rows
        scan = Scan(pairs, "source", keep=False)
        return (key_hashes(scan.add(batch), pairs, fold) for batch in whole.read(scan.reads) if len(batch))

    def _collected(self, rows: Iterable[pa.RecordBatch]) -> Collected:
        names = [*(pair.target.name for pair in self.pairs), *self.current.names]
        return Collected(self.staging.key_pairs, "target", names).add_all(rows)

    def _add(self, rows: Collected, keys: Hashes, only_count: bool = False) -> int:
        """Adds to `current` those that have one of these keys."""
        count = 0
        for canonical, carried in zip(rows.scan.rows, rows.carried, strict=True):
            chosen = carried.filter(has_key_in(canonical, self.staging.key_pairs, keys))
            self.current.add_all(() if only_count else [chosen])
            count += len(chosen)
        return count

    def _sorted_keys(self, rows: Iterable[pa.RecordBatch], fold: bool = True) -> Hashes:
        return np.sort(
            np.concatenate([np.empty(0, np.uint64), *(key_hashes(b, self.staging.key_pairs, fold) for b in rows)])
        )
