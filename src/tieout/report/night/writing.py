"""Writing the nightly report, and the pages that it leads to."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from tieout.config.machine import report_zone
from tieout.config.project import Project
from tieout.model.period import Period
from tieout.report import links, pages, shell, trends
from tieout.report.docs_index import write_docs_index
from tieout.report.gx_file import read_gx_file
from tieout.report.night import calendar
from tieout.report.night.night_summary import NightSummary, as_csv, as_json
from tieout.report.night.summarise import NightData, summarise_night
from tieout.report.store import ReportStore, base_url, open_store

NEWEST = "index.json"
WRITERS = 8  # a bucket answers each request slowly, and many at once


@dataclass(frozen=True)
class Report:
    night: NightSummary
    url: str
    path: Path | None  # where the store is a folder
    html: str  # with whole URLs in its links, to be sent elsewhere


def write_report(project: Project, day: date, at: datetime, is_paused: Callable[[str], bool | None]) -> Report:
    store, site = open_store(project), read_gx_file(project).sites[0].folder
    data = summarise_night(project, day, at, is_paused)
    night, path, front = data.night, links.nightly_path(day), _front_day(store)
    is_front = _takes_front_page(night, front, Period.day_before(at, report_zone()).business_day)
    with ThreadPoolExecutor(WRITERS) as pool:
        for written in [pool.submit(store.write, *page) for page in _linked_pages(store, data, site, is_front)]:
            written.result()
    write_docs_index(project, None, day)
    days = sorted({*calendar.reported_days(store), day})
    drawn = {one.dashboard for one in data.pipelines.values() if one and one.dashboard}
    dashboards = sorted(name for name in drawn if store.exists(links.dashboard_path(name)))

    def page(root: str) -> str:
        values = {"night": night, "site": site, "zone": report_zone(), "dashboards": dashboards}
        return shell.render("nightly.html", path, root=root, neighbours=calendar.neighbours(days, day, root), **values)

    document = as_json(night)
    store.write(links.nightly_path(day, "json"), document)
    store.write(links.nightly_path(day, "csv"), as_csv(night))
    store.write(path, page(links.relative_root(path)))
    calendar.write_list(store, days, night)
    place = days.index(day)
    for other in {days[0], *days[max(place - 1, 0) : place + 2]} - {day}:  # the first may have lost one to retention
        calendar.relink(store, days, other, links.nightly_path(other))
    if is_front:
        store.write(links.INDEX, page(""))
        store.write(NEWEST, document)
    elif front:
        calendar.relink(store, days, front, links.INDEX)
    on_disk = store.root / path if store.root else None
    return Report(night, links.nightly(project, day), on_disk, page(base_url(project)))


def _takes_front_page(night: NightSummary, front: date | None, yesterday: date) -> bool:
    """Yesterday's report always does. One for a day that has not ended does only if something ran."""
    if night.day > yesterday:
        return night.day == yesterday + timedelta(days=1) and night.anything_ran
    return night.day == yesterday or not front or front <= night.day


def _linked_pages(store: ReportStore, data: NightData, site: str, is_front: bool) -> Iterator[tuple[str, str]]:
    """Run pages that a killed run never wrote, and trend pages, which go stale when a table stops running."""
    for record in data.records:
        if not store.exists(path := links.run_path(record.id)):
            yield path, pages.run_page(record, site, data.tables.get((record.pipeline or "", record.part), ()))
    for day in {record.day for record in data.records} - {data.night.day}:
        yield from pages.awaited_report(store, day, site)
    for table, runs in data.tables.items():
        if is_front or not store.exists(links.trend_path(*table)):
            yield links.trend_path(*table), trends.trend_page(table, runs, data.night.day)


def _front_day(store: ReportStore) -> date | None:
    try:
        return date.fromisoformat(json.loads(store.read(NEWEST) or "")["day"])
    except (ValueError, KeyError, TypeError):
        return None
