"""Writing the nightly report, and the pages that it leads to."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from tieout.config.machine import report_zone
from tieout.config.project import Project
from tieout.report import links, pages, shell, trends
from tieout.report.gx_file import read_gx_file
from tieout.report.night_summary import NightSummary, as_csv, as_json
from tieout.report.store import ReportStore, base_url, open_store
from tieout.report.summarise import NightData, summarise_night

NEWEST = "index.json"
WRITERS = 8  # a bucket answers each request slowly, and many at once


@dataclass(frozen=True)
class Report:
    night: NightSummary
    url: str
    path: Path | None  # where the store is a folder
    html: str  # with whole URLs in its links, to be sent elsewhere


def write_report(project: Project, day: date, at: datetime) -> Report:
    store, site = open_store(project), read_gx_file(project).sites[0].folder
    data = summarise_night(project, day, at)
    night, path = data.night, links.nightly_path(day)
    # A day that has not begun must not take the index from those before it.
    newest = _newest_day(store) <= day <= at.astimezone(ZoneInfo(report_zone())).date()
    with ThreadPoolExecutor(WRITERS) as pool:
        for written in [pool.submit(store.write, *page) for page in _linked_pages(store, data, site, newest)]:
            written.result()
    pages.write_docs_index(project)

    def page(root: str) -> str:
        return shell.render("nightly.html", path, root=root, night=night, site=site, zone=report_zone())

    document = as_json(night)
    store.write(links.nightly_path(day, "json"), document)
    store.write(links.nightly_path(day, "csv"), as_csv(night))
    store.write(path, page(links.relative_root(path)))
    if newest:
        store.write(links.INDEX, page(""))
        store.write(NEWEST, document)
    on_disk = store.root / path if store.root else None
    return Report(night, links.nightly(project, day), on_disk, page(base_url(project)))


def _linked_pages(store: ReportStore, data: NightData, site: str, newest: bool) -> Iterator[tuple[str, str]]:
    """Run pages that a killed run never wrote, and trend pages, which go stale when a table stops running."""
    for record in data.records:
        if not store.exists(path := links.run_path(record.id)):
            yield path, pages.run_page(record, site)
    for table, runs in data.tables.items():
        if newest or not store.exists(links.trend_path(*table)):
            yield links.trend_path(*table), trends.trend_page(table, runs, data.night.day)


def _newest_day(store: ReportStore) -> date:
    try:
        return date.fromisoformat(json.loads(store.read(NEWEST) or "")["day"])
    except (ValueError, KeyError, TypeError):
        return date.min
