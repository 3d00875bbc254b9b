"""A page of charts over a pipeline's published table."""

from contextlib import closing
from dataclasses import replace
from datetime import date

from tieout.config import yaml_file
from tieout.config.dashboard import Chart, Dashboard
from tieout.config.project import Project
from tieout.engines import connect
from tieout.engines.sql.session import Session
from tieout.errors import ConfigError
from tieout.model.record import now
from tieout.report import charts, links, shell, store
from tieout.steps.job import Job
from tieout.steps.scratch import scratch_copy

MAX_LINES, MAX_POINTS = 4, 5000


def dashboard_path(name: str) -> str:
    return f"dashboards/{links.file_name(name)}.html"


def write_dashboard(project: Project, job: Job) -> str:
    """Gives the page's URL."""
    name, last = job.pipeline.dashboard or "", job.for_part(list(job.pipeline.hops())[-1])
    settings = yaml_file.load(project.file(f"dashboards/{name}.yaml"), Dashboard)
    with closing(connect(last.target_address)) as engine, scratch_copy(engine.source(last.target), "duckdb") as copy:
        copy.session.address = replace(copy.session.address, label=f"dashboards/{name}.yaml")
        copy.session.execute(f"CREATE VIEW published AS {copy.sql}")
        drawn = [_drawn(copy.session, chart) for chart in settings.charts]
    path, table = dashboard_path(name), last.new_record().target
    page = shell.render("dashboard.html", path, heading=settings.title, table=table, charts=drawn, drawn_at=now())
    return store.write_page(project, path, page)


def _drawn(session: Session, chart: Chart) -> str:
    with session.errors():
        names, rows = session.run(chart.query)
    rows = [row for row in rows if row[0] is not None]
    if not 1 < len(names) <= MAX_LINES + 1 or len(rows) > MAX_POINTS:
        raise ConfigError(f"{chart.title}: a chart takes 1 to {MAX_LINES} lines, of up to {MAX_POINTS:,} points.")
    try:
        lines = {name: [None if row[i] is None else float(row[i]) for row in rows] for i, name in enumerate(names) if i}
    except (TypeError, ValueError):
        raise ConfigError(f"{chart.title}: each column after the first must hold numbers.") from None
    along = [row[0] if isinstance(row[0], date) else str(row[0]) for row in rows]
    return charts.line_chart(chart.title, along, lines, note=chart.note)
