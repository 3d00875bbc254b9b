"""The nightly step: prune, write the report, and send its digest."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.machine import report_zone, retention
from tieout.config.project import Project
from tieout.errors import ConfigError
from tieout.history import History
from tieout.model.period import Period
from tieout.model.record import now
from tieout.notify import send_digest
from tieout.notify.channels.message import Attachment
from tieout.report import links
from tieout.report.formatting import LABELS
from tieout.report.gx_file import read_gx_file
from tieout.report.night.night_summary import ATTENTION, TableSummary
from tieout.report.night.writing import Report, write_report
from tieout.report.store import open_store

_DAY = r"(\d{4})-?(\d\d)-?(\d\d)"


def nightly_report(
    project: Project,
    day: date | None = None,
    send: bool = True,
    lookup: Lookup = outside_a_task,
    is_paused: Callable[[str], bool | None] = lambda _: None,
) -> Report:
    """Report on a business day: by default yesterday, in the report's time zone."""
    at = now()
    if day and not date(1970, 1, 1) <= day <= at.date() + timedelta(days=1):
        raise ConfigError(f"There can be no report for {day}. Give a day that has begun, or none for yesterday.")
    if kept := retention():
        prune(project, at - kept)
    report = write_report(project, day or Period.day_before(at, report_zone()).business_day, at, is_paused)
    if send:
        _send(project, report, lookup)
    return report


def _send(project: Project, report: Report, lookup: Lookup) -> None:
    night = report.night
    lines = [_digest_line(line) for line in night.standing_as(*ATTENTION, "warn")]
    send_digest(
        project,
        status=night.verdict,
        title=f"Reconciliation of {night.day}: {night.headline}",
        lines=[night.tally, *lines],
        link=report.url,
        attachment=Attachment(f"reconciliation-{night.day}.html", report.html.encode(errors="backslashreplace")),
        lookup=lookup,
    )


def _digest_line(line: TableSummary) -> str:
    since = f", since the run for {line.since}" if line.since else ""
    reasons = [*line.causes, *line.findings, *map(str, line.open)]
    return " ".join((f"{line.subject}: {LABELS[line.standing]}{since}.", *reasons[:1]))


def prune(project: Project, before: datetime) -> int:
    """Remove older records and their pages, and give the number of runs removed. Files of other names stay.

    Pages are dated by their own names, so those that a failed attempt leaves behind go the next time.
    """
    history, store, gx_file = History(project.history_url), open_store(project), read_gx_file(project)
    old = history.summaries(until=before)
    tables = {links.trend_path(run.pipeline, run.part) for run in old if run.pipeline}
    if tables:
        tables -= {links.trend_path(run.pipeline, run.part) for run in history.summaries(since=before) if run.pipeline}
    # The report writes again those that still have runs to list.
    lists = {
        f"{site.folder}/{page}"
        for site in gx_file.sites
        for run in old
        if run.pipeline and run.day and run.suites
        for page in (links.docs_pipeline_path(run.pipeline), links.docs_month_path(run.pipeline, run.day))
    }
    for path in tables | lists:
        store.delete(path)
    removed = history.prune(before)

    results = "|".join(map(re.escape, (gx_file.results, *(f"{site.folder}/validations" for site in gx_file.sites))))
    dated = (
        re.compile(rf"runs/[\w-]*-{_DAY}-[0-9a-f]{{8}}(?:\.html|(?:\.\d+)?\.csv)"),
        re.compile(rf"nightly/{_DAY}\.(?:html|json|csv)"),
        re.compile(rf"(?:{results})/[^/]+/[^/]+/{_DAY}T[\d.]+Z/staged\.(?:html|json)"),
    )
    for path in store.paths():
        match = next(filter(None, (pattern.fullmatch(path) for pattern in dated)), None)
        if match and "".join(match.groups()) < f"{before:%Y%m%d}":
            store.delete(path)
    return len(removed)
