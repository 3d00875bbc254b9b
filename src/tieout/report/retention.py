"""Removing old records, and the pages made from them."""

import re
from datetime import datetime

from tieout.config.project import Project
from tieout.history import History
from tieout.report import links
from tieout.report.gx_file import read_gx_file
from tieout.report.store import open_store

_DAY = r"(\d{4})-?(\d\d)-?(\d\d)"


def prune(project: Project, before: datetime) -> int:
    """Remove all that is older, and give the number of runs removed. Files of other names are left alone.

    Pages are dated by their own names, so those that a failed attempt leaves behind go the next time.
    """
    history, store, settings = History(project.history_url), open_store(project), read_gx_file(project)
    tables = {links.trend_path(run.pipeline, run.part) for run in history.summaries(until=before) if run.pipeline}
    if tables:
        tables -= {links.trend_path(run.pipeline, run.part) for run in history.summaries(since=before) if run.pipeline}
    for path in tables:
        store.delete(path)
    removed = history.prune(before)

    results = "|".join(map(re.escape, (settings.results, *(f"{site.folder}/validations" for site in settings.sites))))
    dated = (
        re.compile(rf"runs/[\w-]*-{_DAY}-[0-9a-f]{{8}}\.html"),
        re.compile(rf"nightly/{_DAY}\.(?:html|json|csv)"),
        re.compile(rf"(?:{results})/[^/]+/[^/]+/{_DAY}T[\d.]+Z/staged\.(?:html|json)"),
    )
    for path in store.paths():
        match = next(filter(None, (pattern.fullmatch(path) for pattern in dated)), None)
        if match and "".join(match.groups()) < f"{before:%Y%m%d}":
            store.delete(path)
    return len(removed)
