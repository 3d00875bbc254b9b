"""Telling lag from loss, while the source is still being written."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from itertools import count
from time import sleep

import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines import connected
from tieout.engines.checksums import HASH, hashes
from tieout.engines.protocols import Source
from tieout.errors import ConfigError
from tieout.extract import windows
from tieout.extract.source import extract, has_same_bounds
from tieout.model.job import TableJob
from tieout.model.record import now
from tieout.model.selection import Filter
from tieout.reconcile.comparison import Comparison
from tieout.reconcile.differences import Differences
from tieout.reconcile.measure import Reading
from tieout.reconcile.scan import Scan
from tieout.types.cells import concatenated
from tieout.types.column import Kind, Side
from tieout.types.equality import canonical

MAX_SUSPECTS = 100_000
KEYS_PER_QUERY = 1000


def cutoff(job: TableJob, comparison: Comparison) -> list[Filter]:
    lag = job.pipeline.lag
    if lag and not comparison.key:
        raise ConfigError("lag: a second look finds rows by their key, and there is none. Name one.")
    if not lag or not lag.column:
        return []
    column = comparison.pair(lag.column, "lag").source
    clock = windows.clock_of(column, lag.timezone or job.zone_of(column.name), "lag")
    moments = (now().replace(microsecond=0) - lag.cutoff - timedelta(hours=hours) for hours in count())
    cuts = (Filter(column.name, high=windows.bound(moment, column, clock), nulls=True) for moment in moments)
    return [next(cut for cut in cuts if has_same_bounds(comparison, cut))]  # before a clock change that is under way


def late_keys(
    job: TableJob, where: str | None, scope: Sequence[Filter], source: Reading, target: Reading, cut: Sequence[Filter]
) -> pa.Array | None:
    """Hashed keys of differing rows that agree at a second look, or that the source wrote after the cut-off.

    None if too many rows differ to look again.
    """
    assert job.pipeline.lag
    comparison, suspects = source.comparison, _differing_keys(source.comparison, source.scan, target.scan)
    if suspects is None:
        return None
    sleep(job.pipeline.lag.recheck.total_seconds())
    with connected(job.source_address, job.target_address, write=False) as (reading, other), ExitStack() as stack:
        rows = extract(job, reading, stack).rows
        table: Source = other.source(replace(job.target, where=where))
        for wanted in scope:
            table = table.within(wanted)
        before = _read_again(comparison, "source", rows, suspects, is_mapped=comparison.key[0] in rows.rules)
        after = _read_again(comparison, "target", table, suspects)
    still = _differing_keys(comparison, before, after)
    lost = _keys(comparison, [suspects if still is None else still])
    for wanted in cut:
        (start,) = canonical(comparison.pair(wanted.column), "source")(pa.array([wanted.high]))
        recent = [batch.filter(pc.greater_equal(batch[wanted.column], start)) for batch in before.rows]
        lost = lost.filter(pc.invert(pc.is_in(lost, _keys(comparison, recent))))
    late = _keys(comparison, [suspects]).unique()
    return late.filter(pc.invert(pc.is_in(late, lost)))


def _differing_keys(comparison: Comparison, source: Scan, target: Scan) -> pa.RecordBatch | None:
    found = [pa.RecordBatch.from_pylist([], source.schema).select(comparison.key)]
    for difference in Differences(source, target).by(comparison.key):
        found += [rows.select(comparison.key) for rows in (difference.missing, difference.extra, difference.before)]
        if sum(map(len, found)) > MAX_SUSPECTS:
            return None
    return concatenated(found)


def _keys(comparison: Comparison, batches: Sequence[pa.RecordBatch]) -> pa.Array:
    return pa.concat_arrays([pa.array([], HASH), *(hashes(batch.select(comparison.key).columns) for batch in batches)])


def _read_again(
    comparison: Comparison, side: Side, table: Source, suspects: pa.RecordBatch, is_mapped: bool = False
) -> Scan:
    """By key where an engine's idea of that key is surely ours, and otherwise in full."""
    first, values = comparison.pair(comparison.key[0]), suspects.column(0).unique().to_pylist()
    is_plain = first.source.kind is first.target.kind and first.source.kind in (Kind.INTEGER, Kind.TEXT)
    everything, wanted = Scan(comparison.pairs, side), _keys(comparison, [suspects])
    if is_plain and not first.source.padded and None not in values and not is_mapped:
        for start in range(0, len(values), KEYS_PER_QUERY):
            some = Filter(first.on(side).name, values=tuple(values[start : start + KEYS_PER_QUERY]))
            everything.add_all(table.within(some).read(everything.reads))
    else:
        everything.add_all(table.read(everything.reads))
    return _chosen(comparison, everything, wanted, keep=True)


def without(reading: Reading, keys: pa.Array) -> Reading:
    return replace(reading, scan=_chosen(reading.comparison, reading.scan, keys, keep=False), given={}, aggregated={})


def _chosen(comparison: Comparison, scan: Scan, keys: pa.Array, keep: bool) -> Scan:
    chosen = Scan(comparison.pairs, scan.side)
    for batch in scan.rows:
        chosen.add_canonical(batch.filter(pc.equal(pc.is_in(_keys(comparison, [batch]), keys), keep)))
    return chosen
