"""The page of one run, and the lists that lead to it."""

from datetime import timedelta

from tieout.config.project import Project
from tieout.history import History
from tieout.model.record import RunRecord
from tieout.report import links, shell, trends
from tieout.report.gx_file import read_gx_file
from tieout.report.store import open_store
from tieout.types.tolerance import SEVERITY

MAX_SAMPLES = 100  # of each kind
OPEN_CHECKS = 16  # more passing checks than this are folded away


def write_run_page(project: Project, record: RunRecord, index: bool = True) -> str:
    """Store a run's page and all that it links to, and give its URL. Call it once the record is in the history."""
    store, site = open_store(project), read_gx_file(project).sites[0].folder
    store.write(links.run_path(record.id), run_page(record, site))
    if record.pipeline:
        table, since = (record.pipeline, record.part), record.started_at - timedelta(days=trends.DAYS + 1)
        if runs := trends.by_table(History(project.history_url).summaries(*table, since)).get(table):
            store.write(links.trend_path(*table), trends.trend_page(table, runs))
    if index:
        write_docs_index(project)
    if not store.exists(links.INDEX):
        store.write(links.INDEX, shell.render("no_report.html", links.INDEX, site=site))
    return links.run_page(project, record)


def run_page(record: RunRecord, site: str) -> str:
    passed = sum(check.status == "pass" for check in record.checks)
    samples = {
        kind: [sample for sample in record.rows.samples if sample.kind == kind][:MAX_SAMPLES]
        for kind in ("changed", "missing", "extra")
    }
    return shell.render(
        "run.html",
        links.run_path(record.id),
        run=record,
        checks=sorted(record.checks, key=lambda check: -SEVERITY[check.status]),
        folded=passed if passed > OPEN_CHECKS else 0,
        samples=samples,
        zone=record.period.zone if record.period else None,
        site=site,
        docs=links.docs_pages(record),
    )


def write_docs_index(project: Project) -> None:
    """Build the Data Docs index from the history, because listing the stored pages would take longer with every run."""
    store, history = open_store(project), History(project.history_url)
    for site in read_gx_file(project).sites:
        runs = history.runs(limit=site.site_index_builder.validation_results_limit)
        path = f"{site.folder}/{links.INDEX}"
        store.write(
            path, shell.render("data_docs_index.html", path, entries=[(run, links.docs_pages(run)) for run in runs])
        )
