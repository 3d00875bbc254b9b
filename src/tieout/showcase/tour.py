"""Runs the demo project's DAGs with Airflow's `dag.test()`, and tells what happened. Started by `demo`."""

import os
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from rich.text import Text

from tieout.config.connections import Connections
from tieout.config.project import Project
from tieout.history import History
from tieout.model import wording
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import RunRecord, now
from tieout.report import links, terminal
from tieout.runner.local import run_pipeline
from tieout.runner.table_run import Workspace

READY = (
    "export_mysql_to_postgres",
    "sync_account_data_to_postgres",
    "sync_account_changes_to_postgres",
    "verify_account_changes",
    "export_orders_to_s3",
    "migrate_database",
    "tomtom_traffic",
)


class Tour:
    def __init__(self, project: Project) -> None:
        self.project, self.history, self.log = project, History(project.history_url), project.state / "airflow.log"
        self.say = partial(terminal.write, file=os.fdopen(os.dup(1), "w"))
        with self.log.open("w") as log:  # Airflow's own output would bury the story
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        self.as_planned = True
        # Later in the day, the pipelines in Asia would cover another yesterday than the report does.
        self.moment = min(now(), now().replace(hour=12))

    def take(self) -> bool:
        self.say(Text(f"Starting Airflow in {self.project.root} …", "dim"))
        self.dags = _dags(self.project)
        self._heading("1. A transfer that ties out")
        self.say(terminal.rendered(self._run("orders")[0]))
        self._heading("2. A transfer that is stopped")
        stopped = self._stopped()
        self._heading("3. The ready pipelines, on stand-ins for their servers")
        self._earlier_traffic()
        for record in (record for name in READY for record in self._run(name)):
            line = f" {wording.subject(record):<46} {wording.headline(record)}. {wording.outcome(record)}"
            self.say(terminal.mark(record.verdict) + Text(line))
        self._run("nightly_reconciliation")
        self._heading("Open these")
        pages = {
            "Data Docs": stopped.data_docs["reconciliation"],
            "Dashboard": links.url(self.project, links.dashboard_path("traffic")),
            "Report": links.nightly(self.project),
        }
        for name, url in pages.items():
            self.say(f"{name:<10} {url}")
        return self.as_planned

    def _heading(self, text: str) -> None:
        self.say(Text(f"\n{text}\n", "bold"))

    def _run(self, name: str, planned: str = "success") -> list[RunRecord]:
        run = self.dags[name].test(logical_date=self.moment)
        if run.state != planned:
            self.say(Text(f"The DAG {name} ended as '{run.state}', not '{planned}'.", "red"))
            self.as_planned = False
        return self.history.of_dag_run(name, run.run_id)[::-1]

    def _stopped(self) -> RunRecord:
        before, logged = self._employees(), self.log.stat().st_size
        record = self._run("employees", planned="failed")[0]
        self.say(terminal.rendered(record))
        self.say("\nThe DAG run failed, and its callback sent this alert:\n")
        for line in self.log.read_bytes()[logged:].decode(errors="replace").splitlines():
            if line.startswith("|"):
                self.say(line)
        after = self._employees()
        self.as_planned &= after == before
        state = "untouched" if after == before else "CHANGED"
        self.say(f"\nThe target is {state}: it held {len(before)} rows before, and holds {len(after)} now.")
        return record

    def _employees(self) -> list[Any]:
        with closing(duckdb.connect(self.project.root / "sample/warehouse.duckdb", read_only=True)) as warehouse:
            return warehouse.execute("FROM employees ORDER BY ALL").fetchall()

    def _earlier_traffic(self) -> None:
        """What catch-up would have loaded, so that the dashboard has a week to show."""
        pipeline = self.project.pipeline("tomtom_traffic")
        for days in range(5, 0, -1):
            period = Period.day_before(self.moment - timedelta(days=days), pipeline.timezone)
            run_pipeline(Job(pipeline, period, Connections(self.project.root)), Workspace(self.project))


def _dags(project: Project) -> dict[str, Any]:
    from airflow.utils.db import initdb

    initdb()
    try:
        from airflow.dag_processing.dagbag import DagBag
    except ImportError:  # Airflow 3.1, whose `dag.test()` also wants the DAG in its database first
        from airflow.models.dagbag import DagBag  # type: ignore[no-redef]

        subprocess.run([sys.executable, "-m", "airflow", "dags", "reserialize"], check=True)
    return dict(DagBag(project.root / "dags").dags)


if __name__ == "__main__":
    sys.exit(0 if Tour(Project(Path.cwd())).take() else 1)
