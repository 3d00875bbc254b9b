"""Silencing a known problem for a while."""

from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from tieout.config.fields import Duration
from tieout.config.machine import user_name
from tieout.config.project import Project
from tieout.errors import ConfigError, suggestion
from tieout.history import History, Mute
from tieout.model.record import now


def mute(project: Project, pipeline: str, until: str, reason: str = "") -> Mute:
    """`until` is a span such as 4h, or a date or a time. Without an offset, it is in the pipeline's zone."""
    history = History(project.history_url)
    files = [path.stem for path in project.pipeline_files()]
    if pipeline not in files and not history.summaries(pipeline, limit=1):
        raise ConfigError(f"There is no pipeline '{pipeline}', and no run of that name.{suggestion(pipeline, files)}")
    end = _moment(until, _zone(project, pipeline))
    if end <= now():
        raise ConfigError(f"--until: {end:%Y-%m-%d %H:%M %Z} has already passed.")
    muted = Mute(pipeline, end, reason, user_name(), now())
    history.alerts.mute(muted)
    return muted


def unmute(project: Project, pipeline: str) -> None:
    history = History(project.history_url)
    if not history.alerts.unmute(pipeline):
        raise ConfigError(
            f"'{pipeline}' is not muted.{suggestion(pipeline, (one.pipeline for one in history.mutes()))}"
        )


def _zone(project: Project, pipeline: str) -> ZoneInfo:
    try:
        return ZoneInfo(project.pipeline(pipeline).timezone)
    except ConfigError:  # a hand-written DAG, or the very problem that is being muted
        return ZoneInfo("UTC")


def _moment(text: str, zone: ZoneInfo) -> datetime:
    try:
        return (now() + TypeAdapter(Duration).validate_python(text)).astimezone(zone)
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(f"--until: '{text}' is not a span such as 4h or 2d, nor YYYY-MM-DD [HH:MM].") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
