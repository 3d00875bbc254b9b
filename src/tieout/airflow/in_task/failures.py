"""How a task fails: with the cause and the next step in its log, and no traceback."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog

from tieout.airflow.compat import AirflowFailException
from tieout.errors import TieoutError, TransientError

log = logging.getLogger("airflow.task")


class TaskFailedError(AirflowFailException):
    """Airflow retries any exception but its own AirflowFailException."""


@contextmanager
def fail_unless_transient() -> Iterator[None]:
    processors = structlog.get_config()["processors"]
    if _without_traceback not in processors:
        processors.insert(0, _without_traceback)
    try:
        yield
    except TieoutError as error:
        log.error("%s", error)
        if isinstance(error, TransientError):
            raise
        raise TaskFailedError(str(error)) from None


def _without_traceback(logger: Any, method: str, entry: Any) -> Any:
    """Airflow logs every failure's traceback, which for an error that explains itself only buries the explanation."""
    if entry.get("exc_info") and isinstance(sys.exception(), TaskFailedError | TransientError):
        del entry["exc_info"]
    return entry
