"""The first step: bring the rows to staging, or find them in the target, and measure both sides."""

from contextlib import ExitStack

from tieout.engines import connected
from tieout.engines.sql.engine import SqlEngine
from tieout.model.record import RunRecord
from tieout.steps.job import Job, recording
from tieout.steps.transfer import stage_transfer
from tieout.steps.verify import stage_verification

STAGE = "stage"


def stage(job: Job, record: RunRecord) -> None:
    moves = job.pipeline.mode != "verify"
    with recording(record, STAGE), ExitStack() as stack:
        reading, other = stack.enter_context(connected(*job.addresses, write=moves))
        if job.snapshot and isinstance(reading, SqlEngine):
            from tieout.engines.postgres import snapshot

            snapshot.join(reading.session, job.snapshot)
        (stage_transfer if moves else stage_verification)(job, record, reading, other, stack)
