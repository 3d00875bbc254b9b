"""The page of one run, and the index of the Data Docs that lead to it."""

import re

from tieout.config.project import Project
from tieout.history import History
from tieout.model.record import RunRecord
from tieout.model.tolerance import SEVERITY
from tieout.report import links, shell
from tieout.report.gx_file import read_gx_file
from tieout.report.store import open_store, write_page

MAX_SAMPLES = 100  # of each kind
OPEN_CHECKS = 16  # more passing checks than this are folded away
_IN_A_SITE = re.compile(r"validations(/[^/]+){4}$")


def write_run_page(project: Project, record: RunRecord) -> str:
    """Store the page, and give its URL. The work does not grow with the number of runs stored."""
    path = links.run_path(record.id)
    worst_first = sorted(record.checks, key=lambda check: -SEVERITY[check.status])
    samples = {
        kind: [sample for sample in record.rows.samples if sample.kind == kind][:MAX_SAMPLES]
        for kind in ("changed", "missing", "extra")
    }
    passed = sum(check.status == "pass" for check in record.checks)
    page = shell.render(
        "run.html",
        path,
        run=record,
        checks=worst_first,
        folded=passed if passed > OPEN_CHECKS else 0,
        samples=samples,
        zone=record.period.zone if record.period else None,
        site=read_gx_file(project).sites[0].folder,
        docs=docs_pages(record),
    )
    address = write_page(project, path, page)
    if record.data_docs:
        write_docs_index(project, record)
    return address


def docs_pages(record: RunRecord) -> dict[str, str]:
    """Suite to page, from its site's root. So the link survives a change of the store's address."""
    found = {suite: _IN_A_SITE.search(page) for suite, page in record.data_docs.items()}
    return {suite: match[0] for suite, match in found.items() if match}


def write_docs_index(project: Project, newest: RunRecord | None = None) -> None:
    """From the history, because listing the stored pages would take longer with every run."""
    store, history = open_store(project), History(project.history_url)
    for site in read_gx_file(project).sites:
        stored = history.runs(limit=site.site_index_builder.validation_results_limit)
        runs = {run.id: run for run in (*stored, *([newest] if newest else ()))}.values()
        entries = [(run, docs_pages(run)) for run in sorted(runs, key=lambda run: run.started_at, reverse=True)]
        path = f"{site.folder}/{links.INDEX}"
        store.write(path, shell.render("data_docs_index.html", path, entries=entries))
