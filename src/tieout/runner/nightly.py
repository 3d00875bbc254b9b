"""The nightly step: prune, write the report, and send its digest."""

from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import Project
from tieout.errors import ConfigError
from tieout.model.period import Period
from tieout.model.record import now
from tieout.notify import send_digest
from tieout.report import retention, settings
from tieout.report.display_status import LABELS
from tieout.report.night_summary import ATTENTION
from tieout.report.nightly import Report, write_report


def nightly_report(
    project: Project, day: date | None = None, send: bool = True, lookup: Lookup = outside_a_task
) -> Report:
    """Report on a business day: by default yesterday, in the report's time zone."""
    at = now()
    if day and not date(1970, 1, 1) <= day <= at.date() + timedelta(days=1):
        raise ConfigError(f"There can be no report for {day}. Give a day that has begun, or none for yesterday.")
    if kept := settings.retention():
        retention.prune(project, at - kept)
    report = write_report(project, day or Period.day_before(at, settings.zone()).business_day, at)
    if send:
        _send(project, report, lookup)
    return report


def _send(project: Project, report: Report, lookup: Lookup) -> None:
    night = report.night
    lines = [
        " ".join((f"{line.subject}: {LABELS[line.standing]}.", *(line.causes or line.findings)[:1]))
        for line in night.standing_as(*ATTENTION, "warn")
    ]
    with TemporaryDirectory() as folder:
        attachment = Path(folder, f"reconciliation-{night.day}.html")
        attachment.write_text(report.html, encoding="utf-8", errors="backslashreplace")
        send_digest(
            project,
            status=night.verdict,
            title=f"Reconciliation of {night.day}: {night.headline}",
            lines=[night.tally, *lines],
            link=report.url,
            attachment=attachment,
            lookup=lookup,
        )
