"""Buttons on a task, which lead to its run's pages."""

import os
from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink
from airflow.sdk.configuration import conf

PREFIX = "/tieout"  # where the plugin serves the report store
RUN_KEY = "run"  # pushed before the work starts, as a task that fails returns nothing


def in_airflow(path: str) -> str:
    """A page's URL in the Airflow UI, behind its login."""
    return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}{PREFIX}/{quote(path)}"


class _RunLink(BaseOperatorLink):
    """`stage_task_id` is the task that returns the run's id."""

    def __init__(self, stage_task_id: str) -> None:
        self.stage_task_id = stage_task_id

    def path(self, project: Any, run_id: str) -> str | None:
        raise NotImplementedError

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        # Airflow calls this in the worker once the task has ended, with the task instance itself.
        from tieout.config.project import Project

        project = Project.of_dag(operator.dag.fileloc)
        stage = {"task_ids": self.stage_task_id, "map_indexes": ti_key.map_index}
        run_id = ti_key.xcom_pull(**stage) or ti_key.xcom_pull(**stage, key=RUN_KEY)
        path = self.path(project, run_id) if isinstance(run_id, str) else None
        return _url(project, path) if path else ""


class RunPageLink(_RunLink):
    name = "Run page"

    def path(self, project: Any, run_id: str) -> str:
        from tieout.report.links import run_path

        return run_path(run_id)


class DataDocsLink(_RunLink):
    name = "Data Docs"

    def __init__(self, stage_task_id: str, suite: str) -> None:
        super().__init__(stage_task_id)
        self.suite = suite

    def path(self, project: Any, run_id: str) -> str | None:
        from tieout.history import History
        from tieout.report.gx_file import read_gx_file
        from tieout.report.links import docs_pages

        page = docs_pages(History(project.history_url).get(run_id)).get(self.suite)
        return page and f"{read_gx_file(project).sites[0].folder}/{page}"


class ReportLink(BaseOperatorLink):
    name = "Nightly report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        from tieout.config.project import Project

        path = ti_key.xcom_pull(task_ids=operator.task_id, key="page")
        return _url(Project.of_dag(operator.dag.fileloc), path) if path else ""


def _url(project: Any, path: str) -> str:
    """A browser will not follow a link from a web page to a file, so with no base URL the plugin serves it."""
    from tieout.report import links, store

    return links.url(project, path) if os.environ.get(store.URL_VARIABLE) else in_airflow(path)
