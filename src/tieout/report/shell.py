"""The Jinja environment of the report's pages, which all extend page.html."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tieout.model import wording
from tieout.report import explanations, formatting, links


@cache
def environment() -> Environment:
    pages = Environment(
        loader=PackageLoader("tieout.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.globals.update(explanations=explanations, formatting=formatting, links=links, wording=wording)
    return pages


def render(template: str, path: str, **values: Any) -> str:
    """Render the page to be stored at `path`. Its links start at `root`, the relative path to the store's root."""
    return environment().get_template(template).render({"root": links.relative_root(path), **values})
