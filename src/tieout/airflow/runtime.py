"""What runs inside a task: it calls a step of the runner, and fails, skips or passes the task by the result."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any, TypedDict

from tieout.airflow.compat import AirflowFailException, AirflowSkipException, conf
from tieout.airflow.connections import airflow_lookup
from tieout.airflow.sql_hook import SessionHook
from tieout.config.address import without_secrets
from tieout.config.connections import Connections, Lookup
from tieout.config.machine import report_zone
from tieout.config.pipeline import Pipeline, SqlCheck
from tieout.config.project import Project
from tieout.engines.sql.parameters import with_parameters as with_parameters
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.history import History
from tieout.model.check import Check
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import RunRecord, now
from tieout.model.wording import finding, headline, outcome
from tieout.report import links, store
from tieout.report.gx_file import read_gx_file
from tieout.runner import key_ranges
from tieout.runner.dag_runs import Callback as Callback
from tieout.runner.dag_runs import on_callback as on_callback
from tieout.runner.local import ATTEMPTS, execute, publish_or_restage
from tieout.runner.nightly import nightly_report
from tieout.runner.plan import make_plan
from tieout.runner.post_publish import post_publish
from tieout.runner.recorder import Origin, masking
from tieout.runner.table_run import TableRun, Workspace
from tieout.steps.sql_checks import Query, what_is_false
from tieout.steps.stage import table_name

RUN_KEY = "run"  # pushed before the work starts, as a task that fails returns nothing
log = logging.getLogger("airflow.task")


class PlannedTable(TypedDict):
    """One table of a plan, as XCom carries it to its mapped tasks."""

    table: str
    plan_id: str
    group: int | None  # shared by tables that are published together
    start_at: str


@contextmanager
def fail_unless_transient() -> Iterator[None]:
    """Airflow retries any exception but its own AirflowFailException."""
    try:
        yield
    except TransientError:
        raise
    except TieoutError as error:
        raise AirflowFailException(str(error)) from None


@dataclass(frozen=True)
class Task:
    """One task of a pipeline. Each public method is what one operator does."""

    project: Project
    pipeline: Pipeline
    context: Any
    lookup: Lookup = airflow_lookup

    @fail_unless_transient()
    def plan(self) -> list[PlannedTable]:
        refuse_unshared_stores(self.project)
        history = (
            None if self.context["params"].get("again") or self._job().repair else History(self.project.history_url)
        )
        plan, started = make_plan(self._job(), history), now()
        log.info("%d tables to do, and %d done already.", len(plan.tables), len(plan.earlier))
        tables = [(job, number if group[1:] else None) for number, group in enumerate(plan.groups) for job in group]
        return [
            PlannedTable(table=job.part or "", plan_id=plan.id, group=group, start_at=str(started + plan.delay(place)))
            for place, (job, group) in enumerate(tables)
        ]

    @fail_unless_transient()
    def stage(self, part: str | None, plan_id: str | None, names_table: bool) -> str:
        (run := self._start(part, plan_id)).stage()
        return self._hand_on(run, names_table)

    @fail_unless_transient()
    def split(self) -> str:
        key_ranges.split(run := self._start(None, None))
        return run.record.id

    @fail_unless_transient()
    def stage_range(self, run_id: object, index: int) -> None:
        key_ranges.stage_range(self._resume(run_id), index)

    @fail_unless_transient()
    def gather(self, run_id: object, names_table: bool) -> str:
        key_ranges.gather(run := self._resume(run_id))
        return self._hand_on(run, names_table)

    @fail_unless_transient()
    def reconcile(self, run_id: object) -> None:
        _fail_on(self._resume(run_id).reconcile())

    @fail_unless_transient()
    def check(self, run_id: object, check: SqlCheck, passes: Callable[[str, SessionHook], bool]) -> None:
        """`passes` is the operator: it runs the SQL on the hook, and judges it."""
        run = self._resume(run_id)
        if not run.has_rows:
            raise AirflowSkipException("The rows could not be staged.")

        def judge(sql: str, query: Query) -> str | None:
            hook = SessionHook(without_secrets(run.job.pipeline.target.connection), query)
            return None if passes(sql, hook) else what_is_false(hook.rows) or "the operator failed it"

        _fail_on([run.check(check, judge)])

    @fail_unless_transient()
    def publish(self, run_id: object, may_restage: bool) -> RunRecord:
        (record,) = self._publish([self._resume(run_id)], may_restage=may_restage)
        _fail_unless_done(record)
        return record

    @fail_unless_transient()
    def close(self, tables: Sequence[PlannedTable]) -> None:
        """Publishes each linked group, and fails unless every table is done."""
        stored = History(self.project.history_url).of_dag_run(self.context["dag"].dag_id, self.context["run_id"])
        plans = {table["plan_id"] for table in tables}
        records = {record.part: record for record in reversed(stored) if record.plan_id in plans}
        for group in sorted({table["group"] for table in tables if table["group"] is not None}):
            names = [table["table"] for table in tables if table["group"] == group]
            runs = [self._resume(records[name].id) for name in names if name in records]
            absent = [name for name in names if name not in records]
            try:
                self._publish(runs, absent)
            except TransientError:
                raise
            except TieoutError as error:  # it is on their records, and stops no other group
                log.error("%s", error)
            records |= {run.record.part: run.record for run in runs}
        if left := [name for table in tables if (name := table["table"]) not in records or not records[name].is_done]:
            raise AirflowFailException(f"{len(left)} of {len(tables)} tables are not done: {', '.join(left[:20])}.")

    @fail_unless_transient()
    def post_publish(self) -> None:
        with masking(bool(self.pipeline.masks)):
            post_publish(Workspace(self.project), self._job())

    @fail_unless_transient()
    def run_whole(self) -> str:
        """Every step in this one task."""
        refuse_unshared_stores(self.project)
        (record,) = execute(make_plan(self._job()), Workspace(self.project), self._origin(None)).records
        self.context["ti"].xcom_push(RUN_KEY, record.id)
        log.info("Run %s: %s. %s", record.id, headline(record), outcome(record))
        if record.verdict == "error" and record.errors:  # a later step's error may only follow from the first
            raise record.errors[0].as_error()
        _fail_unless_done(record)
        return record.id

    def _job(self) -> Job:
        period, is_chosen = _period(self.context, self.pipeline.timezone)
        connections, repair = Connections(self.project.root, self.lookup), bool(self.context["params"].get("repair"))
        return Job(
            self.pipeline,
            period,
            connections,
            backfill=is_chosen,
            repair=repair and "tieout" in self.context["dag"].tags,
        )

    def _origin(self, plan_id: str | None) -> Origin:
        return Origin(plan_id, self.context["dag"].dag_id, self.context["run_id"], self.context["ti"].log_url)

    def _start(self, part: str | None, plan_id: str | None) -> TableRun:
        refuse_unshared_stores(self.project)
        self.context["table"] = part  # it names a mapped task in the UI
        run = TableRun.start(self._job().for_part(part), Workspace(self.project), self._origin(plan_id))
        self.context["ti"].xcom_push(RUN_KEY, run.record.id)
        return run

    def _resume(self, run_id: object) -> TableRun:
        if not isinstance(run_id, str):
            raise ConfigError("An earlier task left no run. Clear it, rather than marking it successful.")
        run = TableRun.resume(self._job(), Workspace(self.project), run_id, self.context["ti"].log_url)
        self.context["table"] = run.record.part
        return run

    def _hand_on(self, run: TableRun, names_table: bool) -> str:
        """With `names_table`, pushes `table`: the staged rows, as SQL can name them."""
        log.info("Run %s: %s → %s", run.record.id, run.record.source, run.record.target)
        if run.has_rows and names_table:
            self.context["ti"].xcom_push("table", table_name(run.job, run.record))
        return run.record.id

    def _publish(
        self, runs: Sequence[TableRun], absent: Sequence[str] = (), may_restage: bool = True
    ) -> list[RunRecord]:
        """Publish and finish the runs. An error leaves their records open for the retry."""
        publish_or_restage(runs, absent, ATTEMPTS if may_restage else 1)
        records = [run.finish() for run in runs]
        for record in records:
            log.info("%s: %s. %s", record.target, headline(record), outcome(record))
        return records


@fail_unless_transient()
def report(project: Project, context: Any) -> str:
    """Makes the nightly report, and gives its URL."""
    run, asked = context["dag_run"], context["params"].get("date")
    before = Period.day_before(run.logical_date or run.run_after, report_zone())
    day = date.fromisoformat(asked) if asked else before.business_day
    refuse_unshared_stores(project)
    made = nightly_report(project, day, lookup=airflow_lookup, is_paused=partial(_is_paused, context["ti"]))
    log.info("%s: %s. %s", day, made.night.headline, made.night.tally)
    context["ti"].xcom_push("page", links.nightly_path(day))
    return made.url


def _is_paused(task: Any, dag_id: str) -> bool | None:
    try:
        return bool(task.get_dag(dag_id).is_paused)
    except Exception:  # no such DAG, or an Airflow that does not tell a task; the report stands without it
        return None


def page_of(project: Project, run_id: str, suite: str | None) -> str | None:
    """The path of a run's page, or of one of its suites' Data Docs."""
    if not suite:
        return links.run_path(run_id)
    page = links.docs_pages(History(project.history_url).get(run_id)).get(suite)
    return page and f"{read_gx_file(project).sites[0].folder}/{page}"


def public_url(project: Project, path: str) -> str | None:
    return links.url(project, path) if os.environ.get(store.URL_VARIABLE) else None


def refuse_unshared_stores(project: Project) -> None:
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
    """The period that a DAG run covers, and whether a person chose it, by a date or a backfill."""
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


def _fail_unless_done(record: RunRecord) -> None:
    if not record.is_done:
        _fail_on(check for check in record.checks if check.status != "pass")
        for fault in record.errors:
            raise AirflowFailException(fault.message)
        raise AirflowFailException(f"These have no result: {', '.join(record.pending)}.")


def _fail_on(checks: Iterable[Check]) -> None:
    """Log the checks without row values, and fail the task if any of them failed."""
    lines = [(check.status, finding(replace(check, group=check.group and "…"))) for check in checks]
    for status, line in lines:
        log.info("%-5s %s", status, line)
    if failed := [line for status, line in lines if status in ("fail", "error")]:
        raise AirflowFailException("; ".join(failed[:5]) + (f"; and {len(failed) - 5} more" if failed[5:] else ""))
