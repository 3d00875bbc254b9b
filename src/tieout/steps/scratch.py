"""A private, temporary database, for rows that SQL cannot reach where they are."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from tieout.config.address import Address
from tieout.config.machine import spill_folder
from tieout.engines import connect
from tieout.engines.protocols import Source
from tieout.engines.sql.source import SqlSource
from tieout.errors import TieoutError, UnstorableError
from tieout.model.staging import Destination, Staging, TargetState
from tieout.steps.layout import new_columns
from tieout.steps.transfer import converted
from tieout.types.column import Pair


@contextmanager
def scratch_copy(rows: Source, engine: str) -> Iterator[SqlSource]:
    with tempfile.TemporaryDirectory(dir=spill_folder()) as folder:
        address = Address(engine, "scratch database", str(Path(folder) / "scratch.db"))
        with closing(connect(address, write=True)) as database:
            target = database.target(destination := Destination(address.label, "rows"))
            columns = new_columns(rows, rows.columns, target, (), {})
            staging = Staging(destination, "replace", TargetState(), creates=True, columns=columns)
            pairs = list(map(Pair, rows.columns, columns))
            try:
                part = target.load(staging, converted(pairs, rows.read([pair.name for pair in pairs])))
            except UnstorableError as error:
                raise TieoutError(f"{engine} cannot hold a value of {error.column}, so SQL cannot run on it.") from None
            copy = target.staged(replace(staging, parts=(part,)))
            assert isinstance(copy, SqlSource)
            yield copy
