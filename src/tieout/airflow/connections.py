"""Airflow's connections, from inside a task or a callback."""

from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType

from tieout.airflow.compat import AirflowNotFoundException
from tieout.config.connections import lookup_failed


def airflow_lookup(name: str) -> dict[str, Any] | None:
    """An Airflow connection's fields, or None if there is no such connection."""
    try:
        connection = Connection.get(name)
    except AirflowNotFoundException:
        if fault := _fault_in_asking(name):
            raise lookup_failed(name, fault) from None
        return None
    except AirflowRuntimeError as error:
        raise lookup_failed(name, f"Airflow answered {error.error.error.value}") from None
    names = ("conn_type", "host", "port", "schema", "login", "password")
    return {field: getattr(connection, field) for field in names} | {"extra": connection.extra_dejson}


def _fault_in_asking(name: str) -> str | None:
    """Airflow also says "not found" when a secrets backend or its API server fails, so each is asked again."""
    from airflow.sdk.execution_time import comms, supervisor, task_runner

    for backend in supervisor.ensure_secrets_backend_loaded():
        try:
            if backend.get_connection(conn_id=name):
                return f"{type(backend).__name__} answered only the second time"
        except Exception as error:
            return f"{type(backend).__name__} raised {type(error).__name__}"
    if not (channel := getattr(task_runner, "SUPERVISOR_COMMS", None)):
        return None
    try:
        answer = channel.send(comms.GetConnection(conn_id=name))
    except AirflowRuntimeError as error:
        answer = error.error
    return None if getattr(answer, "error", None) is ErrorType.CONNECTION_NOT_FOUND else "Airflow's API server failed"
