"""A channel's settings, taken from the environment, alerts.yaml and its Airflow connection, in that order."""

import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from tieout.config.address import is_true
from tieout.config.connections import Lookup
from tieout.config.fields import Names, Settings, Text
from tieout.errors import TieoutError
from tieout.notify.channels import ChannelBrokenError
from tieout.notify.channels.redaction import register_secrets

SECRETS = ("webhook_url", "token", "password", "client_secret")

ChannelType: TypeAlias = Literal["slack", "telegram", "email", "teams", "webhook", "console", "python"]
KEYS: dict[ChannelType, tuple[str, ...]] = {
    "slack": ("to", "api_url"),
    "telegram": ("to", "topic", "api_url"),
    "email": ("to", "sender", "host", "port", "user", "security", "ca_file", "client_id", "tenant_id", "token_url"),
    "teams": (),
    "webhook": ("ca_file",),
    "console": (),
    "python": ("class_name", "options"),
}
_SHARED_KEYS = ("type", "connection", "optional", "row_values")


class ChannelSettings(Settings):
    type: ChannelType
    connection: Text | None = None
    optional: bool = False  # left out, without complaint, until it is set up
    row_values: bool = False
    to: Names = ()
    api_url: Text | None = None
    topic: int | None = None
    sender: Text | None = None
    host: Text | None = None
    port: int | None = Field(default=None, gt=0, lt=65536)
    user: Text | None = None
    security: Literal["starttls", "tls", "none"] | None = None
    ca_file: Text | None = None
    client_id: Text | None = None
    tenant_id: Text | None = None
    token_url: Text | None = None
    class_name: Text | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: Any) -> Any:
        if isinstance(given, dict) and (secret := next((key for key in SECRETS if key in given), None)):
            raise ValueError(
                f"'{secret}' is a secret and must not be in a file. "
                f"Set TIEOUT_<CHANNEL>_{secret.upper()}, or name an Airflow 'connection'"
            )
        return given

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        if strays := sorted(self.model_fields_set - {*_SHARED_KEYS, *KEYS[self.type]}):
            raise ValueError(f"a {self.type} channel has no '{strays[0]}'")
        if self.type == "python" and "." not in (self.class_name or ""):
            raise ValueError("give 'class_name', such as pager.Pager for the class Pager in notifiers/pager.py")
        if self.type in ("slack", "telegram") and len(self.to) > 1:
            raise ValueError("'to' takes one place here. Add a channel for each")
        return self


@dataclass(frozen=True)
class ChannelConfig:
    """A channel's settings with its secrets resolved."""

    name: str
    settings: ChannelSettings
    root: Path
    timeout: float
    values: Mapping[str, str] = field(repr=False)
    connection: Mapping[str, Any] | None = field(repr=False)
    problem: str | None = None

    @property
    def is_on(self) -> bool:
        """An optional channel is switched on by a connection, a secret or a host."""
        given = self.connection or self.problem or any(key in self.values for key in (*SECRETS, "host"))
        return not self.settings.optional or self.settings.type == "console" or bool(given)

    def get(self, key: str) -> str | None:
        return self.values.get(key)

    def need(self, key: str) -> str:
        if key not in self.values:
            other = "name an Airflow 'connection' that holds it" if key in SECRETS else f"give '{key}' in alerts.yaml"
            raise ChannelBrokenError(f"set {variable_name(self.name, key)}, or {other}")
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


def variable_name(channel: str, key: str) -> str:
    return f"TIEOUT_{channel}_{key}".upper().replace("-", "_")


def resolve_channel(name: str, settings: ChannelSettings, root: Path, timeout: float, lookup: Lookup) -> ChannelConfig:
    connection, problem, stored = None, None, {}
    if settings.connection:
        try:
            connection = lookup(settings.connection)
            stored = _from_connection(settings.type, connection or {})
        except TieoutError as error:
            problem = str(error)
        except Exception as error:
            problem = f"cannot read the connection '{settings.connection}' ({type(error).__name__})"
        if connection is None and not problem and not settings.optional:
            problem = f"there is no Airflow connection '{settings.connection}'"
    keys = KEYS[settings.type]
    written = {key: ",".join(settings.to) if key == "to" else getattr(settings, key) for key in keys}
    environment = {key: os.environ.get(variable_name(name, key), "").strip() for key in (*keys, *SECRETS)}
    layers = (stored, written, environment)
    values = {key: str(value) for layer in layers for key, value in layer.items() if value}
    register_secrets([*(values.get(key, "") for key in (*SECRETS, "proxy")), (connection or {}).get("password") or ""])
    return ChannelConfig(name, settings, root, timeout, values, connection, problem)


def _from_connection(kind: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Read a connection as Airflow's own Slack, Telegram and SMTP providers lay it out."""
    host, password, extra = fields.get("host") or "", fields.get("password") or "", fields.get("extra") or {}
    if kind == "telegram":
        return {"token": password, "to": host}
    if kind == "email":
        return _from_smtp(fields, extra)
    proxy = {"proxy": extra.get("proxy")} if kind == "slack" else {}
    if "://" in password:
        return {"webhook_url": password.strip(), **proxy}
    if kind != "slack":
        return {"webhook_url": host and _url(fields, host), "token": password}
    if fields.get("conn_type") not in ("slackwebhook", "http", "https") or password.startswith("xox"):
        return {"token": password, "api_url": extra.get("base_url"), **proxy}
    base = _url(fields, host or "hooks.slack.com/services")
    return {"webhook_url": f"{base.rstrip('/')}/{password.lstrip('/')}" if password else host and base, **proxy}


def _url(fields: Mapping[str, Any], host: str) -> str:
    """The schema field holds the scheme or, from a connection's URL, the path."""
    schema = fields.get("schema") or ""
    scheme, path = (schema, "") if schema in ("http", "https") else ("https", schema)
    url = urlsplit(host if "://" in host else f"{scheme}://{host}")
    port = f":{fields['port']}" if fields.get("port") and not re.search(r":\d+$", url.netloc) else ""
    return url._replace(netloc=url.netloc + port, path=f"{url.path.rstrip('/')}/{path}" if path else url.path).geturl()


def _from_smtp(fields: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """In Airflow's words, SSL is TLS from the start, and TLS is STARTTLS."""
    disabled = is_true(extra.get("disable_ssl")), is_true(extra.get("disable_tls"))
    security = {(True, True): "none", (True, False): "starttls", (False, True): "tls"}.get(disabled)
    values = {"host": fields.get("host"), "port": fields.get("port"), "user": fields.get("login")}
    values |= {"sender": extra.get("from_email"), "security": security}
    if extra.get("ssl_context") == "none":
        raise ChannelBrokenError("the extra 'ssl_context' cannot be 'none': certificates are checked. See 'ca_file'")
    if (method := extra.get("auth_type") or "basic") == "basic":
        return values | {"password": fields.get("password")}
    if method != "oauth2":
        raise ChannelBrokenError("the extra 'auth_type' is basic or oauth2")
    if not extra.get("access_token") and not extra.get("client_id"):
        raise ChannelBrokenError("'auth_type: oauth2' needs the extra 'access_token', or 'client_id'")
    client = {key: extra.get(key) for key in ("client_id", "client_secret", "tenant_id", "scope")}
    return values | client | {"token": extra.get("access_token")}
