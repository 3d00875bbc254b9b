"""Bringing a store up to this version's tables, once, however many processes start together."""

import threading
from pathlib import Path

import sqlalchemy as sa

from tieout.errors import ErrorKind, TieoutError, TransientError
from tieout.history.tables import REVISION, version

MIGRATIONS = Path(__file__).with_name("migrations")
# Each lock ends with the transaction or the connection, so a killed process leaves none behind.
_LOCKS = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('tieout_version'))",
    "mysql": "SELECT GET_LOCK('tieout_version', 60)",
}
PLACE = "The history store"
_ALEMBIC = threading.Lock()  # its context is global to the process


def ensure(engine: sa.Engine, label: str) -> None:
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


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(version.name):
        return None
    found: str | None = connection.scalar(sa.select(version.c.version_num))
    return found


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
