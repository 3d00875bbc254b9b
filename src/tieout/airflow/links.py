"""Buttons on a task, which lead to its run's pages."""

from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink

from tieout.airflow.base import runtime
from tieout.airflow.compat import conf
from tieout.config.project import Project

PREFIX = "/tieout"  # where the plugin serves the report store


def in_airflow(path: str) -> str:
    """A page's URL in the Airflow UI, behind its login."""
    return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}{PREFIX}/{quote(path)}"


class RunPageLink(BaseOperatorLink):
    """`stage_task_id` is the task that returns the run's id."""

    name = "Run page"

    def __init__(self, stage_task_id: str, suite: str | None = None) -> None:
        self.stage_task_id, self.suite = stage_task_id, suite

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        # Airflow calls this in the worker once the task has ended, with the task instance itself.
        project = Project.of_dag(operator.dag.fileloc)
        stage = {"task_ids": self.stage_task_id, "map_indexes": ti_key.map_index}
        run_id = ti_key.xcom_pull(**stage) or ti_key.xcom_pull(**stage, key=runtime.RUN_KEY)
        return _url(project, runtime.page_of(project, run_id, self.suite) if isinstance(run_id, str) else None)


class DataDocsLink(RunPageLink):
    name = "Data Docs"


class ReportLink(BaseOperatorLink):
    name = "Nightly report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return _url(Project.of_dag(operator.dag.fileloc), ti_key.xcom_pull(task_ids=operator.task_id, key="page"))


def _url(project: Project, path: str | None) -> str:
    """A browser will not follow a link from a web page to a file, so with no base URL the plugin serves it."""
    return (runtime.public_url(project, path) or in_airflow(path)) if path else ""
