"""Data Docs: Great Expectations' renderers and view, with all data escaped, and no script or outside host.

Its site builder lists every stored result on each build, and knows only local disk. So one run's pages are rendered
here, and go to the report store in that builder's layout.
"""

import html
import json
import logging
from functools import cache
from typing import Any

import great_expectations as gx
from great_expectations.core import ExpectationSuiteValidationResult, RunIdentifier
from great_expectations.render.renderer import ExpectationSuitePageRenderer, ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaPageView
from jinja2 import ChoiceLoader, DictLoader
from markupsafe import Markup

from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.model import wording
from tieout.model.record import RunRecord
from tieout.report import links, shell
from tieout.report.gx_file import GxFile
from tieout.report.store import open_store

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
            safe["params"] = {name: str(value) for name, value in node["params"].items()}
        elif "template" in node:  # plain text, in which a column's heading comes with each '$' doubled
            safe["template"] = safe["template"].replace("$$" if node.get("tag") == "h5" else "$", "&#36;")
        return safe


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
    key = f"{name}/{links.file_name(record.id)}/{run.to_tuple()[1]}/staged"
    files = {f"{settings.results}/{key}.json": json.dumps(result.to_json_dict(), indent=1)}
    pages = {
        f"expectations/{name}.html": (f"Suite {suite.name}", None, ExpectationSuitePageRenderer().render(suite)),
        f"validations/{key}.html": (
            wording.subject(record),
            record.id,
            ValidationResultsPageRenderer().render(result),
        ),
    }
    for page, (title, run_id, document) in pages.items():
        values = {"title": title, "run_id": run_id, "body": _view().body(document), "version": gx.__version__}
        for site in settings.sites:
            path = f"{site.folder}/{page}"
            files[path] = shell.render("data_docs.html", path, site=site.folder, **values)
    store = open_store(project)
    try:
        for path, text in files.items():
            store.write(path, text)
    except TieoutError as error:  # the verdict stands without its page
        log.warning("The Data Docs of %s were not stored. %s", record.id, error)
        return ""
    return links.url(project, f"{settings.sites[0].folder}/validations/{key}.html")
