"""Buttons on a task, which lead to its run's pages."""

from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink

from tieout.airflow.base import runtime
from tieout.airflow.compat import conf
from tieout.airflow.definition import RUN_KEY
from tieout.config.project import PLUGIN_PREFIX, Project


def in_airflow(path: str) -> str:
    """A page's URL in the Airflow UI, behind its login."""
    return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}{PLUGIN_PREFIX}/{quote(path)}"


class RunPageLink(BaseOperatorLink):
    """To the run that the task worked on, or whose id `stage_task_id` returned. With no run, to the newest report."""

    name = "Run page"

    def __init__(self, stage_task_id: str | None = None, suite: str | None = None) -> None:
        self.stage_task_id, self.suite = stage_task_id, suite

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        # Airflow calls this in the worker once the task has ended, with the task instance itself.
        project = Project.of_dag(operator.dag.fileloc)
        task = {"task_ids": self.stage_task_id or operator.task_id, "map_indexes": ti_key.map_index}
        run_id = ti_key.xcom_pull(**task, key=RUN_KEY) or ti_key.xcom_pull(**task)
        return _url(project, runtime.page_of(project, run_id if isinstance(run_id, str) else None, self.suite))


class DataDocsLink(RunPageLink):
    name = "Data Docs"


class ReportLink(BaseOperatorLink):
    name = "Nightly report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return _url(Project.of_dag(operator.dag.fileloc), ti_key.xcom_pull(task_ids=operator.task_id, key="page"))


def _url(project: Project, path: str | None) -> str:
    """With no base URL it is relative, and so right under whatever name the browser knows Airflow."""
    return (runtime.public_url(project, path) or in_airflow(path)) if path else ""
