"""Connection types for Airflow's form, so that each engine and channel can be chosen after a plain install.

A type is offered only where its own provider is absent. Airflow loads this as it starts: do not import it here.
"""

from importlib.metadata import PackageNotFoundError, version
from typing import Any

from tieout.errors import ConfigError

# Each type's name in the form, and the provider that has its real hook.
_TYPES = {
    "postgres": ("Postgres", "postgres"),
    "mysql": ("MySQL", "mysql"),
    "mssql": ("Microsoft SQL Server", "microsoft-mssql"),
    "sqlite": ("SQLite", "sqlite"),
    "duckdb": ("DuckDB", "duckdb"),
    "maxcompute": ("MaxCompute", "alibaba"),
    "aws": ("Amazon Web Services", "amazon"),
    "http": ("HTTP", "http"),
    "slack": ("Slack API", "slack"),
    "slackwebhook": ("Slack Incoming Webhook", "slack"),
    "telegram": ("Telegram", "telegram"),
}
_LABELS = {
    **{kind: {"schema": "Database"} for kind in ("postgres", "mysql", "mssql")},
    **{kind: {"host": "Path of the file"} for kind in ("sqlite", "duckdb")},
    "aws": {"login": "Access key ID", "password": "Secret access key"},
    "slack": {"password": "Bot token"},
    "slackwebhook": {"password": "Webhook URL"},
    "telegram": {"host": "Chat ID", "password": "Bot token"},
}


class AbsentHook:
    """Airflow wants a hook for each type. Tieout uses none, and any other operator is told what to install."""

    conn_name_attr = "conn_id"
    conn_type: str

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        provider = f"apache-airflow-providers-{_TYPES[self.conn_type][1]}"
        raise ConfigError(f"Only Tieout's tasks can use a '{self.conn_type}' connection here. Install {provider}.")


def __getattr__(name: str) -> type[AbsentHook]:
    if name not in _TYPES:
        raise AttributeError(name)
    return type(name, (AbsentHook,), {"conn_type": name, "hook_name": _TYPES[name][0], "__module__": __name__})


def get_provider_info() -> dict[str, Any]:
    types = [
        {"connection-type": kind, "hook-name": label, "hook-class-name": f"{__name__}.{kind}"}
        | ({"ui-field-behaviour": {"hidden-fields": [], "relabeling": _LABELS[kind]}} if kind in _LABELS else {})
        for kind, (label, provider) in _TYPES.items()
        if not _is_installed(f"apache-airflow-providers-{provider}")
    ]
    return {"package-name": "tieout", "name": "Tieout", "description": "Tieout's engines.", "connection-types": types}


def _is_installed(package: str) -> bool:
    try:
        return bool(version(package))
    except PackageNotFoundError:
        return False
