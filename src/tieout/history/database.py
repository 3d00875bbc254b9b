"""Opening the history store, with its tables up to date and its errors in words that hold no password."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tieout.config.address import ENGINES, Address, from_url, is_url, without_secrets
from tieout.error_codes import mysql_kind, postgres_kind, sqlite_kind
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError, disk_error, error_of_kind
from tieout.history.tables import REVISION, version

_TIMEOUTS: dict[str, dict[str, Any]] = {
    "pysqlite": {"timeout": 60},
    "psycopg": {"connect_timeout": 10},
    "psycopg2": {"connect_timeout": 10},
    "pymysql": {"connect_timeout": 10, "read_timeout": 120},
}
_KINDS = {"psycopg": postgres_kind, "psycopg2": postgres_kind, "pymysql": mysql_kind, "pysqlite": sqlite_kind}
MIGRATIONS = Path(__file__).with_name("migrations")
# Each lock ends with the transaction or the connection, so a killed process leaves none behind.
_LOCKS = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('tieout_version'))",
    "mysql": "SELECT GET_LOCK('tieout_version', 60)",
}
PLACE = "The history store"
_ALEMBIC = threading.Lock()  # its context is global to the process


class Database:
    def __init__(self, url: str) -> None:
        self.label = without_secrets(url)
        self._url = _parse(url, self.label)
        self._ready = False

    @property
    def file(self) -> Path | None:
        return Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None

    @contextmanager
    def transaction(self) -> Iterator[sa.engine.Connection]:
        try:
            if not self._ready:
                self._make_file()
                _ensure_tables(self._engine, self.label)
                self._ready = True
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise self._explained(error) from None

    @cached_property
    def _engine(self) -> sa.engine.Engine:
        try:
            timeouts = _TIMEOUTS.get(self._url.get_driver_name(), {})
            arguments = {name: value for name, value in timeouts.items() if name not in self._url.query}
            if self._url.get_driver_name() == "psycopg":
                arguments["prepare_threshold"] = None  # behind a pooler, a prepared statement is on another connection
            # No pool: Airflow forks, and a connection must not be shared with the child.
            return sa.create_engine(
                self._url, poolclass=sa.pool.NullPool, connect_args=arguments, hide_parameters=True, future=True
            )
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise ConfigError(f"The history store {self.label} needs a driver that is not installed: {error}") from None

    def _make_file(self) -> None:
        """Records hold sample rows, so only their owner may read them."""
        if not self.file or self.file.exists():
            return
        try:
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.touch(mode=0o600)
        except OSError as error:
            raise disk_error(
                error,
                f"Cannot create the history store {self.file}: {error.strerror}. "
                "Set TIEOUT_STATE_DIR to a folder that can be written, or TIEOUT_HISTORY_URL to a database.",
                PLACE,
            ) from None

    def _explained(self, error: sa.exc.SQLAlchemyError) -> TieoutError:
        secrets = Address("", self.label, password=self._url.password or "", options=self._url.query)
        words = secrets.scrub(str(getattr(error, "orig", None) or error))
        message, classify = f"{PLACE} {self.label}: {words}", _KINDS.get(self._url.get_driver_name())
        is_operational = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
        kind = classify(error.orig) if classify and isinstance(error, sa.exc.DBAPIError) else ErrorKind.OTHER
        is_transient = is_operational and kind is ErrorKind.OTHER  # the class is all that there is to go by
        return error_of_kind(kind, message, PLACE, TransientError if is_transient else TieoutError)


def _parse(text: str, label: str) -> sa.engine.URL:
    scheme = text.partition("://")[0].lower()
    if is_url(text) and ENGINES.get(scheme) in ("postgres", "mysql"):
        at = from_url(text, Path())
        login = (at.user or None, at.sqlalchemy_password)
        return sa.engine.URL.create(at.sqlalchemy_driver, *login, at.host or None, at.port, at.database, at.options)
    if scheme == "sqlite":
        return sa.engine.URL.create("sqlite", database=from_url(text, Path.cwd()).database)
    try:
        url = sa.engine.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(
            f"TIEOUT_HISTORY_URL: {label} is not a URL such as postgresql://user@host/database or sqlite:///file.db."
        ) from None
    # One dialect serves both servers, and the tables' options are written for it.
    return url.set(drivername=url.drivername.replace("mariadb+", "mysql+"))


def _ensure_tables(engine: sa.engine.Engine, label: str) -> None:
    """Bring the store up to this version's tables, once, however many processes start together."""
    with engine.connect() as connection:
        # MySQL shows the version table before the migration that fills it has ended; it is then empty.
        found = _revision(connection)
    if found == REVISION:
        return
    if found and found > REVISION:
        raise TieoutError(
            f"The history store {label} was written by a newer Tieout (its tables are at revision {found}, "
            f"this version knows {REVISION}). Upgrade Tieout here.",
            ErrorKind.SETUP,
            place=PLACE,
        )
    with _ALEMBIC, engine.begin() as connection:
        if lock := _LOCKS.get(engine.name):
            answer = connection.exec_driver_sql(lock)
            if engine.name == "mysql" and not answer.scalar():
                message = f"{PLACE} {label} is still being upgraded by another process."
                raise TransientError(message, ErrorKind.LOCKED, place=PLACE)
        if _revision(connection) != REVISION:
            _upgrade(connection)


def _revision(connection: sa.engine.Connection) -> str | None:
    if not sa.inspect(connection).has_table(version.name):
        return None
    found: str | None = connection.scalar(sa.select(version.c.version_num))
    return found


def _upgrade(connection: sa.engine.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
