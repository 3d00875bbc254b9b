"""A comparison or a copy with no project: judged by the rule alone, and stored nowhere."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tieout.errors import TieoutError
from tieout.model.check import judge
from tieout.model.record import RECONCILE, RunRecord, now
from tieout.model.runs import Runs
from tieout.steps.job import Job
from tieout.steps.linked import linked_groups, publish_together
from tieout.steps.publish import discard, publish
from tieout.steps.stage import stage
from tieout.steps.tables import list_tables


def run_directly(job: Job) -> Runs:
    """Errors of a table are returned in its record."""
    parts: Sequence[str | None] = list_tables(job) if job.pipeline.source.tables else [None]
    groups = linked_groups(job, [part for part in parts if part]) if len(parts) > 1 else []
    records: dict[str | None, RunRecord] = {}
    try:
        for place, part in enumerate(parts):
            if part:
                job.progress("Tables", place, len(parts))
            one = job.for_part(part)
            records[part] = record = _new_record(one)
            _stage(one, record)
            if not any(part in group for group in groups):
                _publish(job, record)
        for group in groups:
            publish_together(job, [records[table] for table in group])
            for table in group:
                _publish(job, records[table])
    finally:
        for record in records.values():
            with suppress(TieoutError):  # with no stored record, nobody could publish it later
                discard(record, job.target_address)
    return Runs(list(records.values()))


def copy_one(job: Job) -> RunRecord:
    """A job that is one table already."""
    _stage(job, record := _new_record(job))
    _publish(job, record)
    return record


def _new_record(job: Job) -> RunRecord:
    return replace(job.new_record(), pipeline=None, day=None, period=None, required=[RECONCILE])


def _stage(job: Job, record: RunRecord) -> None:
    with suppress(TieoutError):
        stage(job, record)
        record.checks, record.done = list(map(judge, record.checks)), [RECONCILE]


def _publish(job: Job, record: RunRecord) -> None:
    if record.staging and record.ties_out:
        with suppress(TieoutError):
            publish(record, job.target_address, quote_values=not job.pipeline.reconcile.mask)
    record.finished_at = now()
