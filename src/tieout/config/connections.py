"""Finding a connection by its name."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from tieout.config.address import (
    Address,
    from_connection,
    from_folder,
    from_url,
    is_true,
    is_url,
    looks_like_a_login,
    url_fields,
    without_secrets,
)
from tieout.config.machine import airflow_is_set_up
from tieout.errors import ConfigError, TransientError

# Gives an Airflow connection's fields, or None if there is no such connection.
Lookup: TypeAlias = Callable[[str], dict[str, Any] | None]

# Airflow's own look-up takes a secrets backend that fails for one that lacks the connection.
_ASK_AIRFLOW = """
import json, sys
from airflow import settings
from airflow.configuration import ensure_secrets_loaded
from sqlalchemy import inspect
answer = {"found": None, "fault": None}
for backend in ensure_secrets_loaded():
    name = type(backend).__name__
    try:
        if name == "MetastoreBackend" and not inspect(settings.engine).has_table("connection"):
            continue
        if connection := backend.get_connection(conn_id=sys.argv[1]):
            answer = {"found": connection.as_json(), "fault": None}
            break
    except Exception as error:
        answer["fault"] = f"{name} raised {type(error).__name__}"
print("\\n" + json.dumps(answer))
"""
_ASK_SECONDS = 120
_AWS = "aws_default"


def lookup_failed(name: str, fault: str) -> TransientError:
    return TransientError(
        f"The connection '{name}' could not be looked up: {fault}. Check Airflow's database and its secrets backend.",
        place="Airflow's connections",
    )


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
    try:
        command = [sys.executable, "-P", "-c", _ASK_AIRFLOW, name]
        printed = subprocess.run(command, capture_output=True, text=True, timeout=_ASK_SECONDS).stdout
    except subprocess.TimeoutExpired:
        printed = ""
    answers = [json.loads(line) for line in printed.splitlines() if line.startswith('{"found"')]
    if fault := answers[-1]["fault"] if answers else "Airflow does not start, or does not answer":
        raise lookup_failed(name, fault)
    found: str | None = answers[-1]["found"]
    return found


@dataclass(frozen=True)
class Connections:
    folder: Path = field(default_factory=Path.cwd)  # relative paths start here
    lookup: Lookup = outside_a_task

    def address(self, connection: str) -> Address:
        address = self._find(connection)
        return self._with_iam(address) if address.engine in ("postgres", "mysql") else address

    def _with_iam(self, address: Address) -> Address:
        """With `iam: true`, the AWS connection that `aws_conn_id` names gives the password, as in Airflow's hooks."""
        options = dict(address.options)
        wanted, name = is_true(options.pop("iam", None)), options.pop("aws_conn_id", None) or _AWS
        if not wanted:
            return replace(address, options=options)
        if options.get("azure_conn_id"):
            raise ConfigError(f"{address.label}: Tieout cannot apply the extra 'azure_conn_id'. Give a password.")
        if name == _AWS:  # without it, boto3 finds the keys itself
            keys = from_connection(name, self.lookup(name) or {"conn_type": "aws"}, self.folder)
        else:
            keys = self._find(name)
        return replace(address, options=options, iam=keys)

    def _find(self, connection: str) -> Address:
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
