"""The sign-off page: one file that tells an auditor what was compared, by whom, and what was left behind."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from tieout.config.machine import user_name
from tieout.errors import ConfigError, disk_error
from tieout.model.migration import Migration
from tieout.model.record import now
from tieout.model.runs import Runs
from tieout.report.shell import render


class Server(NamedTuple):
    label: str  # holds no secret
    version: str | None


def page_path(given: Path | str) -> Path:
    """Refuses before the run a place that would fail after it."""
    path = Path(given).expanduser().absolute()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or not path.parent.is_dir():
        raise ConfigError(f"The sign-off page cannot be {path}. Name an .html file in a folder that exists.")
    return path


def write_sign_off(path: Path, runs: Runs, servers: Sequence[Server]) -> None:
    migration = runs if isinstance(runs, Migration) else None
    page = render(
        "sign_off.html",
        path.name,
        runs=runs,
        migration=migration,
        carried=Counter(one.kind for one in (migration.objects if migration else ()) if one.fate == "carried"),
        servers=servers,
        digests=migration.digests if migration else {},
        user=user_name(),
        started_at=min(record.started_at for record in runs.records),
        finished_at=now(),
        version=version("tieout"),
    )
    try:
        path.write_text(page, "utf-8", "backslashreplace")
    except OSError as error:
        raise disk_error(
            error, f"The run has ended, but its sign-off page {path} was not written: {error.strerror}."
        ) from None
