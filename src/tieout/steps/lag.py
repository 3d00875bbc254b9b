"""Telling lag from loss, while the source is still being written."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import sleep

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines import connected
from tieout.engines.protocols import Source
from tieout.errors import ConfigError
from tieout.model.record import RunRecord
from tieout.model.selection import Filter
from tieout.model.wording import counted
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Differences
from tieout.reconcile.hashing import HASH, hashes
from tieout.reconcile.measure import Reading
from tieout.reconcile.scan import Scan
from tieout.steps import windows
from tieout.steps.job import Job
from tieout.steps.sourcing import open_source
from tieout.types.column import Kind, Side

MAX_SUSPECTS = 100_000
KEYS_PER_QUERY = 1000


def cutoff(job: Job, record: RunRecord, plan: Comparison) -> list[Filter]:
    lag = job.pipeline.lag
    if lag and not plan.key:
        raise ConfigError("lag: a second look finds rows by their key, and there is none. Name one.")
    if not lag or not lag.column:
        return []
    column = plan.pair(lag.column, "lag").source
    clock = windows.clock_of(column, lag.timezone or job.period.zone, "lag")
    moment = windows.bound(record.started_at.replace(microsecond=0) - lag.cutoff, column, clock)
    record.left_out.append(f"rows where {column.name} is from {moment}, which may still be on their way")
    return [Filter(column.name, high=moment, nulls=True)]


def second_look(
    job: Job, record: RunRecord, source: Reading, target: Reading, cut: Sequence[Filter]
) -> tuple[Reading, Reading]:
    """Both readings, less the rows that agree by now or that the source has written since the cut-off."""
    assert job.pipeline.lag
    plan, suspects = source.plan, _differing_keys(source.plan, source.scan, target.scan)
    if suspects is None:
        record.left_out.append(f"a second look, as over {MAX_SUSPECTS:,} rows differ")
        return source, target
    sleep(job.pipeline.lag.recheck.total_seconds())
    with connected(*job.addresses, write=False) as (reading, other), ExitStack() as stack:
        rows, _ = open_source(job, reading, RunRecord(record.id), stack)
        table: Source = other.source(job.target)
        for wanted in record.scope:
            table = table.within(wanted)
        before = _read_again(plan, "source", rows, suspects, is_mapped=plan.key[0] in rows.rules)
        after = _read_again(plan, "target", table, suspects)
    still = _differing_keys(plan, before, after)
    lost = _keys(plan, [suspects if still is None else still])
    for wanted in cut:
        recent = [batch.filter(pc.greater_equal(batch[wanted.column], wanted.high)) for batch in before.rows]
        lost = lost.filter(pc.invert(pc.is_in(lost, _keys(plan, recent))))
    late = _keys(plan, [suspects]).unique()
    late = late.filter(pc.invert(pc.is_in(late, lost)))
    record.rows.late = len(late)
    if not len(late):
        return source, target
    record.left_out.append(f"{counted(len(late), 'row')} that a second look found to be late, not lost")
    return _without(source, late), _without(target, late)


def _differing_keys(plan: Comparison, source: Scan, target: Scan) -> pa.RecordBatch | None:
    found = [pa.RecordBatch.from_pylist([], source.schema).select(plan.key)]
    for difference in Differences(source, target).by(plan.key):
        found += [rows.select(plan.key) for rows in (difference.missing, difference.extra, difference.before)]
        if sum(map(len, found)) > MAX_SUSPECTS:
            return None
    return pa.concat_batches(found)


def _keys(plan: Comparison, batches: Sequence[pa.RecordBatch]) -> pa.Array:
    return pa.concat_arrays([pa.array([], HASH), *(hashes(batch.select(plan.key).columns) for batch in batches)])


def _read_again(plan: Comparison, side: Side, table: Source, suspects: pa.RecordBatch, is_mapped: bool = False) -> Scan:
    """By key where an engine's idea of that key is surely ours, and otherwise in full."""
    first, values = plan.pair(plan.key[0]), suspects.column(0).unique().to_pylist()
    is_plain = first.source.kind is first.target.kind and first.source.kind in (Kind.INTEGER, Kind.TEXT)
    everything, wanted = Scan(plan.pairs, side), _keys(plan, [suspects])
    if is_plain and not first.source.padded and None not in values and not is_mapped:
        for start in range(0, len(values), KEYS_PER_QUERY):
            some = Filter(first.on(side).name, values=tuple(values[start : start + KEYS_PER_QUERY]))
            everything.add_all(table.within(some).read(everything.reads))
    else:
        everything.add_all(table.read(everything.reads))
    return _chosen(plan, everything, wanted, keep=True)


def _without(reading: Reading, keys: pa.Array) -> Reading:
    return replace(reading, scan=_chosen(reading.plan, reading.scan, keys, keep=False), given={}, tallied={})


def _chosen(plan: Comparison, scan: Scan, keys: pa.Array, keep: bool) -> Scan:
    chosen = Scan(plan.pairs, scan.side)
    for batch in scan.rows:
        chosen.add_canonical(batch.filter(pc.equal(pc.is_in(_keys(plan, [batch]), keys), keep)))
    return chosen
