"""Warns of late runs, reminds of open failures, and sends alerts that a channel could not take at the time.

It says nothing about a pipeline until Airflow has run that pipeline once.
"""

from datetime import timedelta

from airflow.sdk import DAG, task

with DAG(
    "alert_watch",
    description="Tieout: late runs, reminders and alerts that wait",
    schedule="*/10 * * * *",
    catchup=False,
    max_active_runs=1,
    dagrun_timeout=timedelta(minutes=9),
    tags=["tieout"],
):

    @task
    def watch() -> None:
        from tieout import notify
        from tieout.airflow.notifiers import airflow_lookup
        from tieout.config.project import Project

        notify.watch(Project.of_dag(__file__), airflow_lookup)

    watch()
