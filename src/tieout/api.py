"""The functions of `tieout`. A verdict comes back in a record; only work that could not be done raises."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tieout.config import yaml_file
from tieout.config.connections import Connections
from tieout.config.machine import user_name
from tieout.config.pipeline import EACH_TABLE, Pipeline
from tieout.config.project import Project
from tieout.engines.capabilities import capabilities
from tieout.errors import ConfigError, TieoutError
from tieout.model.job import Job
from tieout.model.migration import Migration
from tieout.model.period import Period
from tieout.model.record import Acceptance, RunRecord, now
from tieout.model.runs import Runs
from tieout.model.selection import Progress, no_progress
from tieout.runner.local import execute, redraw_dashboard, run_pipeline
from tieout.runner.plan import latest_records, list_tables, make_plan
from tieout.runner.publishing import publish_accepted, target_of
from tieout.runner.recorder import Recorder
from tieout.runner.table_run import Workspace

if TYPE_CHECKING:
    from tieout.runner.dry_run import Preview

MAX_DAYS = 3660

Names: TypeAlias = str | Sequence[str]
Result: TypeAlias = RunRecord | Runs  # the second for several tables or hops


def compare(
    source: str,
    source_table: str,
    target: str,
    target_table: str,
    key: Names | None = None,
    *,
    out: Path | str | None = None,
    sign_off: Path | str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Result:
    """Compare two tables, and move nothing. `out` gets every differing row. For `settings`, see `direct_job`."""
    job = direct_job(source, source_table, target, target_table, key, "verify", progress, settings)
    plan = make_plan(job)
    if out is not None:
        from tieout.runner.diff_files import writing_to

        plan = writing_to(plan, Path(out).expanduser())
    if sign_off is None:
        return _result(job, execute(plan))
    from tieout.migration.sign_off import signed_off

    return _result(job, signed_off(job, lambda: execute(plan), sign_off))


def copy(
    source: str,
    source_table: str,
    target: str,
    target_table: str,
    key: Names | None = None,
    mode: Literal["replace", "merge"] | None = None,
    *,
    progress: Progress = no_progress,
    **settings: Any,
) -> Result:
    """Copy a table, and publish it only if it ties out. For `settings`, see `direct_job`."""
    return _directly(direct_job(source, source_table, target, target_table, key, mode, progress, settings))


def migrate(
    source: str,
    target: str,
    tables: Names = "*",
    into: str = "*",
    *,
    sign_off: Path | str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Migration:
    """Copy tables from one snapshot, carry their schema, and reconcile both. For `settings`, see `direct_job`."""
    from tieout.migration import run
    from tieout.migration import sign_off as signing

    job = _migration_job(source, target, tables, into, progress, settings)
    return signing.signed_off(job, lambda: run.migrate(job), sign_off)


def preview_migration(
    source: str, target: str, tables: Names, into: str, settings: Mapping[str, Any]
) -> "list[Preview]":
    from tieout.migration.run import preview

    return list(preview(_migration_job(source, target, tables, into, no_progress, settings)))


def _migration_job(
    source: str, target: str, tables: Names, into: str, progress: Progress, settings: Mapping[str, Any]
) -> Job:
    chosen = {"source_settings": {"table": None, "tables": tables} | settings.get("source_settings", {})}
    return direct_job(source, "", target, into, None, None, progress, {**settings, **chosen})


def run(
    pipeline: str,
    date: date | str | None = None,
    *,
    to: date | str | None = None,
    project: Path | str | None = None,
    again: bool = False,
    repair: bool = False,
    progress: Progress = no_progress,
) -> Result:
    """Run a pipeline as its DAG would, with no scheduler: the same checks, records, pages and alerts.

    With `to`, it runs each day from `date` to that one, and a day that fails stops no other.
    """
    from tieout.notify import announce
    from tieout.runner.table_run import Workspace

    found, jobs = pipeline_jobs(pipeline, date, to, project, progress, repair)
    workspace, total = Workspace(found), Runs()
    for job in jobs:
        runs = run_pipeline(job, workspace, again)
        announce(found, runs.records)
        total = Runs(total.records + runs.records, total.earlier + runs.earlier, total.waiting + runs.waiting)
    return total if to else _result(jobs[0], total)


def undo(
    target: str,
    table: str,
    *,
    staging_schema: str | None = None,
    allow: Literal["cascade"] | None = None,
    ignore_edits: bool = False,
    project: Path | str | None = None,
) -> RunRecord:
    """Take back the last publish to a table, with its watermark. A refusal comes back as a failed check."""
    from tieout.runner.undo import take_back

    return take_back(Project.around(project), target, table, staging_schema, (allow,) if allow else (), ignore_edits)


def status(pipeline: str, date: date | str | None = None, *, project: Path | str | None = None) -> Runs:
    """The newest record of each table or hop for a business day, and those that have none."""
    from tieout.history import History

    found, job = pipeline_job(pipeline, date, project)
    records = latest_records(History(found.history_url), job, whole_day=True)
    parts = list_tables(job) if job.pipeline.source.tables else [part or "" for part in job.pipeline.hops()]
    return Runs(
        [records[part] for part in parts if part in records], [], [p or pipeline for p in parts if p not in records]
    )


def publish(run: str, accept: str, *, project: Path | str | None = None) -> RunRecord:
    """Publish a run that did not tie out. The reason is recorded, and the run is never shown as a pass."""
    from tieout.notify import announce

    workspace = Workspace(found := Project.around(project))
    recorder = Recorder.open(workspace.history, run)
    if not accept.strip():
        raise ConfigError("Give a reason. It is recorded with the run.")
    if recorder.record.published:
        raise ConfigError(f"Run {run} is published already.")
    if not recorder.record.staging:
        raise ConfigError(f"Run {run} has nothing staged to publish.")
    target = target_of(found, recorder.record, Connections(found.root))
    try:
        publish_accepted(recorder, target, Acceptance(accept.strip(), user_name(), now()))
    except TieoutError:
        if not recorder.record.published:  # or else only the history store failed, which `finish` reports
            raise
    finally:
        recorder.finish()
        workspace.write_page(recorder.record)
    if recorder.record.published:
        announce(found, [recorder.record, *redraw_dashboard(workspace, recorder.record)])
    return recorder.record


def init(folder: Path | str = ".") -> list[Path]:
    """Write the starter project, with sample databases. Gives the files written; one that exists is left alone."""
    from tieout.showcase.starter import write_starter

    return write_starter(Path(folder))


def demo(folder: Path | str = "tieout-demo") -> list[RunRecord]:
    """Run the starter's pipelines in Airflow, on embedded databases."""
    from tieout.showcase.demo import run_demo

    return run_demo(Path(folder))


def pipeline_job(
    pipeline: str, day: date | str | None, project: Path | str | None = None, progress: Progress = no_progress
) -> tuple[Project, Job]:
    is_file = pipeline.lower().endswith((".yaml", ".yml"))
    found = Project.around(project or (pipeline if is_file else None))
    settings = found.pipeline(Path(pipeline).stem if is_file else pipeline)
    period = Period.day(_day(day), settings.timezone) if day else Period.day_before(now(), settings.timezone)
    period.refuse_future()
    return found, Job(settings, period, Connections(found.root), backfill=bool(day), progress=progress)


def pipeline_jobs(
    pipeline: str,
    first: date | str | None,
    last: date | str | None,
    project: Path | str | None = None,
    progress: Progress = no_progress,
    repair: bool = False,
) -> tuple[Project, list[Job]]:
    """One for each day from `first` to `last`."""
    found, job = pipeline_job(pipeline, first, project, progress)
    job, zone = replace(job, repair=repair), job.period.zone
    if not last:
        return found, [job]
    start = job.period.business_day
    end = Period.day_before(now(), zone).business_day if last == "yesterday" else _day(last)
    if not first or not 0 <= (end - start).days < MAX_DAYS:
        raise ConfigError(f"Give a first day, and a last one up to {MAX_DAYS:,} days after it.")
    return found, [
        replace(job, period=Period.day(start + timedelta(days), zone)) for days in range((end - start).days + 1)
    ]


def direct_job(
    source: str,
    source_table: str,
    target: str,
    target_table: str,
    key: Names | None,
    mode: str | None,
    progress: Progress,
    settings: Mapping[str, Any],
) -> Job:
    """`settings` are `ignore`, `where`, `exclude`, `source_settings`, `target_settings`, and a pipeline's own keys."""
    rest = dict(settings)
    if lacking := rest.keys() & {"checks", "expectations", "then", "dashboard"}:
        raise ConfigError(f"'{lacking.pop()}' needs a project. Put it in a pipeline, and use `run`.")
    where, exclude = rest.pop("where", None), rest.pop("exclude", ())
    is_pattern = EACH_TABLE in target_table and re.search(r"[*?,]", source_table)
    # For files, a pattern names the parts of one table.
    is_many = is_pattern and capabilities(Connections().address(source)).section != "file"
    tables = {"tables" if is_many else "table": source_table, "exclude": exclude}
    given = {
        "source": {"connection": source, **tables, "where": where} | rest.pop("source_settings", {}),
        "target": {"connection": target, "table": target_table, "where": where if mode == "verify" else None}
        | rest.pop("target_settings", {}),
        "reconcile": {"ignore": rest.pop("ignore", ())} | rest.pop("reconcile", {}),
    }
    name = "compare" if mode == "verify" else "copy"
    pipeline = yaml_file.validate(
        Pipeline, {"name": name, "key": key, **given, **rest} | ({"mode": mode} if mode else {})
    )
    return Job(pipeline, Period.day_before(now(), pipeline.timezone), progress=progress)


def _directly(job: Job) -> Result:

    return _result(job, execute(make_plan(job)))


def _day(given: date | str) -> date:
    try:
        return date.fromisoformat(str(given)[:10] if isinstance(given, date) else given)
    except ValueError:
        raise ConfigError(f"'{given}' is not a date. Write it as YYYY-MM-DD.") from None


def _result(job: Job, runs: Runs) -> Result:
    if job.pipeline.source.tables or job.pipeline.then or len(runs.records) > 1:
        return runs
    (record,) = runs.records
    if record.verdict == "error" and record.errors:
        error = record.errors[0].as_error()
        error.record = record
        raise error
    return record
