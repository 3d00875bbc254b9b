"""The list of nights, and the links from each night to the one before it and the one after."""

import json
import re
from contextlib import suppress
from datetime import date

from tieout.report import links, shell
from tieout.report.night.night_summary import NightSummary
from tieout.report.store import ReportStore

_HEADLINES = "nightly/index.json"  # so that listing the nights does not read each one
_NIGHT = re.compile(r"nightly/(\d{4}-\d\d-\d\d)\.json")
_NEIGHBOURS = re.compile(r'<span class="nights">.*?</span>', re.DOTALL)


def reported_days(store: ReportStore) -> list[date]:
    return sorted(date.fromisoformat(match[1]) for path in store.paths("nightly") if (match := _NIGHT.fullmatch(path)))


def neighbours(days: list[date], day: date, root: str) -> str:
    before, after = (
        max((one for one in days if one < day), default=None),
        min((one for one in days if one > day), default=None),
    )
    return shell.render("neighbours.html", "", root=root, before=before, after=after).strip()


def relink(store: ReportStore, days: list[date], day: date, path: str) -> None:
    """Change only the links, because a night's page is a record of what was known when it was made."""
    if page := store.read(path):
        new = neighbours(days, day, links.relative_root(path))
        store.write(path, _NEIGHBOURS.sub(lambda _: new, page.decode(), count=1))


def write_list(store: ReportStore, days: list[date], night: NightSummary) -> None:
    known = _document(store, _HEADLINES) | {str(night.day): {"headline": night.headline, "verdict": night.verdict}}
    nights = {}
    for day in reversed(days):
        found = known.get(str(day)) or _document(store, links.nightly_path(day, "json"))
        nights[day] = {"headline": found.get("headline", ""), "verdict": found.get("verdict", "idle")}
    store.write(_HEADLINES, json.dumps({str(day): said for day, said in nights.items()}))
    store.write(links.NIGHTS, shell.render("nights.html", links.NIGHTS, nights=nights))


def _document(store: ReportStore, path: str) -> dict[str, dict[str, str]]:
    with suppress(ValueError):
        if isinstance(document := json.loads(store.read(path) or ""), dict):
            return document
    return {}
