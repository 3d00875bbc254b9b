"""The sieve ahead of a change set: over the scope of a replace, or the slice that a merge sweeps."""

from collections.abc import Sequence
from dataclasses import replace

from tieout.engines.protocols import ChangeSetTarget
from tieout.extract.source import count_rows
from tieout.model.staging import Settled
from tieout.reconcile.sieve import Sieved
from tieout.steps.sieve import sieve, unsettled
from tieout.steps.transfer.layout import Transfer
from tieout.types.column import Kind, Pair, find


def sieve_changes(transfer: Transfer, table: ChangeSetTarget, pairs: Sequence[Pair]) -> Sieved | None:
    """Not with ignored columns: they must be brought up to date, and yet may change before publishing."""
    job, comparison, staging, sweep = transfer.job, transfer.comparison, transfer.staging, transfer.source.sweep
    if staging.added or not comparison.key or {pair.name for pair in staging.key_pairs} != set(comparison.key):
        return None
    if len(pairs) > len(comparison.pairs):
        return None
    first = comparison.pair(comparison.key[0])
    if job.range and not (job.range.column == first.name and first.both(frozenset({Kind.INTEGER}))):
        return None  # publishing joins the settled ranges of all workers, which must then be in order
    if staging.mode == "merge" and not _can_sieve_the_sweep(transfer):
        return None
    rows = table.in_scope(replace(staging, where=transfer.filter.where))
    size = rows.estimate if transfer.filter.where or staging.scope else None
    if bounds := sweep.bounds if sweep else job.range:
        rows = rows.within(replace(bounds, column=first.target.name))
    source = (transfer.reading.range_digests, transfer.source.rows)
    return sieve(job, comparison, pairs, source, (table.range_digests, rows), size)


def _can_sieve_the_sweep(transfer: Transfer) -> bool:
    """Its slice must be a range of the key. And the next watermark must be known without the settled rows."""
    comparison, sweep, pipeline = transfer.comparison, transfer.source.sweep, transfer.job.pipeline
    if not (sweep and pipeline.incremental) or (sweep.bounds and sweep.bounds.column != comparison.key[0]):
        return False
    # Its checks' SQL names the settled ranges' bounds, and finds the rows with a NULL key wherever they lie.
    if comparison.key[0].casefold() in pipeline.masks or any(
        pair.target.nullable for pair in transfer.staging.key_pairs
    ):
        return False
    columns, name = [pair.source for pair in comparison.pairs], pipeline.incremental.column
    cursor = find(columns, pipeline.renamed(name)) or find(columns, name)
    # The highest keys are always read, and a date's latest is one of the figures.
    return not cursor or cursor.name in (comparison.key[0], *(pair.name for pair in comparison.moments))


def has_key_in_settled_range(table: ChangeSetTarget, sieved: Sieved, staged: Sequence[str]) -> bool:
    """Where the two servers sort a key differently, a row to write can land in a range that must stay as it is."""
    if sieved.key.target.kind is Kind.INTEGER:
        return False
    tables = (table.read_table(name, [sieved.key.target]) for name in staged)
    return any(count_rows(rows) != sum(map(count_rows, unsettled(sieved, "target", rows).parts)) for rows in tables)


def load_settled(
    transfer: Transfer, table: ChangeSetTarget, sieved: Sieved, pairs: Sequence[Pair], loaded: list[str]
) -> Settled:
    loaded.append(table.load_ranges(transfer.staging, sieved.equal))
    key = tuple(transfer.comparison.pair(name).target.name for name in transfer.comparison.key)
    return Settled(loaded[-1], sieved.rows, tuple(pair.target.name for pair in pairs), key, transfer.filter.where)
