"""A user's SQL or Python between the source and staging. Its output is what staging must equal."""

import runpy
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from tieout.config.rows import Transform
from tieout.engines.duckdb.session import DuckDbSession
from tieout.engines.protocols import Source
from tieout.engines.sql.engine import SqlEngine
from tieout.errors import ConfigError
from tieout.model.selection import ROW_COUNT, Selection
from tieout.steps.job import Job
from tieout.steps.scratch import scratch_copy

MAX_FRAME_CELLS = 50_000_000


def transformed(job: Job, transform: Transform, rows: Source, stack: ExitStack) -> tuple[Source, int]:
    """Gives the output, and how many rows went in."""
    copy = stack.enter_context(scratch_copy(rows, "duckdb"))
    session, count = copy.session, int(copy.profile([ROW_COUNT])[ROW_COUNT] or 0)
    assert isinstance(session, DuckDbSession)
    session.address = replace(session.address, label="transform")
    session.execute(f"CREATE VIEW source AS {copy.sql}")
    if transform.python:
        if count * len(copy.columns) > MAX_FRAME_CELLS:
            raise ConfigError(
                f"transform: a pandas frame is limited to {MAX_FRAME_CELLS:,} cells. Use SQL, or a window."
            )
        # Arrow's types keep decimals exact, and integers whole beside NULLs.
        frame = session.as_arrow("FROM source").to_pandas(types_mapper=pd.ArrowDtype)
        session.register("frame", _applied(job, transform.python, frame))
    query = job.dated(transform.sql).strip().rstrip(";") if transform.sql else "FROM frame"
    session.execute(f"CREATE TABLE output AS\n{query}")
    return SqlEngine(session, write=True).source(Selection("output")), count


def _applied(job: Job, name: str, frame: Any) -> pa.Table:
    file, _, function = name.rpartition(":")
    path = job.connections.folder / file
    if not path.is_file() or not callable(work := runpy.run_path(str(path)).get(function)):
        raise ConfigError(f"transform: there is no function '{function}' in {path}.")
    result = work(frame)
    if not isinstance(result, pd.DataFrame):
        raise ConfigError(f"transform: {name} gave {type(result).__name__}, not a pandas DataFrame.")
    named = [name for name in result.index.names if name]  # what groupby leaves in the index is data
    return pa.Table.from_pandas(result.reset_index(named) if named else result, preserve_index=False)
