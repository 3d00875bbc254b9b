"""The report's own settings. Like the stores' addresses, they come from the environment."""

import os
from datetime import timedelta
from zoneinfo import ZoneInfo

from tieout.errors import ConfigError

ZONE_VARIABLE = "TIEOUT_REPORT_TIMEZONE"
RETENTION_VARIABLE = "TIEOUT_RETENTION_DAYS"


def zone() -> str:
    """The time zone of the report's business day, and of the nightly DAG's schedule."""
    name = os.environ.get(ZONE_VARIABLE) or "UTC"
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ConfigError(f"{ZONE_VARIABLE}: '{name}' is not a time zone such as Europe/Paris.") from None
    return name


def retention() -> timedelta | None:
    """None keeps everything: records are an audit trail, so nothing is deleted unasked."""
    if not (text := os.environ.get(RETENTION_VARIABLE, "").strip()):
        return None
    if not text.isdecimal() or not 2 <= int(text) <= 36500:
        raise ConfigError(f"{RETENTION_VARIABLE}: '{text}' is not a number of days from 2 to 36500.")
    return timedelta(days=int(text))
