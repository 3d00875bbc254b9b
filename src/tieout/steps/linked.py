"""Target tables that foreign keys tie together. No order of separate loads suits them, so they are published as one."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from tieout.engines import connect
from tieout.engines.sql import linked
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import TieoutError
from tieout.model.record import RunRecord
from tieout.reconcile.scan import digest_of
from tieout.steps.job import Job


def linked_groups(job: Job, tables: Sequence[str]) -> list[list[str]]:
    """Each group has its referenced tables first."""
    if job.pipeline.mode == "verify":
        return []
    with suppress(TieoutError), closing(connect(job.target_address)) as engine:  # staging reports what is wrong
        if isinstance(engine, SqlEngine):
            names = [job.for_part(table).destination.table for table in tables]
            return [[tables[place] for place in group] for group in linked.groups(engine.session, names)]
    return []


def publish_together(job: Job, records: Sequence[RunRecord]) -> None:
    """Those that tie out, in one transaction. If it fails nothing has changed, and publishing each alone says why."""
    stagings = [record.staging for record in records if record.staging and record.ties_out and not record.published]
    with suppress(TieoutError), closing(connect(job.target_address, write=True)) as engine:
        assert isinstance(engine, SqlEngine)
        linked.publish(engine.session, [(staging, partial(digest_of, staging.compared)) for staging in stagings])
