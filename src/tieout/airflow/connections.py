"""Airflow's connections, from inside a task or a callback."""

from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException


def airflow_lookup(name: str) -> dict[str, Any] | None:
    """An Airflow connection's fields, from inside a task or a callback."""
    try:
        connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    names = ("conn_type", "host", "port", "schema", "login", "password")
    return {field: getattr(connection, field) for field in names} | {"extra": connection.extra_dejson}
