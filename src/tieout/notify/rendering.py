"""Rendering a message from a template. Its first line is the title, and lines that start with '$ ' are commands."""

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
from tieout.notify.channels.message import Link, Message, one_line, rough_duration
from tieout.notify.events import AlertEvent
from tieout.notify.incidents import PendingAlert
from tieout.notify.past_runs import PastRuns
from tieout.notify.template_context import RunContext, run_context, table_name
from tieout.report import links
from tieout.types.tolerance import SEVERITY, Status

TEMPLATES = "notifiers/templates"
_MOST_GROUPS = 5
_MOST_NAMES = 12


class MessageRenderer:
    def __init__(self, project: Project, past_runs: PastRuns) -> None:
        self._project = project
        self._past_runs = past_runs
        self._project_templates = _environment(project.root, STARTER)
        self._built_in_templates = _environment(STARTER)

    def message(self, alert: PendingAlert, row_values: bool) -> Message:
        events = sorted(alert.events, key=lambda one: -SEVERITY[one.record.verdict])
        pipelines = tuple(dict.fromkeys(one.pipeline for one in events))
        title, *lines = self._render(alert, self._values(alert, events, row_values)).strip().splitlines()
        body = "\n".join(line.rstrip() for line in lines if not line.startswith("$ "))
        return Message(
            id=alert.id,
            event=alert.type,
            status=_status(alert, events[0]),
            title=title,
            paragraphs=tuple(text.strip("\n") for text in re.split(r"\n{2,}", body) if text.strip()),
            commands=tuple(dict.fromkeys(line[2:] for line in lines if line.startswith("$ "))),
            links=self._links(events),
            pipelines=pipelines,
            runs=tuple(one.record.id for one in events if one.type != "late"),
            reminder=alert.reminder,
        )

    def _values(self, alert: PendingAlert, events: list[AlertEvent], row_values: bool) -> dict[str, Any]:
        """The template's variables. Tables that fail for one reason are shown once, with the first one's details."""
        groups: dict[object, list[AlertEvent]] = {}
        for one in events:
            groups.setdefault(one.reason if one.type == "failure" else one.table, []).append(one)
        pipelines = list(dict.fromkeys(table_name(one.pipeline) for one in events))

        def short(one: AlertEvent) -> str:
            """Leave out the pipeline where the title already names it."""
            part = one.record.part
            return table_name(part) if part and len(pipelines) == 1 else table_name(*one.table)

        shown: list[RunContext] = []
        for group in list(groups.values())[:_MOST_GROUPS]:
            first = run_context(group[0], self._past_runs, row_values)
            shown.append(replace(first, name=_names([short(one) for one in group])))
        left_out = [short(one) for group in list(groups.values())[_MOST_GROUPS:] for one in group]
        summary = f"{_names(pipelines, 2)} ({len(events)} tables)"
        return {
            "subject": table_name(*events[0].table) if len(events) == 1 else summary,
            "run": shown[0],
            "runs": shown,
            "several": len(events) > 1,
            "more": _names(left_out),
            "others": _names([table_name(*table) for table in alert.others]),
            "reminder": alert.reminder,
            "lasted": rough_duration(now() - alert.since) if alert.since else "",
        }

    def _render(self, alert: PendingAlert, values: dict[str, Any]) -> str:
        template = f"{alert.type}.txt"
        try:
            if text := self._project_templates.get_template(template).render(values).strip():
                return text
            problem = "it gave no text"
        except Exception as error:  # a mistake in a template must not cost the alert
            problem = one_line(error)
        text = self._built_in_templates.get_template(template).render(values)
        return f"{text}\n\n{TEMPLATES}/{template} was not used: {problem}"

    def _links(self, events: Sequence[AlertEvent]) -> tuple[Link, ...]:
        record, found = events[0].record, []
        with suppress(TieoutError):  # a mistake in the report's settings
            if events[0].type != "late" and not record.is_stand_in:
                found.append(Link("Report", links.run_page(self._project, record)))
            if len(events) > 1 and not record.is_stand_in:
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


def _status(alert: PendingAlert, worst: AlertEvent) -> Status:
    return "warn" if alert.type in ("late", "slow") else worst.record.verdict


def _names(names: list[str], most: int = _MOST_NAMES) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
