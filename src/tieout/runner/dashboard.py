"""A page of charts over a pipeline's published table."""

from contextlib import closing
from datetime import date

from tieout.config import yaml_file
from tieout.config.fields import Settings, Text
from tieout.config.project import Project
from tieout.engines import connect
from tieout.engines.scratch import scratch
from tieout.engines.sql.session import Answer
from tieout.errors import ConfigError
from tieout.model.job import Job
from tieout.model.record import now
from tieout.report import charts, links, shell, store

MAX_LINES, MAX_POINTS = 4, 5000


class Chart(Settings):
    title: Text
    note: str = ""
    query: Text


class Dashboard(Settings):
    """A file of `dashboards/`."""

    title: Text
    charts: tuple[Chart, ...]


def dashboard_path(name: str) -> str:
    return f"dashboards/{links.file_name(name)}.html"


def write_dashboard(project: Project, job: Job) -> str:
    """Gives the page's URL."""
    name, last = job.pipeline.dashboard or "", job.for_part(list(job.pipeline.hops())[-1])
    settings = yaml_file.load(project.file(f"dashboards/{name}.yaml"), Dashboard)
    with (
        closing(connect(last.target_address)) as engine,
        scratch(engine.source(last.target), view="published", label=f"dashboards/{name}.yaml") as copy,
    ):
        drawn = [_drawn(chart, copy.rows.query(chart.query)) for chart in settings.charts]
    path, (_, table) = dashboard_path(name), last.route
    page = shell.render("dashboard.html", path, heading=settings.title, table=table, charts=drawn, drawn_at=now())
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
