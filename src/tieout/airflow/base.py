"""What Tieout's operators share, and the one door from DAG parsing to the code that runs in a task."""

import signal
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from tieout.config.pipeline import Pipeline
from tieout.config.project import Project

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


@dataclass(frozen=True)
class Definition:
    """What every task of one pipeline carries."""

    project: Project
    pipeline: Pipeline

    def __deepcopy__(self, memo: Any) -> "Definition":
        return self


class StoppableOperator(BaseOperator):
    def on_kill(self) -> None:
        """On SIGTERM Airflow only calls this. Left alone, the step would go on, and might still commit."""
        raise SystemExit(128 + signal.SIGTERM)


class PipelineOperator(StoppableOperator):
    def __init__(self, *, definition: Definition, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition = definition

    def task(self, context: Any) -> "runtime.Task":
        return runtime.Task(self.definition.project, self.definition.pipeline, context)
