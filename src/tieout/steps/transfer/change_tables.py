"""Loading a change set into staging: the rows to write, and the ids of the rows to remove."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.engines.checksums import halves, hashes
from tieout.engines.protocols import ChangeSetTarget
from tieout.model.staging import KEEP, OUTSIDE, ChangeSet, Digest, StagedTable, Staging
from tieout.reconcile.change_set import Collected, Hashes, Mask
from tieout.reconcile.scan import picked
from tieout.steps.transfer.changes import Found
from tieout.types.column import Column, Kind


def with_change_set(
    table: ChangeSetTarget, staging: Staging, staged: StagedTable, current: Collected, found: Found, written: Digest
) -> StagedTable:
    """Completes a table of rows to write, whose checksum is `written`."""
    before = current.scan.narrowed(staging.compared)
    touched, listed = found.diff.updated | found.removed, found.removed | found.outside
    keep = np.where(found.outside, OUTSIDE, 0)[listed]
    if not table.has_unique_ids and touched.any():
        ids = np.concatenate([_id_hashes(batch) for batch in current.carried])
        touched, listed, keep = np.isin(ids, ids[touched]), *_once_each(ids, found)
    columns = [replace(column, name=name) for column, name in zip(table.row_id, current.names, strict=True)]
    removals = None
    if listed.any():
        batches = _with_keep(picked(current.carried, listed), keep)
        removals = table.load_table(staging, [*columns, Column(KEEP, Kind.INTEGER, size=64)], batches)
    published = before.digest_where(~found.diff.stale) + written
    change_set = ChangeSet(
        found.counts,
        table.row_id,
        written,
        replaced=before.digest_where(touched),
        expected=published + before.digest_where(found.outside),
        removals=removals,
        has_twins=bool((keep > 0).any()),
    )
    return replace(staged, digest=published, change_set=change_set)


def _id_hashes(batch: pa.RecordBatch) -> Hashes:
    return halves(hashes(batch.columns))[:, 0]


def _once_each(ids: Hashes, found: Found) -> tuple[Mask, np.ndarray]:
    """One row for each id to list, and how many of the rows with that id stay."""
    (candidates,) = np.nonzero(found.removed | found.outside)
    rows = np.sort(candidates[np.unique(ids[candidates], return_index=True)[1]])
    staying = np.sort(ids[~found.removed])
    keep = np.searchsorted(staying, ids[rows], side="right") - np.searchsorted(staying, ids[rows])
    return np.isin(np.arange(len(ids)), rows), np.where(found.outside[rows], OUTSIDE, keep)


def _with_keep(batches: Iterable[pa.RecordBatch], keep: np.ndarray) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in batches:
        yield batch.append_column(KEEP, pc.cast(keep[start : start + len(batch)], pa.string()))
        start += len(batch)
