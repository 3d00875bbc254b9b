"""The first step: bring the rows to staging, or find them in the target, and measure both sides."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tieout.engines import connected
from tieout.engines.sql.engine import SqlEngine
from tieout.model.record import RunRecord
from tieout.steps.job import Job, recording
from tieout.steps.transfer import stage_transfer
from tieout.steps.verify import stage_verification

STAGE = "stage"


@contextmanager
def rare_collections() -> Iterator[None]:
    """Drivers make a tuple for each row, and the collector would search every batch of them for cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def stage(job: Job, record: RunRecord) -> None:
    moves = job.pipeline.mode != "verify"
    with recording(record, STAGE), rare_collections(), ExitStack() as stack:
        reading, other = stack.enter_context(connected(*job.addresses, write=moves))
        if job.snapshot and isinstance(reading, SqlEngine):
            from tieout.engines.postgres import snapshot

            snapshot.join(reading.session, job.snapshot)
        (stage_transfer if moves else stage_verification)(job, record, reading, other, stack)
