"""A replace of a window also removes older rows with the same keys. That is right only if the key names one row."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from tieout.engines.protocols import Engine, Target
from tieout.extract.source import extract
from tieout.model.check import Check
from tieout.model.job import TableJob
from tieout.model.staging import Staging
from tieout.reconcile.hashing import halves, hashes
from tieout.reconcile.measure import Reading
from tieout.reconcile.scan import Scan


def against_other_days(
    job: TableJob, engine: Engine, source: Reading, target: Target, staging: Staging, stack: ExitStack
) -> Iterator[Check]:
    """The whole source's keys are read only if it does not promise them unique, and the target has such rows."""
    if source.has_unique_key or not (target.displaces(staging)):
        return
    comparison = source.comparison
    staged = np.sort(
        np.concatenate([halves(hashes(batch.select(comparison.key).columns))[:, 0] for batch in source.scan.rows])
    )
    unbounded = replace(job, pipeline=job.pipeline.model_copy(update={"window": None}))
    whole = extract(unbounded, engine, stack).rows
    keys, found = Scan([comparison.pair(name) for name in comparison.key], "source"), 0
    for batch in keys.add_all(whole.read(keys.reads)).hashes:
        some = halves(batch[0])[:, 0]
        found += int(np.count_nonzero(staged[np.searchsorted(staged, some) % len(staged)] == some))
    if found > len(staged):
        summary = (
            f"the source has {found - len(staged):,} more row(s) with these keys outside the window, which publishing "
            f"would remove from the target. Add {staging.scope[0].column} to the key"
        )
        yield Check("storable", ", ".join(comparison.key), faults=1, summary=summary)
