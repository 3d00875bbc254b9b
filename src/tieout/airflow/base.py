"""What Tieout's operators share, and the one door from DAG parsing to the code that runs in a task."""

import signal
from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

if TYPE_CHECKING:
    from tieout.airflow import runtime as runtime
else:

    class _Runtime:
        """`airflow.runtime` loads Arrow, drivers and the history store, so it is imported when a task first uses it."""

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):  # as asked by tools that inspect a module's names
                raise AttributeError(name)
            return getattr(import_module("tieout.airflow.runtime"), name)

    runtime = _Runtime()


class StoppableOperator(BaseOperator):
    def on_kill(self) -> None:
        """On SIGTERM Airflow only calls this. Left alone, the step would go on, and might still commit."""
        raise SystemExit(128 + signal.SIGTERM)
