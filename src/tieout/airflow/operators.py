"""The tasks of a pipeline. Each hands its work to `runtime.Task`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from airflow.providers.common.sql.operators.sql import SQLCheckOperator
from airflow.sdk import BaseSensorOperator

from tieout.airflow.base import StoppableOperator, runtime
from tieout.airflow.compat import AirflowFailException
from tieout.airflow.definition import Definition
from tieout.airflow.links import DataDocsLink, RunPageLink
from tieout.config.address import without_secrets
from tieout.config.pipeline import SqlCheck


class PipelineOperator(StoppableOperator):
    operator_extra_links: Sequence[RunPageLink] = (RunPageLink(),)

    def __init__(self, *, definition: Definition, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition = definition

    def task(self, context: Any) -> "runtime.Task":
        return runtime.Task(self.definition, context)


class StageOperator(PipelineOperator):
    """Returns the run's id, and on request pushes `table`: the staged rows, as SQL can name them."""

    names_table = False  # set when another operator asks for it
    template_fields: Sequence[str] = ("planned",)

    def __init__(self, *, hop: str | None = None, planned: "runtime.PlannedTable | None" = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hop, self.planned = hop, planned

    def execute(self, context: Any) -> str:
        part, plan_id = (self.planned["table"], self.planned["plan_id"]) if self.planned else (self.hop, None)
        return self.task(context).stage(part, plan_id, self.names_table)


class RunStepOperator(PipelineOperator):
    """A task that carries on the run whose id an earlier task returned."""

    template_fields: Sequence[str] = ("run_id",)

    def __init__(self, *, run_id: object, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run_id = run_id


class ReconcileOperator(RunStepOperator):
    """Great Expectations judges the measures, and runs the content suites."""

    def __init__(self, *, suite: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.operator_extra_links = (RunPageLink(), DataDocsLink(suite=suite))

    def execute(self, context: Any) -> None:
        self.task(context).reconcile(self.run_id)


class StagedCheckOperator(SQLCheckOperator, StoppableOperator):
    """A file of `checks/`, run and judged through a hook on Tieout's own read-only session."""

    template_fields: Sequence[str] = ("run_id",)
    operator_extra_links = (RunPageLink(),)

    def __init__(
        self, *, definition: Definition, run_id: object, check: SqlCheck, connection: str, **kwargs: Any
    ) -> None:
        kwargs |= {"sql": f"checks/{check.name}.sql", "conn_id": without_secrets(connection), "retry_on_failure": False}
        super().__init__(**kwargs)
        self.definition, self.check, self.run_id = definition, check, run_id

    def execute(self, context: Any) -> None:
        def passes(sql: str, hook: Any) -> bool:
            self.sql, self._session_hook = sql, hook
            try:
                SQLCheckOperator.execute(self, context)
            except AirflowFailException:
                return False
            return True

        runtime.Task(self.definition, context).check(self.run_id, self.check, passes)

    def get_db_hook(self) -> Any:
        return self._session_hook

    def get_openlineage_facets_on_start(self) -> None:
        """The base class would ask the engine's own hook."""

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> None:
        """The base class would ask the engine's own hook."""


class PublishOperator(RunStepOperator):
    """Publishes if the stored record shows that every check has passed. In `verify` it only closes the record."""

    template_fields: Sequence[str] = ("run_id", "planned")

    def __init__(self, *, planned: "runtime.PlannedTable | None", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.planned = planned
        self.may_restage = True  # if it is overtaken. Not with other operators in front, which would be passed by

    def execute(self, context: Any) -> None:
        if self.planned and self.planned["group"] is not None:
            self.task(context).leave_to_the_group(self.run_id)
            return
        record = self.task(context).publish(self.run_id, self.may_restage)
        self.task(context).emit_once({"run": record.id, "rows": record.rows.target})


class PostPublishOperator(PipelineOperator):
    """Purges old files and draws the dashboard."""

    def execute(self, context: Any) -> None:
        self.task(context).post_publish()


class SplitOperator(PipelineOperator):
    """Cuts the table into key ranges, and returns the run's id."""

    def execute(self, context: Any) -> str:
        return self.task(context).split()


class RangeOperator(RunStepOperator):
    def __init__(self, *, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.index = index

    def execute(self, context: Any) -> None:
        self.task(context).stage_range(self.run_id, self.index)


class GatherOperator(RunStepOperator):
    """Adds the ranges up. Once `split` has succeeded it runs however they ended, to let go of their snapshot."""

    names_table = False

    def __init__(self, **kwargs: Any) -> None:
        kwargs["trigger_rule"] = "all_done_min_one_success"
        super().__init__(**kwargs)

    def execute(self, context: Any) -> str:
        return self.task(context).gather(self.run_id, self.names_table)


class PlanOperator(PipelineOperator):
    """Returns the tables that are left to do."""

    def execute(self, context: Any) -> "list[runtime.PlannedTable]":
        return self.task(context).plan()


class BatchSensor(BaseSensorOperator):
    """Waits for a table's turn, and holds no worker meanwhile."""

    template_fields: Sequence[str] = ("planned",)

    operator_extra_links = (RunPageLink(),)

    def __init__(self, *, planned: "runtime.PlannedTable", **kwargs: Any) -> None:
        kwargs |= {"mode": "reschedule", "timeout": 365 * 86400}
        super().__init__(**kwargs)
        self.planned = planned

    def poke(self, context: Any) -> bool:
        seconds = (datetime.fromisoformat(self.planned["start_at"]) - datetime.now(UTC)).total_seconds()
        self.poke_interval = max(seconds, 1)  # so it runs again just once
        return seconds <= 0


class CloseTablesOperator(PipelineOperator):
    """Runs once every table has ended. Publishes linked tables together, and fails unless all are done."""

    template_fields: Sequence[str] = ("tables",)

    def __init__(self, *, tables: Any, **kwargs: Any) -> None:
        kwargs["trigger_rule"] = "all_done"
        super().__init__(**kwargs)
        self.tables = tables

    def execute(self, context: Any) -> None:
        self.task(context).close(self.tables)
