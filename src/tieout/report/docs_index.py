"""The index of Data Docs: the newest runs, each pipeline's days, and its runs month by month.

It is built from the history, and a run rewrites only its own month, so that the cost does not grow with the store.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, timedelta

from tieout.config.project import Project
from tieout.history import History
from tieout.report import links, shell
from tieout.report.gx_file import Site, read_gx_file
from tieout.report.store import ReportStore, open_store


def write_docs_index(project: Project, pipeline: str | None, day: date | None) -> None:
    """Rewrite the month of `day`, and write those that are absent. With no pipeline, do so for all."""
    store, history = open_store(project), History(project.history_url)
    days: dict[str, dict[date, list[date]]] = defaultdict(lambda: defaultdict(list))
    for name, one in history.days_with_suites(pipeline):
        days[name][one.replace(day=1)].append(one)
    for site in read_gx_file(project).sites:
        stored = set(
            store.paths(
                f"{site.folder}/{links.docs_pipeline_path(pipeline) if pipeline else 'pipelines'}".removesuffix(".html")
            )
        )
        for month in {month for months in days.values() for month in months}:
            is_due = day is not None and month == day.replace(day=1)
            names = [
                name
                for name, months in days.items()
                if month in months and (is_due or f"{site.folder}/{links.docs_month_path(name, month)}" not in stored)
            ]
            if names:
                _write_month(store, history, site, names, month)
        for name, months in days.items():
            _write(store, site, links.docs_pipeline_path(name), "data_docs_days.html", pipeline=name, months=months)
        listed = {path.removeprefix(f"{site.folder}/") for path in store.paths(f"{site.folder}/pipelines", deep=False)}
        runs = history.summaries(limit=site.site_index_builder.validation_results_limit)
        pipelines = [name for name in history.pipelines() if links.docs_pipeline_path(name) in listed]
        _write(store, site, links.INDEX, "data_docs_index.html", runs=runs, pipelines=pipelines)


def _write_month(store: ReportStore, history: History, site: Site, pipelines: Collection[str], month: date) -> None:
    until, only = (month + timedelta(days=31)).replace(day=1), min(pipelines) if len(pipelines) == 1 else None
    runs = defaultdict(list)
    for run in history.with_suites(only, month, until):
        runs[run.pipeline].append(run)
    for name in pipelines:
        path = links.docs_month_path(name, month)
        _write(store, site, path, "data_docs_month.html", pipeline=name, month=month, runs=runs[name])


def _write(store: ReportStore, site: Site, page: str, template: str, **values: object) -> None:
    path = f"{site.folder}/{page}"
    store.write(path, shell.render(template, path, site=site.folder, **values))
