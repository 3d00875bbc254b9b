"""Data Docs: Great Expectations' renderers and view, with all data escaped, and no script or outside host.

Its site builder lists every stored result on each build, and knows only local disk. So one run's pages are rendered
here, and go to the report store in that builder's layout.
"""

import html
import json
import logging
from collections import Counter
from decimal import Decimal
from functools import cache
from hashlib import sha256
from typing import Any

import great_expectations as gx
from great_expectations.core import ExpectationSuiteValidationResult, RunIdentifier
from great_expectations.render.renderer import ExpectationSuitePageRenderer
from great_expectations.render.view import DefaultJinjaPageView
from jinja2 import ChoiceLoader, DictLoader
from markupsafe import Markup

from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.model import wording
from tieout.model.record import RunRecord
from tieout.quality.renderers import ResultsPage, status_of
from tieout.report import formatting, links, shell
from tieout.report.gx_file import GxFile
from tieout.report.store import open_store
from tieout.types.tolerance import SEVERITY, Status
from tieout.types.values import plain

log = logging.getLogger(__name__)

# In place of the templates that need a script or a network. Markdown stays text, since it can load images.
_TEMPLATES = {
    "page.j2": "{% for section in sections %}{% set section_loop = loop %}{% include 'section.j2' %}{% endfor %}",
    "collapse.j2": (
        "{% set body %}{% for block in content_block.collapse %}"
        "{{ block | render_content_block(content_block_id=content_block_id ~ '-' ~ loop.index) }}"
        "{% endfor %}{% endset %}"
        "{% if body | striptags %}<details><summary>"
        "{{ content_block.get('collapse_toggle_link', 'More') | render_content_block }}"
        "</summary>{{ body }}</details>{% endif %}"
    ),
    "markdown.j2": "{{ content_block.markdown }}",
    "graph.j2": "",
}
_TALLY: dict[Status, str] = {"fail": "failed", "error": "could not run", "warn": "gave a warning", "pass": "met"}


class OfflineView(DefaultJinjaPageView):
    def __init__(self) -> None:
        super().__init__()
        assert self.env.loader
        self.env.loader = ChoiceLoader([DictLoader(_TEMPLATES), self.env.loader])
        self.env.auto_reload = False

    def body(self, document: Any) -> Markup:
        return Markup(self._get_template(self._template).render(self._escaped(document.to_json_dict())))

    def _escaped(self, node: Any) -> Any:
        """The view escapes a template's text parameters and nothing else: no cell, heading or description."""
        if isinstance(node, str):
            return html.escape(node)
        if isinstance(node, list | tuple):
            return [self._escaped(item) for item in node]
        if not isinstance(node, dict):
            return node
        safe = {html.escape(str(key)): self._escaped(value) for key, value in node.items()}
        if "template" in node and node.get("params"):
            safe["params"] = {name: _parameter(name, value) for name, value in node["params"].items()}
        elif "template" in node:  # plain text, in which a column's heading comes with each '$' doubled
            safe["template"] = safe["template"].replace("$$" if node.get("tag") == "h5" else "$", "&#36;")
        return safe


def _parameter(name: str, value: Any) -> str:
    if name.startswith("v__"):  # a member of a set
        return formatting.literal(value)
    return plain(Decimal(str(value))) if isinstance(value, float) else str(value)


@cache
def _view() -> OfflineView:
    return OfflineView()


def write(
    project: Project,
    settings: GxFile,
    suite: gx.ExpectationSuite,
    result: ExpectationSuiteValidationResult,
    record: RunRecord,
) -> str:
    """Store the result, its page and the suite's page, and give the URL of the result's."""
    run = RunIdentifier(run_name=record.id, run_time=record.started_at)
    batch = {"data_asset_name": record.target}
    result.meta = {"great_expectations_version": gx.__version__, "run_id": run, "batch_spec": batch}
    name = links.file_name(suite.name)
    key = links.result_key(suite.name, record.id, record.started_at)
    files = {f"{settings.results}/{key}.json": json.dumps(result.to_json_dict(), indent=1)}
    rules = _view().body(ExpectationSuitePageRenderer().render(suite))
    # Named by its content, so that a later edit of the suite leaves this run's copy alone.
    as_it_was = f"expectations/{name}/{sha256(rules.encode(errors='replace')).hexdigest()[:16]}.html"
    counts = Counter(map(status_of, result.results))
    tally = ", ".join(f"{counts[status]:,} {words}" for status, words in _TALLY.items() if counts[status])
    of_suite: dict[str, Any] = {"title": f"Suite {suite.name}", "run": None, "body": rules}
    pages: dict[str, dict[str, Any]] = {
        f"expectations/{name}.html": of_suite | {"note": "as it was when it last ran"},
        as_it_was: of_suite | {"note": "as it was for the run that links here"},
        f"validations/{key}.html": {
            "title": wording.subject(record),
            "run": record,
            "body": _view().body(ResultsPage().by_column(result)),
            "status": max(counts, key=SEVERITY.__getitem__, default="error"),
            "tally": f"{wording.counted(counts.total(), 'expectation')}{f': {tally}' if tally else ''}.",
            "suite": suite.name,
            "suite_page": as_it_was,
        },
    }
    for page, values in pages.items():
        for site in settings.sites:
            path = f"{site.folder}/{page}"
            files[path] = shell.render("data_docs.html", path, site=site.folder, version=gx.__version__, **values)
    store = open_store(project)
    try:
        for path, text in files.items():
            store.write(path, text)
    except TieoutError as error:  # the verdict stands without its page
        log.warning("The Data Docs of %s were not stored. %s", record.id, error)
        return ""
    return links.url(project, f"{settings.sites[0].folder}/validations/{key}.html")
