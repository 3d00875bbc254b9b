"""A user's SQL or Python between the source and staging. Its output is what staging must equal."""

import logging
import runpy
import signal
import traceback
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from tieout.config.rows import Transform
from tieout.engines.protocols import Source
from tieout.engines.scratch import scratch
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError, kind_of
from tieout.model.job import TableJob
from tieout.model.selection import ROW_COUNT

MAX_FRAME_CELLS = 50_000_000


def transformed(job: TableJob, transform: Transform, rows: Source, stack: ExitStack) -> tuple[Source, int]:
    """Gives the output, and how many rows went in."""
    copy = stack.enter_context(scratch(rows, view="source", label="transform"))
    count = int(copy.rows.profile([ROW_COUNT])[ROW_COUNT] or 0)
    if not transform.python:
        return copy.result_of(job.dated(transform.sql or "").strip().rstrip(";")), count
    if count * len(rows.columns) > MAX_FRAME_CELLS:
        raise ConfigError(f"transform: a pandas frame is limited to {MAX_FRAME_CELLS:,} cells. Use SQL, or a window.")
    try:
        output = _applied(job, transform.python, copy.as_arrow())
    except TieoutError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and (type(error) is not SystemExit or error.code == 128 + signal.SIGTERM):
            raise  # a signal, and not the transform's own sys.exit
        raise _failure(job, transform.python, error) from None
    return copy.result_of(output), count


def _applied(job: TableJob, name: str, rows: pa.Table) -> pa.Table:
    import pandas as pd  # slow to import

    file, _, function = name.rpartition(":")
    path = job.connections.folder / file
    if not path.is_file() or not callable(work := runpy.run_path(str(path)).get(function)):
        raise ConfigError(f"transform: there is no function '{function}' in {path}.")
    # Arrow's types keep decimals exact, and integers whole beside NULLs.
    result: Any = work(rows.to_pandas(types_mapper=pd.ArrowDtype))
    if not isinstance(result, pd.DataFrame):
        raise ConfigError(f"transform: {name} gave {type(result).__name__}, not a pandas DataFrame.")
    named = [name for name in result.index.names if name]  # what groupby leaves in the index is data
    return pa.Table.from_pandas(result.reset_index(named) if named else result, preserve_index=False)


def _failure(job: TableJob, name: str, error: BaseException) -> TieoutError:
    """The exception's own text may hold a row or a secret, so it goes to the log alone, and with masks nowhere."""
    file = str(job.connections.folder / name.rpartition(":")[0])
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    message = f"transform: {name} raised {type(error).__name__}{f' at line {lines[-1]}' if lines else ''}."
    if not job.pipeline.masks:
        logging.getLogger("tieout").error("%s %s", message, error)
    kind = kind_of(error) if isinstance(error, Exception) else ErrorKind.OTHER
    is_transient = kind in (ErrorKind.NETWORK, ErrorKind.TIMEOUT)
    return (TransientError if is_transient else TieoutError)(message, kind, summary=message)
