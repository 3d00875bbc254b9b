"""A replace of a window also removes older rows with the same keys. That is right only if the key names one row."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from tieout.engines.protocols import Engine, Target
from tieout.engines.sql.target import SqlTarget
from tieout.model.check import Check
from tieout.model.record import RunRecord
from tieout.model.staging import Staging
from tieout.reconcile.hashing import halves, hashes
from tieout.reconcile.measure import Reading
from tieout.reconcile.scan import Scan
from tieout.steps.job import Job
from tieout.steps.sourcing import open_source


def against_other_days(
    job: Job, engine: Engine, source: Reading, target: Target, staging: Staging, stack: ExitStack
) -> Iterator[Check]:
    """The whole source's keys are read only if it does not promise them unique, and the target has such rows."""
    if source.has_unique_key or not (isinstance(target, SqlTarget) and target.displaces(staging)):
        return
    plan = source.plan
    staged = np.sort(
        np.concatenate([halves(hashes(batch.select(plan.key).columns))[:, 0] for batch in source.scan.rows])
    )
    unbounded = replace(job, pipeline=job.pipeline.model_copy(update={"window": None}))
    whole, _ = open_source(unbounded, engine, RunRecord(""), stack)
    keys, found = Scan([plan.pair(name) for name in plan.key], "source"), 0
    for batch in keys.add_all(whole.read(keys.reads)).hashes:
        some = halves(batch[0])[:, 0]
        found += int(np.count_nonzero(staged[np.searchsorted(staged, some) % len(staged)] == some))
    if found > len(staged):
        summary = (
            f"the source has {found - len(staged):,} more row(s) with these keys outside the window, which publishing "
            f"would remove from the target. Add {staging.scope[0].column} to the key"
        )
        yield Check("storable", ", ".join(plan.key), faults=1, summary=summary)
