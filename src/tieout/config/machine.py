"""What comes from the machine and its environment: folders, the user, the report's time zone and retention."""

import configparser
import getpass
import os
import tempfile
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from tieout.errors import ConfigError

ZONE_VARIABLE = "TIEOUT_REPORT_TIMEZONE"
RETENTION_VARIABLE = "TIEOUT_RETENTION_DAYS"


def spill_folder() -> Path:
    """For rows that do not fit in memory."""
    return Path(os.environ.get("TIEOUT_SPILL_DIR") or tempfile.gettempdir())


def airflow_home() -> Path:
    return Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()


def airflow_is_set_up() -> bool:
    """Checked without importing Airflow, which would create its home folder."""
    return (airflow_home() / "airflow.cfg").exists() or any(key.startswith("AIRFLOW__") for key in os.environ)


def airflow_setting(section: str, key: str) -> str:
    """From the environment or airflow.cfg, without importing Airflow. Empty if it is in neither."""
    if value := os.environ.get(f"AIRFLOW__{section}__{key}".upper()):
        return value
    return _airflow_file(os.environ.get("AIRFLOW_CONFIG") or airflow_home() / "airflow.cfg").get(
        section, key, fallback=""
    )


@cache
def _airflow_file(path: Path | str) -> configparser.RawConfigParser:
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        settings.read(path)
    return settings


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def report_zone() -> str:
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
