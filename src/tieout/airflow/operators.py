"""The tasks of one table. Each imports its step only when it runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.providers.common.sql.operators.sql import SQLCheckOperator
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from tieout.airflow.links import DataDocsLink, RunPageLink
from tieout.airflow.running import PipelineTask, Work, fail_on, retrying_only_what_may_pass, stop_task
from tieout.config.address import without_secrets
from tieout.config.pipeline import SqlCheck

if TYPE_CHECKING:
    from tieout.model.record import RunRecord
    from tieout.steps.recorded import Steps


class StageOperator(PipelineTask):
    """Returns the run's id, and pushes `table`: the staged rows, as SQL can name them."""

    template_fields: Sequence[str] = ("part",)

    def __init__(self, *, part: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.part = part
        self.operator_extra_links = (RunPageLink(self.task_id),)

    def execute(self, context: Any) -> str:
        from tieout.engines.sql.source import SqlSource
        from tieout.steps.checked_rows import checked_rows, has_rows

        with retrying_only_what_may_pass():
            steps, record = self.staged(context)
            self.log.info("Run %s: %s → %s", record.id, record.source, record.target)
            if has_rows(record):
                with checked_rows(steps.job, record) as rows:
                    context["ti"].xcom_push("table", rows.as_table if isinstance(rows, SqlSource) else None)
        return record.id

    def staged(self, context: Any) -> tuple["Steps", "RunRecord"]:
        steps, record = self.work.begin(context, self.part["table"] if isinstance(self.part, dict) else self.part)
        return steps, steps.stage(record)


class ReconcileOperator(PipelineTask):
    """Great Expectations judges the measures, and runs the content suites."""

    template_fields: Sequence[str] = ("run_id",)

    def __init__(self, *, stage: StageOperator, suite: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run_id = stage.output
        self.operator_extra_links = (RunPageLink(stage.task_id), DataDocsLink(stage.task_id, suite))

    def execute(self, context: Any) -> None:
        with retrying_only_what_may_pass():
            fail_on(self.work.steps(context, self.run_id).reconcile(self.run_id), self.log)  # type: ignore[arg-type]


class _Answered(NamedTuple):
    row: list[bool]

    def get_first(self, sql: str, parameters: Any = None) -> list[bool]:
        return self.row


class StagedCheckOperator(SQLCheckOperator):
    """A file of `checks/`. It runs on Tieout's own read-only session, so it needs no provider for the engine."""

    template_fields: Sequence[str] = ("run_id",)

    def __init__(self, *, work: Work, stage: StageOperator, check: SqlCheck, connection: str, **kwargs: Any) -> None:
        kwargs |= {"sql": f"checks/{check.name}.sql", "conn_id": without_secrets(connection), "retry_on_failure": False}
        super().__init__(**kwargs)
        self.work, self.check, self.run_id = work, check, stage.output

    def execute(self, context: Any) -> None:
        from tieout.model.wording import finding

        run_id: Any = self.run_id
        with retrying_only_what_may_pass():
            steps = self.work.steps(context, run_id)
            if not (found := steps.check(run_id, self.check)):
                raise AirflowSkipException("The rows could not be staged.")
            self.sql = steps.history.get(run_id).sql[self.check.step]
        self.log.info("%s %s", found.status, finding(found))
        self._answered = _Answered([found.status != "fail"])
        super().execute(context)

    def on_kill(self) -> None:
        stop_task()

    def get_db_hook(self) -> Any:
        return self._answered

    def get_openlineage_facets_on_start(self) -> None:
        """The base class would ask the engine's own hook."""

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> None:
        """The base class would ask the engine's own hook."""


class PublishOperator(PipelineTask):
    """Publishes if the stored record shows that every check has passed. In `verify` it only closes the record."""

    template_fields: Sequence[str] = ("run_id", "part")

    def __init__(self, *, stage: StageOperator, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run_id, self.part = stage.output, stage.part
        self.operator_extra_links = (RunPageLink(stage.task_id),)

    def execute(self, context: Any) -> None:
        from tieout.model.wording import headline, outcome

        if isinstance(self.part, dict) and self.part["linked"]:
            context["table"] = self.part["table"]
            self.log.info("Foreign keys tie this table to others. The last task publishes them together.")
            return
        run_id: Any = self.run_id
        with retrying_only_what_may_pass():
            steps = self.work.steps(context, run_id)
            if steps.job.pipeline.mode != "verify":
                steps.publish(run_id)
            record = steps.finish(run_id)
        self.log.info("%s. %s", headline(record), outcome(record))
        if not record.published and not (record.mode == "verify" and record.ties_out):
            fail_on((check for check in record.checks if check.status != "pass"), self.log)
            raise AirflowFailException(f"These have no result: {', '.join(record.pending)}.")
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"run": record.id, "rows": record.rows.target}


class AfterwardsOperator(PipelineTask):
    """Purges old files and draws the dashboard."""

    def execute(self, context: Any) -> None:
        from tieout.steps.afterwards import afterwards

        with retrying_only_what_may_pass():
            afterwards(self.work.project, self.work.job(context))
