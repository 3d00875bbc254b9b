"""This machine's folders outside any project, and its user."""

import getpass
import os
import tempfile
from pathlib import Path


def spill_folder() -> Path:
    """For rows that do not fit in memory."""
    return Path(os.environ.get("TIEOUT_SPILL_DIR") or tempfile.gettempdir())


def airflow_home() -> Path:
    return Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()


def airflow_is_set_up() -> bool:
    """Checked without importing Airflow, which would create its home folder."""
    return (airflow_home() / "airflow.cfg").exists() or any(key.startswith("AIRFLOW__") for key in os.environ)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
