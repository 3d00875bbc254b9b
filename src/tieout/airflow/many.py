"""The tasks around the mapped tables of a whole database."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import BaseSensorOperator
from airflow.sdk.exceptions import AirflowFailException

from tieout.airflow.running import PipelineTask, refuse_unshared_stores, retrying_only_what_may_pass


class ListTablesOperator(PipelineTask):
    """Returns the tables that are left to do, each with the time at which it may start."""

    def execute(self, context: Any) -> list[dict[str, Any]]:
        from tieout.steps.linked import linked_groups
        from tieout.steps.tables import delay
        from tieout.steps.whole import left_to_do

        with retrying_only_what_may_pass():
            refuse_unshared_stores(self.work.project)
            job, started = self.work.job(context), datetime.now(UTC)
            runs = left_to_do(self.work.project, job, bool(context["params"].get("again")))
            linked = {table for group in linked_groups(job, runs.waiting) for table in group}
        self.log.info("%d tables to do, and %d done already.", len(runs.waiting), len(runs.earlier))
        return [
            {"table": table, "linked": table in linked, "from": (started + delay(job, place)).isoformat()}
            for place, table in enumerate(runs.waiting)
        ]


class BatchSensor(BaseSensorOperator):
    """Waits for a table's turn, and holds no worker meanwhile."""

    template_fields: Sequence[str] = ("part",)

    def __init__(self, *, part: Any, **kwargs: Any) -> None:
        kwargs |= {"mode": "reschedule", "timeout": 365 * 86400}
        super().__init__(**kwargs)
        self.part = part

    def poke(self, context: Any) -> bool:
        seconds = (datetime.fromisoformat(self.part["from"]) - datetime.now(UTC)).total_seconds()
        self.poke_interval = max(seconds, 1)  # so it runs again just once
        return seconds <= 0


class CloseTablesOperator(PipelineTask):
    """Runs once every table has ended. Publishes linked tables together, and fails unless all are done."""

    template_fields: Sequence[str] = ("tables",)

    def __init__(self, *, tables: Any, **kwargs: Any) -> None:
        kwargs["trigger_rule"] = "all_done"
        super().__init__(**kwargs)
        self.tables = tables

    def execute(self, context: Any) -> None:
        from tieout.steps.linked import linked_groups
        from tieout.steps.tables import is_done
        from tieout.steps.whole import latest, publish_linked

        if self.tables is None:
            raise AirflowFailException("The tables could not be listed.")
        project, names = self.work.project, [part["table"] for part in self.tables]
        with retrying_only_what_may_pass():
            job = self.work.job(context)
            records = {name: one for name, one in latest(project, job).items() if one.dag_run_id == context["run_id"]}
            for group in linked_groups(job, [part["table"] for part in self.tables if part["linked"]]):
                published = publish_linked(project, job, [records[name] for name in group if name in records])
                records |= {record.part or "": record for record in published}
        if left := [name for name in names if name not in records or not is_done(records[name])]:
            raise AirflowFailException(f"{len(left)} of {len(names)} tables are not done: {', '.join(left[:20])}.")
