"""Tieout's alerts as Airflow callbacks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier

from tieout.airflow.base import runtime
from tieout.airflow.connections import airflow_lookup as airflow_lookup
from tieout.config.project import Project

if TYPE_CHECKING:
    from airflow.sdk import Context


class TieoutNotifier(BaseNotifier):
    """For `on_failure_callback` and `on_success_callback`, of a DAG or of a task.

    `project` is any path inside the project. By default it is `TIEOUT_PROJECT`, or else the DAG's own file.
    """

    def __init__(self, project: str | Path | None = None) -> None:
        super().__init__()
        self.project = project

    def __call__(self, *args: Any) -> None:
        # There is nothing to render, and on Airflow 3.3 rendering fails for a DAG's callback under `dag.test()`.
        self.notify(args[0])

    def notify(self, context: "Context") -> None:
        given: dict[str, Any] = dict(context)
        dag, task = given["dag"], given.get("ti")
        # Only a DAG's callback is given a reason.
        of_dag = "reason" in given
        state = given["reason"] if of_dag else getattr(task, "state", None)
        if state in ("up_for_retry", "skipped"):
            return
        failed = state != "success"
        callback = runtime.Callback(
            dag_id=dag.dag_id,
            dag_run_id=given["run_id"],
            failed=failed,
            of_dag=of_dag,
            timed_out=state == "timed_out",
            task_id=_name(task) if task else None,
            log_url=task.log_url if task else None,
            exception=given.get("exception"),
            owner=getattr(dag if of_dag else given.get("task"), "owner", None),
            tags=tuple(sorted(getattr(dag, "tags", None) or ())),
            is_tieouts=type(given.get("task")).__module__.startswith("tieout."),
            dag_reports_too=not of_dag and _has_notifier(dag, "failure" if failed else "success"),
        )
        project = Project.of_dag(dag.fileloc, self.project)
        runtime.on_callback(project, callback, airflow_lookup)


def _name(task: Any) -> str:
    """The task's id with its map index, so that one mapped task's success does not end another's incident."""
    return f"{task.task_id}[{task.map_index}]" if task.map_index not in (None, -1) else str(task.task_id)


def _has_notifier(dag: Any, outcome: str) -> bool:
    callbacks = getattr(dag, f"on_{outcome}_callback", None)
    return any(isinstance(one, TieoutNotifier) for one in (callbacks if isinstance(callbacks, list) else [callbacks]))
