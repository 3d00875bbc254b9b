"""What follows a pipeline's last hop: purging old files, and the dashboard."""

from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta

from tieout.config import yaml_file
from tieout.config.fields import Settings, Text
from tieout.config.project import Project
from tieout.engines import connect
from tieout.engines.capabilities import PublishStrategy, capabilities
from tieout.engines.scratch import scratch
from tieout.engines.sql.session import Answer
from tieout.errors import ConfigError
from tieout.extract.reshape import Reshaped
from tieout.history import History, RunSummary
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import now
from tieout.report import charts, links, shell, store, trends
from tieout.report.standing import open_runs
from tieout.runner.table_run import Workspace

MAX_LINES, MAX_POINTS = 4, 5000


class Chart(Settings):
    title: Text
    note: str = ""
    query: Text


class Dashboard(Settings):
    """A file of `dashboards/`."""

    title: Text
    charts: tuple[Chart, ...]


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


def write_dashboard(project: Project, job: Job) -> str:
    """Write a page of charts over the published table, and give its URL."""
    name, last = job.pipeline.dashboard or "", job.for_part(list(job.pipeline.hops())[-1])
    settings = yaml_file.load(project.file(f"dashboards/{name}.yaml"), Dashboard)
    with closing(connect(last.target_address)) as engine:
        rows = engine.source(last.target)
        shown = [column.name for column in rows.columns if column.name.casefold() not in last.pipeline.masks]
        if not shown:
            raise ConfigError(f"dashboards/{name}.yaml: every column is masked, so there is nothing to draw.")
        with scratch(Reshaped.of(rows, shown), view="published", label=f"dashboards/{name}.yaml") as copy:
            drawn = [_drawn(chart, copy.rows.query(chart.query)) for chart in settings.charts]
    path, (_, table) = links.dashboard_path(name), last.route
    runs = History(project.history_url).summaries(job.pipeline.name, since=now() - timedelta(days=trends.DAYS))
    by_hand = [run for hop in trends.by_table(runs).values() for run in open_runs(hop) if run.accepted]
    page = shell.render(
        "dashboard.html", path, heading=settings.title, table=table, charts=drawn, drawn_at=now(), by_hand=by_hand
    )
    return store.write_page(project, path, page)


def _drawn(chart: Chart, answer: Answer) -> str:
    names, rows = answer.names, [row for row in answer.rows if row[0] is not None]
    if not 1 < len(names) <= MAX_LINES + 1 or len(rows) > MAX_POINTS:
        raise ConfigError(f"{chart.title}: a chart takes 1 to {MAX_LINES} lines, of up to {MAX_POINTS:,} points.")
    try:
        lines = {name: [None if row[i] is None else float(row[i]) for row in rows] for i, name in enumerate(names) if i}
    except (TypeError, ValueError):
        raise ConfigError(f"{chart.title}: each column after the first must hold numbers.") from None
    along = [row[0] if isinstance(row[0], date) else str(row[0]) for row in rows]
    return charts.line_chart(chart.title, along, lines, note=chart.note)
