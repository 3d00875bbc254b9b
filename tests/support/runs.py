"""A run's steps one at a time, as its tasks take them."""

from tieout.api import pipeline_job
from tieout.runner.local import stage_and_judge
from tieout.runner.publishing import publish_checked
from tieout.runner.recorder import Origin
from tieout.runner.table_run import TableRun, Workspace


def started(folder, date=None, name="t"):
    project, job = pipeline_job(name, date, folder.root)
    return TableRun.start(job.for_part(None), Workspace(project), Origin())


def reopened(run):
    """As the next task finds it."""
    return TableRun.resume(run.job, run.workspace, run.record.id)


def checked(folder, date=None, name="t"):
    """A run that has passed its checks, and waits to be published."""
    stage_and_judge(run := started(folder, date, name))
    assert run.record.passes_checks, run.record
    return run


def publish(run):
    run = reopened(run) if run.workspace else run
    publish_checked([run.recorder], run.job.target_address, is_masked=False)
    return run.finish()
