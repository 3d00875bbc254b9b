"""What follows a pipeline's last hop: purging old files, and the dashboard."""

from contextlib import closing
from dataclasses import replace
from datetime import date

from tieout.engines import connect
from tieout.engines.capabilities import PublishStrategy, capabilities
from tieout.errors import ConfigError
from tieout.history import History, RunSummary
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import now
from tieout.runner.dashboard import write_dashboard
from tieout.runner.table_run import Workspace


def post_publish(workspace: Workspace, job: Job) -> None:
    if job.pipeline.target.purge_after is not None:
        purge(workspace.history, job)
    if job.pipeline.dashboard:
        write_dashboard(workspace.project, job)


def purge(history: History, job: Job) -> None:
    """A day's file goes only if every later hop published it, and tied out, after it was last written."""
    age, zone, hops = job.pipeline.target.purge_after, job.period.zone, list(job.pipeline.hops())
    assert age is not None
    published: dict[tuple[date | None, str | None], RunSummary] = {}
    for run in reversed(history.summaries(job.pipeline.name)):
        if run.published:
            published[run.day, run.part] = run
    if capabilities(job.target_address).publish is not PublishStrategy.FILE_OVERWRITE:
        raise ConfigError("purge_after: the first hop's target is not a folder or S3.")
    with closing(connect(job.target_address, write=True)) as engine:
        for day in {day for day, _ in published if day and Period.day(day, zone).end + age <= now()}:
            chain = [published[day, hop] for hop in hops if (day, hop) in published]
            in_order = chain == sorted(chain, key=lambda run: run.started_at)
            if len(chain) == len(hops) and in_order and not any(run.accepted for run in chain[1:]):
                engine.remove(replace(job, period=Period.day(day, zone)).for_part(hops[0]).destination.table)
