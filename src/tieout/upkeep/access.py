"""Whether a pipeline can reach its two ends, and do there what a run does."""

import re
import tempfile
from contextlib import closing
from pathlib import Path

from tieout.config.address import EMBEDDED, Address
from tieout.engines import connect
from tieout.engines.protocols import Engine
from tieout.engines.sql import control, staging_names
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sql.session import TableName
from tieout.engines.sql.target import SqlTarget
from tieout.errors import ConfigError, TieoutError
from tieout.model.selection import Selection
from tieout.steps.job import Job
from tieout.steps.tables import list_tables
from tieout.types.column import Column, Kind

_FIXES = {
    "(permission|command) denied|permission was denied": "Grant that right to the connection's user.",
    "authentication failed|access denied|login failed|no password": "Correct the connection's user and password.",
    "refused|can't connect|timeout expired|in time|resolve": "Check the host and port, and that the server is up.",
}


def fix_for(message: str) -> str:
    return next((fix for signs, fix in _FIXES.items() if re.search(signs, message, re.IGNORECASE)), "")


def try_source(job: Job) -> str | None:
    if job.pipeline.source.tables:
        job = job.for_part(list_tables(job)[0])
    return _try_reading(job.connections.address(job.pipeline.source.connection), job.source)


def try_target(job: Job) -> str | None:
    address = job.target_address
    if job.pipeline.source.tables:
        try:
            job = job.for_part(list_tables(job)[0])
        except TieoutError:  # the source's own finding says why
            job = job.for_part("table")
    if job.pipeline.mode == "verify":
        return _try_reading(address, job.target)
    if address.engine == "folder":
        try_folder(Path(address.database))
    elif address.engine in EMBEDDED and not Path(address.database).exists():
        if not (folder := Path(address.database).parent).is_dir():
            raise ConfigError(f"{folder} does not exist. Create it.")
        try_folder(folder)
    else:
        with closing(_connect(address, write=True)) as engine:
            target = engine.target(job.destination)
            target.position()
            if not isinstance(target, SqlTarget):
                return "reached, but the right to write is not tried"
            _try_writing(target, job.pipeline.mode)
    return None


def try_folder(folder: Path) -> None:
    """One that is not there yet will be made, in the nearest that is."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ConfigError(f"Cannot write in {nearest}: {error.strerror}. Allow it, or choose another folder.") from None


def _connect(address: Address, write: bool = False) -> Engine:
    try:
        return connect(address, write)
    except ImportError as error:
        raise ConfigError(f"{address.label}: its driver is missing ({error}). Install requirements.txt.") from None


def _try_reading(address: Address, selection: Selection) -> str | None:
    """Opening a file or an API as a source would fetch all of it."""
    with closing(_connect(address)) as engine:
        if not isinstance(engine, SqlEngine):
            return "the connection is defined, but nothing is fetched from it"
        engine.session.describe_query(f"SELECT * FROM {engine.relation(selection)}")
    return None


def _try_writing(target: SqlTarget, mode: str) -> None:
    """With an empty staging table, and statements that match no row and are rolled back."""
    session = target.session
    probe = session.qualified(TableName(target.schema, staging_names.new_name(str(target.name))))
    (column,) = session.plan([Column("probe", Kind.INTEGER, size=32)], ())
    session.execute(f"CREATE TABLE {probe} ({session.column_definition(column)}){session.table_options}")
    try:
        with session.transaction(commit=False):
            if control.NAME in session.table_names(target.schema):
                ours = session.qualified(TableName(target.schema, control.NAME))
                session.execute(f"UPDATE {ours} SET generation = generation WHERE 1 = 0")
            if target.table:
                table, columns = session.qualified(target.name), target.table.columns
                writable = sorted((one for one in columns if not one.generated), key=lambda one: one.automatic)
                name = session.quote(writable[0].name)
                session.execute(*session.insert_from(table, table, [name], "1 = 0"))
                changing = f"UPDATE {table} SET {name} = {name} WHERE 1 = 0"
                session.execute(changing if mode == "merge" else session.delete_where(table, "1 = 0"))
    finally:
        session.execute(f"DROP TABLE {probe}")
