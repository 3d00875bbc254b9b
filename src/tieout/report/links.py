"""Each page's path in the report store, and its URL."""

import hashlib
import posixpath
import re
from datetime import UTC, date, datetime
from urllib.parse import quote

from tieout.config.project import Project
from tieout.model.record import RunRecord
from tieout.report.store import base_url

INDEX = "index.html"
NIGHTS = "nightly/index.html"
_IN_A_SITE = re.compile(r"validations(/[^/]+){4}$")


def run_page(project: Project, record: RunRecord) -> str:
    return url(project, run_path(record.id))


def nightly(project: Project, day: date | None = None) -> str:
    """The report of one business day, or else the newest."""
    return url(project, nightly_path(day) if day else INDEX)


def url(project: Project, path: str) -> str:
    return base_url(project) + quote(path)


def run_path(run_id: str) -> str:
    return f"runs/{file_name(run_id)}.html"


def diff_path(run_id: str, key_range: int | None = None) -> str:
    return f"runs/{file_name(run_id)}{'' if key_range is None else f'.{key_range}'}.csv"


def nightly_path(day: date, suffix: str = "html") -> str:
    return f"nightly/{day}.{suffix}"


def trend_path(pipeline: str, part: str | None) -> str:
    return f"trends/{file_name(f'{pipeline}/{part}' if part else pipeline)}.html"


def dashboard_path(name: str) -> str:
    return f"dashboards/{file_name(name)}.html"


def docs_pipeline_path(pipeline: str) -> str:
    """From the root of a Data Docs site, as is the next."""
    return f"pipelines/{file_name(pipeline)}.html"


def docs_month_path(pipeline: str, month: date) -> str:
    return f"pipelines/{file_name(pipeline)}/{month.isoformat()[:7]}.html"


def result_key(suite: str, run_id: str, started_at: datetime) -> str:
    """A validation result's place in Great Expectations' layout, without its folder and suffix."""
    return f"{file_name(suite)}/{file_name(run_id)}/{started_at.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}/staged"


def docs_pages(record: RunRecord) -> dict[str, str]:
    """Suite to page, from its site's root. So the link survives a change of the store's address."""
    found = {suite: _IN_A_SITE.search(page) for suite, page in record.data_docs.items()}
    return {suite: match[0] for suite, match in found.items() if match}


def relative_root(path: str) -> str:
    """The path from a page up to the store's root. Relative links work wherever the store is served."""
    return "../" * posixpath.normpath(path).count("/")


def file_name(name: str) -> str:
    """Safe on any file system and in a URL, and different for different names."""
    safe = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:100]
    return safe if safe == name else f"{safe}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
