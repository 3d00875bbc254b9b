"""Trying what a run does at each end, without moving a row."""

import tempfile
from contextlib import closing
from pathlib import Path

from tieout.config.address import Address
from tieout.engines import connect, is_absent
from tieout.engines.protocols import Engine
from tieout.engines.sql import staging_names
from tieout.engines.sql.engine import SqlEngine
from tieout.engines.sql.publishing import control
from tieout.engines.sql.session import TableName
from tieout.engines.sql.target import SqlTarget
from tieout.errors import ConfigError
from tieout.model.selection import Selection
from tieout.model.staging import Destination
from tieout.types.column import Column, Kind


def try_reading(address: Address, selection: Selection) -> str | None:
    """Gives what was left untried, or is unusual. Opening a file or an API as a source would fetch all of it."""
    with closing(_connect(address)) as engine:
        remarks = engine.session.remarks() if isinstance(engine, SqlEngine) else []
        if not engine.columns(selection):
            return "the connection is defined, but nothing is fetched from it"
        return "; ".join(remarks) or None


def try_writing(address: Address, destination: Destination, mode: str) -> str | None:
    """Gives what was left untried, or is unusual."""
    if address.engine == "folder":
        try_folder(Path(address.database))
    elif is_absent(address):
        if not (folder := Path(address.database).parent).is_dir():
            raise ConfigError(f"{folder} does not exist. Create it.")
        try_folder(folder)
    else:
        with closing(_connect(address, write=True)) as engine:
            target = engine.target(destination)
            target.state()
            if not isinstance(target, SqlTarget):
                return "reached, but the right to write is not tried"
            remarks = target.session.remarks()
            if target.session.create_lasting(target.schema) != "CREATE TABLE":
                remarks.append("a publication takes in new tables, so Tieout's own are unlogged")
            if not target.table:
                target.session.refuse_new_table(target.name)
            _try_statements(target, mode)
            return "; ".join(remarks) or None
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


def _try_statements(target: SqlTarget, mode: str) -> None:
    """With an empty staging table, and statements that match no row and are rolled back."""
    session = target.session
    probe = TableName(target.schema, staging_names.new_name(str(target.name)))
    (column,) = session.plan([Column("probe", Kind.INTEGER, size=32)], ())
    session.execute(session.create(probe, [column]))
    try:
        with session.transaction(commit=False):
            for name in {control.NAME, control.LOG} & set(session.table_names(target.schema)):
                ours = session.qualified(TableName(target.schema, name))
                session.execute(f"UPDATE {ours} SET generation = generation WHERE 1 = 0")
            if target.table:
                table, columns = session.qualified(target.name), target.table.columns
                writable = sorted((one for one in columns if not one.generated), key=lambda one: one.automatic)
                name = session.quote(writable[0].name)
                session.execute(*session.insert_from(table, [name], f"SELECT {name} FROM {table} WHERE 1 = 0"))
                changing = f"UPDATE {table} SET {name} = {name} WHERE 1 = 0"
                session.execute(changing, *() if mode == "merge" else [session.delete_where(table, "1 = 0")])
    finally:
        session.execute(f"DROP TABLE {session.qualified(probe)}")
