"""Finding a connection by its name."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from tieout.config.address import (
    Address,
    from_connection,
    from_folder,
    from_url,
    is_url,
    looks_like_a_login,
    url_fields,
    without_secrets,
)
from tieout.config.machine import airflow_is_set_up
from tieout.errors import ConfigError

# Gives an Airflow connection's fields, or None if there is no such connection.
Lookup: TypeAlias = Callable[[str], dict[str, Any] | None]

_ASK_AIRFLOW = """
import sys
from airflow.models.connection import Connection
print("\\n" + Connection.get_connection_from_secrets(sys.argv[1]).as_json())
"""


def outside_a_task(name: str) -> dict[str, Any] | None:
    variable = f"AIRFLOW_CONN_{name.upper()}"
    value = os.environ.get(variable, "").strip() or _ask_airflow(name)
    if not value:
        return None
    try:
        if is_url(value):
            scheme, _, rest = value.partition("://")
            fields = {"conn_type": scheme, **url_fields(rest, variable)}
            fields["extra"] = fields["extra"].get("__extra__", fields["extra"])
        else:
            fields = dict(json.loads(value))
        if isinstance(fields.get("extra"), str):
            fields["extra"] = json.loads(fields["extra"] or "{}")
    except (ValueError, TypeError):
        raise ConfigError(f"{variable} is neither a URL nor a JSON object.") from None
    return fields


@cache
def _ask_airflow(name: str) -> str | None:
    """In a process of its own, because importing Airflow takes over logging and signals."""
    if not airflow_is_set_up():
        return None
    answer = subprocess.run([sys.executable, "-P", "-c", _ASK_AIRFLOW, name], capture_output=True, text=True)
    found = [line for line in answer.stdout.splitlines() if line.startswith('{"conn_type"')]
    return found[-1] if answer.returncode == 0 and found else None


@dataclass(frozen=True)
class Connections:
    folder: Path = field(default_factory=Path.cwd)  # relative paths start here
    lookup: Lookup = outside_a_task

    def address(self, connection: str) -> Address:
        if is_url(connection):
            return from_url(connection, self.folder)
        if looks_like_a_login(connection) or not connection:
            raise ConfigError(
                f"{without_secrets(connection)}: neither a connection's name, a folder nor a URL such as "
                "postgresql://user@host/database or sqlite:///file.db."
            )
        if not re.fullmatch(r"\w[\w.-]*", connection):
            return from_folder(connection, self.folder)
        if (fields := self.lookup(connection)) is None:
            if (self.folder / connection).is_dir():
                return from_folder(connection, self.folder)
            raise ConfigError(
                f"There is no connection '{connection}'. "
                f"Add it to Airflow, set AIRFLOW_CONN_{connection.upper()}, or give a URL or a ./folder."
            )
        return from_connection(connection, fields, self.folder)
