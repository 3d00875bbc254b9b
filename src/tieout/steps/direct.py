"""A comparison or a copy with no project: judged by the rule alone, and stored nowhere."""

from contextlib import suppress

from tieout.errors import TieoutError
from tieout.model.check import judge
from tieout.model.record import RECONCILE, RunRecord, now
from tieout.steps.job import Job
from tieout.steps.publish import discard, publish
from tieout.steps.stage import stage


def run_directly(job: Job) -> RunRecord:
    """An error is returned in the record."""
    record = job.new_record()
    record.pipeline = record.day = record.period = None
    record.required = [RECONCILE]
    try:
        with suppress(TieoutError):
            stage(job, record)
            record.checks, record.done = list(map(judge, record.checks)), [RECONCILE]
            if record.staging and record.ties_out:
                publish(record, job.target_address, quote_values=not job.pipeline.reconcile.mask)
    finally:
        with suppress(TieoutError):  # with no stored record, nobody could publish it later
            discard(record, job.target_address)
    record.finished_at = now()
    return record
