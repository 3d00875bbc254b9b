"""Renders a template inside the shell that every page shares."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tieout.model import wording
from tieout.report import cells, links, standing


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
    pages.globals.update(cells=cells, links=links, standing=standing, wording=wording)
    return pages


def render(template: str, path: str, **values: Any) -> str:
    """`path` is where the page will be in the store. Its links start at `root`, the way up from there."""
    return environment().get_template(template).render({"root": links.way_up(path), **values})
