"""Making a message from a template. Its first line is the title, and lines that start with '$ ' are commands."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from tieout.config.project import STARTER, Project
from tieout.errors import TieoutError
from tieout.model.record import now
from tieout.notify.background import Background, roughly
from tieout.notify.facts import Facts, facts, name
from tieout.notify.incidents import Telling
from tieout.notify.message import Link, Message, one_line
from tieout.notify.news import News, is_stand_in
from tieout.report import links
from tieout.types.tolerance import SEVERITY, Status

TEMPLATES = "notifiers/templates"
_MOST_GROUPS = 5
_MOST_NAMES = 12


class Composer:
    def __init__(self, project: Project, background: Background) -> None:
        self._project = project
        self._background = background
        self._theirs = _environment(project.root, STARTER)
        self._ours = _environment(STARTER)

    def message(self, telling: Telling, row_values: bool) -> Message:
        news = sorted(telling.news, key=lambda one: -SEVERITY[one.record.verdict])
        pipelines = tuple(dict.fromkeys(one.pipeline for one in news))
        title, *lines = self._render(telling, self._values(telling, news, row_values)).strip().splitlines()
        body = "\n".join(line.rstrip() for line in lines if not line.startswith("$ "))
        return Message(
            id=telling.id,
            event=telling.event,
            status=_status(telling, news[0]),
            title=title,
            paragraphs=tuple(text.strip("\n") for text in re.split(r"\n{2,}", body) if text.strip()),
            commands=tuple(dict.fromkeys(line[2:] for line in lines if line.startswith("$ "))),
            links=self._links(news),
            pipelines=pipelines,
            runs=tuple(one.record.id for one in news if one.event != "late"),
            reminder=telling.reminder,
        )

    def _values(self, telling: Telling, news: list[News], row_values: bool) -> dict[str, Any]:
        """Tables with one reason are told as one, by the first of them."""
        groups: dict[object, list[News]] = {}
        for one in news:
            groups.setdefault(one.reason if one.event == "failure" else one.table, []).append(one)
        pipelines = list(dict.fromkeys(name(one.pipeline, None) for one in news))

        def short(one: News) -> str:
            """The title already names the pipeline."""
            return name(one.record.part, None) if one.record.part and len(pipelines) == 1 else name(*one.table)

        shown: list[Facts] = []
        for group in list(groups.values())[:_MOST_GROUPS]:
            first = facts(group[0], self._background, row_values)
            shown.append(replace(first, name=_names([short(one) for one in group])))
        left_out = [short(one) for group in list(groups.values())[_MOST_GROUPS:] for one in group]
        return {
            "subject": name(*news[0].table) if len(news) == 1 else f"{_names(pipelines, 2)} ({len(news)} tables)",
            "run": shown[0],
            "runs": shown,
            "several": len(news) > 1,
            "more": _names(left_out),
            "others": _names([name(*table) for table in telling.others]),
            "reminder": telling.reminder,
            "lasted": roughly(now() - telling.since) if telling.since else "",
        }

    def _render(self, telling: Telling, values: dict[str, Any]) -> str:
        template = f"{telling.event}.txt"
        try:
            if text := self._theirs.get_template(template).render(values).strip():
                return text
            problem = "it gave no text"
        except Exception as error:  # a slip in a template must not cost the alert
            problem = one_line(error)
        return f"{self._ours.get_template(template).render(values)}\n\n{TEMPLATES}/{template} was not used: {problem}"

    def _links(self, news: Sequence[News]) -> tuple[Link, ...]:
        record, found = news[0].record, []
        with suppress(TieoutError):  # a mistake in the report's settings
            if news[0].event != "late" and not is_stand_in(record):
                found.append(Link("Report", links.run_page(self._project, record)))
            if len(news) > 1 and not is_stand_in(record):
                found.append(Link("All pipelines", links.nightly(self._project)))
        docs = list(record.data_docs.items())[:3]
        found += [Link(f"Data Docs: {suite}" if len(docs) > 1 else "Data Docs", url) for suite, url in docs]
        if record.log_url:
            found.append(Link("Task log", record.log_url))
        return tuple(Link(one_line(link.label, 60), one_line(link.url, 2000)) for link in found)


def _environment(*roots: Path) -> SandboxedEnvironment:
    return SandboxedEnvironment(
        loader=FileSystemLoader([root / TEMPLATES for root in roots], encoding="utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else one_line(value, 1500),
    )


def _status(telling: Telling, worst: News) -> Status:
    return "warn" if telling.event in ("late", "slow") else worst.record.verdict


def _names(names: list[str], most: int = _MOST_NAMES) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
