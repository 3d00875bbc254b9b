"""Where a connection leads, from a URL or from an Airflow connection."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from tieout.errors import ConfigError, suggestion

ENGINES = {
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "mssql": "mssql",
    "maxcompute": "maxcompute",
    "odps": "maxcompute",
    **dict.fromkeys(["s3", "aws"], "s3"),
    **dict.fromkeys(["file", "fs"], "folder"),
    **dict.fromkeys(["http", "https"], "http"),
}
HOOK = "hook"  # any other Airflow connection, or any other URL that SQLAlchemy has a dialect for
EMBEDDED = ("sqlite", "duckdb")
_URL = re.compile(r"([A-Za-z][\w-]*)(?:\+\w+)?://(.*)", re.DOTALL)
_SERVER = re.compile(r"(\[[^\]]*\]|[^:/?]*)(?::(\d{1,5}))?(?:/([^?]*))?(?:\?(.*))?")
_PROTOCOL = re.compile(r"(https?://)?(.*)", re.DOTALL | re.IGNORECASE)  # Airflow writes http://https://host
_SECRET = r"\w*(?:pass|pwd|secret|token|key)\w*\s*="
# As JDBC and ODBC write it, or before the '?', or with an '@' that would be taken for the end of the login.
_MISPLACED_SECRET = re.compile(rf"[;,#\s]{_SECRET}|^[^?]*&{_SECRET}|[?&]{_SECRET}.*@", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    engine: str
    label: str  # the connection's name, or its URL without secrets
    database: str = ""  # a path, for an embedded engine
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    scheme: str = ""  # the URL's, or the connection's type
    named: bool = False  # an Airflow connection, whose extras may be meant for other hooks
    dialect: str = ""  # SQLAlchemy's, with its driver, for a URL that Tieout has no engine for
    iam: "Address | None" = None  # the AWS connection whose keys sign a token, which is then the password

    @property
    def sqlalchemy_driver(self) -> str:
        """SQLAlchemy 1.4, which Airflow 3.1's constraints hold, has no dialect for psycopg 3."""
        if self.engine == "mysql":
            return "mysql+pymysql"
        return "postgresql+psycopg2" if version("sqlalchemy").startswith("1.") else "postgresql+psycopg"

    @property
    def sqlalchemy_password(self) -> str | None:
        """PyMySQL sends a password as Latin-1, where the server has it as UTF-8."""
        return (self.password.encode().decode("latin-1") if self.engine == "mysql" else self.password) or None

    def section(self, name: str) -> dict[str, Any]:
        """An option that holds others. In a URL it is written as JSON."""
        value = self.options.get(name) or {}
        with suppress(ValueError):
            value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, Mapping):
            raise ConfigError(f"{self.label}: '{name}' must be a JSON object.")
        return dict(value)

    @property
    def identity(self) -> tuple[object, ...]:
        """Where it leads, and as whom."""
        return self.engine, self.host, self.port, self.database, self.user

    def scrub(self, text: str) -> str:
        """A driver's message on one line, without the password."""
        for secret in filter(None, (self.password, self.options.get("password"))):
            text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
        return " ".join(text.split())

    def known_options(self, known: set[str], of_the_hook: str = "") -> dict[str, Any]:
        """A URL's other options are refused. So are a connection's other extras whose names match `of_the_hook`.

        Airflow's hook would apply those. It ignores the rest, which may be there for other tools.
        """
        for name in (name for name in self.options if name not in known):
            if not self.named:
                raise ConfigError(f"{self.label}: unknown option '{name}'.{suggestion(name, sorted(known))}")
            if re.fullmatch(of_the_hook, name) and self.options[name] not in (None, ""):
                hint = suggestion(name, sorted(known))
                raise ConfigError(f"{self.label}: Tieout cannot apply the extra '{name}'.{hint}")
        return {name: value for name, value in self.options.items() if name in known}


def is_true(extra: object) -> bool:
    """An extra is a boolean in JSON, and text in a URL."""
    return str(extra).lower() in ("true", "1", "yes")


def is_url(text: str) -> bool:
    return _URL.fullmatch(text) is not None


def looks_like_a_login(text: str) -> bool:
    return re.search(r":.*@|password|pwd=|^\w\w+:", text, re.IGNORECASE) is not None


def without_secrets(connection: str) -> str:
    """A name or a URL, fit to show and to store."""
    if not (url := _URL.fullmatch(connection)):
        # A mistyped URL can still hold a password.
        return "the connection" if looks_like_a_login(connection) else connection
    if _MISPLACED_SECRET.search(url[2]):
        return f"{url[1]}://"
    if url[1].lower() in (*EMBEDDED, "file"):
        return connection
    protocol, rest = _without_protocol(url[2])
    login, at, place = rest.rpartition("@")
    return f"{url[1]}://{protocol}{login.partition(':')[0]}{at}{place.partition('?')[0]}"


def from_url(text: str, folder: Path) -> Address:
    """Read a URL as people type it: the password need not be percent-encoded."""
    url = _URL.fullmatch(text)
    assert url
    label = without_secrets(text)
    engine = _engine(url[1], label)
    _refuse_misplaced_secret(url[2], label)
    if engine in EMBEDDED:
        if not url[2].startswith("/") or url[2] in ("/", "/:memory:"):
            raise ConfigError(f"{label}: name a file, as {engine}:///relative.db or {engine}:////absolute.db.")
        return Address(engine, label, str(folder / Path(url[2][1:]).expanduser()))
    if engine == "folder":
        return from_folder(url[2], folder)
    fields = url_fields(url[2], url[1])
    return Address(
        engine, label, fields["schema"], fields["host"], fields["port"], fields["login"], fields["password"],
        fields["extra"], url[1].lower(), dialect=text.partition("://")[0].lower() * (engine == HOOK),
    )  # fmt: skip


def from_folder(path: str, folder: Path, label: str | None = None) -> Address:
    return Address("folder", label or path, str(folder / Path(path).expanduser()))


def url_fields(rest: str, where: str) -> dict[str, Any]:
    """What follows `://`, under the names of an Airflow connection's fields."""
    _refuse_misplaced_secret(rest, where)
    protocol, rest = _without_protocol(rest)
    login, _, place = rest.rpartition("@")
    user, _, password = login.partition(":")
    if not (server := _SERVER.fullmatch(place)):
        raise ConfigError(f"{where}: cannot read the URL. Write it as engine://user:password@host:port/database.")
    return {
        "login": unquote(user),
        "password": unquote(password),
        "host": protocol + server[1] if protocol else unquote(server[1].strip("[]")),
        "port": int(server[2]) if server[2] else None,
        "schema": unquote(server[3] or ""),
        "extra": dict(parse_qsl(server[4] or "")),
    }


def from_connection(name: str, fields: Mapping[str, Any], folder: Path) -> Address:
    scheme = str(fields.get("conn_type")).partition("+")[0].lower()
    engine = ENGINES.get(scheme, HOOK)
    host, database, extra = fields.get("host") or "", fields.get("schema") or "", fields.get("extra") or {}
    if scheme in ("generic", "none"):
        raise ConfigError(f"{name}: its type names no engine. Edit the connection, and choose one such as MySQL.")
    if engine == "postgres" and any(is_true(extra.get(mark)) for mark in ("redshift", "redshift-serverless")):
        engine = HOOK  # Redshift has neither COPY through the client nor PostgreSQL's catalog
    if engine == "folder":
        return from_folder(extra.get("path") or f"{host}/{database}".rstrip("/") or ".", folder, name)
    if engine in EMBEDDED:
        # As Airflow's own hooks read it, so that stock operators open the same file.
        path = extra.get("database") or (f"{host}/{database.lstrip('/')}" if database else host)
        if not path:
            raise ConfigError(f"{name}: put the database file's path in the connection's host.")
        return Address(engine, name, str(folder / path), named=True)
    port = int(fields["port"]) if fields.get("port") else None
    user, password = fields.get("login") or "", fields.get("password") or ""
    return Address(engine, name, database, host, port, user, password, extra, scheme, named=True)


def _without_protocol(rest: str) -> tuple[str, str]:
    found = _PROTOCOL.fullmatch(rest)
    assert found
    return (found[1] or "").lower(), found[2]


def _refuse_misplaced_secret(rest: str, where: str) -> None:
    """It would become part of a host's, database's or option's name, which servers quote in their errors."""
    if _MISPLACED_SECRET.search(rest):
        raise ConfigError(
            f"{where}: the URL holds a password or key in a place where it cannot be read. "
            "Write engine://user:password@host:port/database?option=value&option=value, with %40 for '@' in an option."
        )


def _engine(scheme: str, where: str) -> str:
    if scheme.lower() in ENGINES:
        return ENGINES[scheme.lower()]
    from sqlalchemy import dialects, exc

    try:
        dialects.registry.load(scheme.lower())
    except (exc.NoSuchModuleError, ImportError):
        advice = f"{suggestion(scheme, ENGINES)} For another database, install its SQLAlchemy dialect."
        raise ConfigError(f"{where}: Tieout has no engine for '{scheme}'.{advice}") from None
    return HOOK
