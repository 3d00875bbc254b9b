"""The DAG that makes the nightly report."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Param

from tieout.airflow.base import StoppableOperator, runtime
from tieout.airflow.compat import CronTriggerTimetable
from tieout.airflow.links import ReportLink
from tieout.airflow.notifiers import TieoutNotifier
from tieout.config.machine import report_zone
from tieout.config.project import Project

if TYPE_CHECKING:
    from airflow.sdk import Context

DAG_ID = "nightly_reconciliation"


class NightlyReportOperator(StoppableOperator):
    """Succeeds once the report is stored, whatever the report says, and returns its URL."""

    operator_extra_links = (ReportLink(),)

    def __init__(self, *, project: str | Path, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project = str(project)

    def execute(self, context: "Context") -> str:
        return runtime.report(Project.of_dag(context["dag"].fileloc, self.project), context)


def nightly_dag(file: str | Path, schedule: str = "0 6 * * *") -> DAG:
    """`file` is the DAG's own. `schedule` is read in the report's time zone."""
    project = Project.of_dag(file).root
    notifier = TieoutNotifier(project)
    day = Param(None, type=["null", "string"], format="date", description="The business day. Default: the day before.")
    with DAG(
        DAG_ID,
        description="Reports on yesterday's runs, and sends the digest.",
        schedule=CronTriggerTimetable(schedule, timezone=report_zone()),
        catchup=False,
        max_active_runs=1,
        params={"date": day},
        tags={"tieout"},
        on_failure_callback=notifier,
        on_success_callback=notifier,
    ) as dag:
        NightlyReportOperator(
            task_id="report",
            project=project,
            retries=2,
            retry_delay=timedelta(minutes=5),
            on_failure_callback=notifier,
        )
    return dag
