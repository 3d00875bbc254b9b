"""A channel's settings, gathered from the environment, alerts.yaml and its Airflow connection, in that order."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tieout.config.connections import Lookup
from tieout.notify import secrecy
from tieout.notify.channels.contract import ChannelBrokenError
from tieout.notify.settings import KEYS, SECRETS, ChannelSettings

# An optional channel is switched on by any one of these.
_SWITCHES = (*SECRETS, "host")


@dataclass(frozen=True)
class Setup:
    name: str
    settings: ChannelSettings
    root: Path
    timeout: float
    values: Mapping[str, str] = field(repr=False)
    connection: Mapping[str, Any] | None = field(repr=False)
    problem: str | None = None

    @property
    def is_on(self) -> bool:
        given = self.connection or self.problem or any(key in self.values for key in _SWITCHES)
        return not self.settings.optional or self.settings.type == "console" or bool(given)

    def get(self, key: str) -> str | None:
        return self.values.get(key)

    def need(self, key: str) -> str:
        if key not in self.values:
            other = "name an Airflow 'connection' that holds it" if key in SECRETS else f"give '{key}' in alerts.yaml"
            raise ChannelBrokenError(f"set {variable(self.name, key)}, or {other}")
        return self.values[key]

    def url(self) -> str:
        url = self.need("webhook_url")
        if not url.startswith(("https://", "http://")) or not url.isprintable() or " " in url:
            raise ChannelBrokenError("the webhook's URL must start with https:// and hold no space")
        return url

    def token(self) -> str:
        token = self.need("token")
        if not token.isascii() or not token.isprintable() or " " in token:
            raise ChannelBrokenError("the token holds a space or a character that no token has")
        return token

    def tls(self) -> ssl.SSLContext:
        path = self.get("ca_file")
        try:
            return ssl.create_default_context(cafile=path and self.root / path)
        except OSError as error:
            raise ChannelBrokenError(f"cannot read the certificates in {path}: {error.strerror}") from None


def variable(channel: str, key: str) -> str:
    return f"TIEOUT_{channel}_{key}".upper().replace("-", "_")


def gather(name: str, settings: ChannelSettings, root: Path, timeout: float, lookup: Lookup) -> Setup:
    connection, problem = None, None
    if settings.connection:
        try:
            connection = lookup(settings.connection)
        except Exception as error:
            problem = f"cannot read the connection '{settings.connection}' ({type(error).__name__})"
        if connection is None and not problem and not settings.optional:
            problem = f"there is no Airflow connection '{settings.connection}'"
    keys = KEYS[settings.type]
    written = {key: ",".join(settings.to) if key == "to" else getattr(settings, key) for key in keys}
    environment = {key: os.environ.get(variable(name, key), "").strip() for key in (*keys, *SECRETS)}
    layers = (_from_connection(settings.type, connection or {}), written, environment)
    values = {key: str(value) for layer in layers for key, value in layer.items() if value}
    secrecy.protect([*(values.get(key, "") for key in SECRETS), (connection or {}).get("password") or ""])
    return Setup(name, settings, root, timeout, values, connection, problem)


def _from_connection(kind: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """As Airflow's own Slack, Telegram and SMTP providers lay their connections out."""
    host, password, extra = fields.get("host") or "", fields.get("password") or "", fields.get("extra") or {}
    if kind == "telegram":
        return {"token": password, "to": host}
    if kind == "email":
        login = {"user": fields.get("login"), "password": password}
        return {"host": host, "port": fields.get("port"), "sender": extra.get("from_email"), **login}
    if "://" in password:
        return {"webhook_url": password.strip()}
    if kind == "slack" and fields.get("conn_type") == "slackwebhook":
        place = host or "hooks.slack.com/services"
        base = place if "://" in place else f"{fields.get('schema') or 'https'}://{place}"
        return {"webhook_url": password and f"{base.rstrip('/')}/{password.lstrip('/')}"}
    if kind == "slack":
        return {"token": password, "api_url": extra.get("base_url")}
    return {"webhook_url": host, "token": password}
