"""From a task's context to a job, and from Tieout's verdicts and errors to the task's fate."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.sdk import BaseOperator
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowFailException

from tieout.airflow.links import RUN_KEY
from tieout.airflow.notifiers import airflow_lookup
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.model.period import Period

if TYPE_CHECKING:
    from tieout.model.check import Check
    from tieout.model.record import RunRecord
    from tieout.steps.job import Job
    from tieout.steps.recorded import Steps


@dataclass(frozen=True)
class Work:
    """What every task of one pipeline carries."""

    project: Project
    pipeline: Pipeline

    def __deepcopy__(self, memo: Any) -> "Work":
        return self

    def job(self, context: Any) -> "Job":
        from tieout.steps.job import Job

        period, is_chosen = _period(context, self.pipeline.timezone)
        return Job(self.pipeline, period, Connections(self.project.root, airflow_lookup), backfill=is_chosen)

    def begin(self, context: Any, part: str | None) -> tuple["Steps", "RunRecord"]:
        from tieout.steps.recorded import Steps

        refuse_unshared_stores(self.project)
        job = self.job(context).for_part(part)
        record, context["table"] = job.new_record(), part  # it names a mapped task in the UI
        record.dag_id, record.dag_run_id, record.log_url = (
            context["dag"].dag_id,
            context["run_id"],
            context["ti"].log_url,
        )
        context["ti"].xcom_push(RUN_KEY, record.id)
        return Steps(self.project, job), record

    def steps(self, context: Any, run_id: str) -> "Steps":
        """For a task after `stage`, which fixed the period and the part."""
        from tieout.history import History
        from tieout.steps.recorded import Steps

        if not isinstance(run_id, str):
            raise ConfigError("An earlier task left no run. Clear it, rather than marking it successful.")
        record = History(self.project.history_url).get(run_id)
        assert record.period
        context["table"] = record.part
        job = replace(self.job(context), period=record.period).for_part(record.part)
        return Steps(self.project, job, context["ti"].log_url)


def stop_task() -> NoReturn:
    """On SIGTERM Airflow only calls `on_kill`. Left alone, the step would go on, and might still commit."""
    raise SystemExit(128 + signal.SIGTERM)


class StoppableTask(BaseOperator):
    def on_kill(self) -> None:
        stop_task()


class PipelineTask(StoppableTask):
    def __init__(self, *, work: Work, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.work = work


def refuse_unshared_stores(project: Project) -> None:
    from tieout.history import History
    from tieout.report import store

    executors = (conf.get("core", "executor") or "").split(",")
    if all("LocalExecutor" in executor for executor in executors):
        return
    local = {
        "TIEOUT_HISTORY_URL": History(project.history_url).is_local,
        store.STORE_VARIABLE: store.is_local(project),
    }
    if lacking := [variable for variable, is_local in local.items() if is_local]:
        raise ConfigError(
            f"Workers of {executors[0]} do not share a disk. Set {' and '.join(lacking)} to what they can share."
        )


def _period(context: Any, zone: str) -> tuple[Period, bool]:
    """Also says whether a person chose it."""
    run = context["dag_run"]
    if asked := context["params"].get("date"):
        return Period.day(date.fromisoformat(str(asked)), zone), True
    kind = getattr(run.run_type, "value", run.run_type)
    if (
        kind in ("scheduled", "backfill")
        and run.data_interval_start
        and run.data_interval_start < run.data_interval_end
    ):
        return Period.between_runs(run.data_interval_start, run.data_interval_end, zone), kind == "backfill"
    # A run of @once is dated from the DAG's start, which says nothing of when it runs.
    moment = run.start_date if context["dag"].schedule == "@once" else run.logical_date or run.run_after
    return Period.day_before(moment or run.run_after, zone), kind == "backfill"


@contextmanager
def retrying_only_what_may_pass() -> Iterator[None]:
    try:
        yield
    except TransientError:
        raise
    except TieoutError as error:
        raise AirflowFailException(str(error)) from None


def fail_on(checks: Iterable["Check"], log: Any) -> None:
    """Logs hold figures, and no row's values."""
    from tieout.model.wording import finding

    lines = [(check.status, finding(replace(check, group=check.group and "…"))) for check in checks]
    for status, line in lines:
        log.info("%-5s %s", status, line)
    if failed := [line for status, line in lines if status in ("fail", "error")]:
        raise AirflowFailException("; ".join(failed[:5]) + (f"; and {len(failed) - 5} more" if failed[5:] else ""))
