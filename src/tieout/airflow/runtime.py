"""What runs inside a task: it calls a step of the runner, and fails, skips or passes the task by the result."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any, NoReturn, TypedDict
from zoneinfo import ZoneInfo

from airflow.sdk.execution_time.context import InletEventsAccessors

from tieout.airflow.compat import AirflowSkipException, conf
from tieout.airflow.connections import airflow_lookup
from tieout.airflow.definition import MISSING_POOLS, RUN_KEY, Definition
from tieout.airflow.in_task.dag_run import period_of, rendered
from tieout.airflow.in_task.failures import fail_unless_transient as fail_unless_transient
from tieout.airflow.in_task.failures import log
from tieout.airflow.in_task.sql_hook import SessionHook
from tieout.config.address import without_secrets
from tieout.config.connections import Connections, Lookup
from tieout.config.machine import report_zone
from tieout.config.pipeline import Scheduled, SqlCheck
from tieout.config.project import Project
from tieout.engines.sql.parameters import with_parameters as with_parameters
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.history import History
from tieout.model.check import Check
from tieout.model.job import Job
from tieout.model.period import Period, wall_clock
from tieout.model.record import RunRecord, now
from tieout.model.wording import cause, finding, headline, outcome
from tieout.report import links, store
from tieout.report.gx_file import read_gx_file
from tieout.runner import key_ranges
from tieout.runner.dag_runs import Callback as Callback
from tieout.runner.dag_runs import on_callback as on_callback
from tieout.runner.dag_runs import record_mistake
from tieout.runner.local import ATTEMPTS, execute, publish_or_restage
from tieout.runner.nightly import nightly_report
from tieout.runner.plan import make_plan
from tieout.runner.post_publish import post_publish
from tieout.runner.recorder import Origin, masking
from tieout.runner.table_run import TableRun, Workspace
from tieout.steps.sql_checks import Query, what_is_false
from tieout.steps.stage import table_name


class ChecksFailedError(TieoutError):
    """The data is at fault, so only reading it again can change the result."""


class PlannedTable(TypedDict):
    """One table of a plan, as XCom carries it to its mapped tasks."""

    table: str
    plan_id: str
    group: int | None  # shared by tables that are published together
    start_at: str


@dataclass(frozen=True)
class Task:
    """One task of a pipeline. Each public method is what one operator does."""

    definition: Definition
    context: Any
    lookup: Lookup = airflow_lookup

    @property
    def project(self) -> Project:
        return self.definition.project

    @fail_unless_transient()
    def plan(self) -> list[PlannedTable]:
        self._log_whole()
        refuse_unshared_stores(self.project)
        history = None if self.context["params"].get("again") or self._job.repair else History(self.project.history_url)
        plan, started = make_plan(self._job, history), now()
        log.info("%d tables to do, and %d done already.", len(plan.tables), len(plan.earlier))
        tables = [(job, number if group[1:] else None) for number, group in enumerate(plan.groups) for job in group]
        return [
            PlannedTable(table=job.part or "", plan_id=plan.id, group=group, start_at=str(started + plan.delay(place)))
            for place, (job, group) in enumerate(tables)
        ]

    @fail_unless_transient()
    def stage(self, part: str | None, plan_id: str | None, names_table: bool) -> str:
        with self._explained(run := self._start(part, plan_id)):
            run.stage()
            return self._hand_on(run, names_table)

    @fail_unless_transient()
    def split(self) -> str:
        with self._explained(run := self._start(None, None)):
            key_ranges.split(run)
        return run.record.id

    @fail_unless_transient()
    def stage_range(self, run_id: object, index: int) -> None:
        with self._explained(run := self._resume(run_id)):
            key_ranges.stage_range(run, index)

    @fail_unless_transient()
    def gather(self, run_id: object, names_table: bool) -> str:
        with self._explained(run := self._resume(run_id)):
            key_ranges.gather(run)
            return self._hand_on(run, names_table)

    @fail_unless_transient()
    def reconcile(self, run_id: object) -> None:
        run = self._resume(run_id)
        with self._explained(run):
            _fail_on(run.reconcile(), [cause(found, run.record.rows) for found in run.record.causes])

    @fail_unless_transient()
    def check(self, run_id: object, check: SqlCheck, passes: Callable[[str, SessionHook], bool]) -> None:
        """`passes` is the operator: it runs the SQL on the hook, and judges it."""
        run = self._resume(run_id)
        if not run.has_rows:
            raise AirflowSkipException("The rows could not be staged.")

        def judge(sql: str, query: Query) -> str | None:
            hook = SessionHook(without_secrets(run.job.pipeline.target.connection), query)
            return None if passes(sql, hook) else what_is_false(hook.rows) or "the operator failed it"

        with self._explained(run):
            _fail_on([run.check(check, judge)])

    @fail_unless_transient()
    def publish(self, run_id: object, may_restage: bool) -> RunRecord:
        with self._explained(run := self._resume(run_id)):
            (record,) = self._publish([run], may_restage=may_restage)
            _fail_unless_done(record)
        return record

    @fail_unless_transient()
    def leave_to_the_group(self, run_id: object) -> None:
        self._resume(run_id)
        log.info("Foreign keys link this table to others. The last task publishes them together.")

    @fail_unless_transient()
    def close(self, tables: Sequence[PlannedTable] | None) -> None:
        """Publishes each linked group, and fails unless every table is done."""
        if tables is None:
            raise TieoutError("The tables could not be listed. The log of the task `tables` has the reason.")
        self._log_whole()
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
            self._link_to(records.get(left[0]))
            raise TieoutError(
                f"{len(left)} of {len(tables)} tables are not done: {', '.join(left[:20])}. Their red tasks say why.\n"
                "Correct them, then trigger the DAG for this day again. It does only those tables."
            )
        if newest := max(records.values(), key=lambda record: record.started_at, default=None):
            self._link_to(newest)
            self.emit_once({"run": newest.id})

    @fail_unless_transient()
    def post_publish(self) -> None:
        self._log_whole()
        stored = History(self.project.history_url).of_dag_run(self.context["dag"].dag_id, self.context["run_id"])
        self._link_to(next((one for one in stored if one.pipeline == self._job.pipeline.name), None))
        with masking(bool(self._job.pipeline.masks)):
            post_publish(Workspace(self.project), self._job)

    @fail_unless_transient()
    def run_whole(self) -> str:
        """Every step in this one task."""
        refuse_unshared_stores(self.project)
        (record,) = execute(make_plan(self._job), Workspace(self.project), self._origin(None)).records
        self._introduce(record)
        log.info("Run %s: %s. %s", record.id, headline(record), outcome(record))
        if record.verdict == "error" and record.errors:  # a later step's error may only follow from the first
            raise record.errors[0].as_error()
        if not record.is_done:
            log.error("The rows: %s", links.run_page(self.project, record))
        _fail_unless_done(record)
        return record.id

    def emit_once(self, extra: dict[str, Any]) -> None:
        """Describes the task's asset events, and drops those that an earlier try has emitted for the same run."""
        task = self.context["ti"].task
        if task.outlets and self.context["ti"].try_number > 1:
            events = InletEventsAccessors(task.outlets)
            task.outlets = [one for one in task.outlets if extra["run"] not in map(_run_of, events[one])]
        for asset in task.outlets:
            self.context["outlet_events"][asset].extra = extra

    @cached_property
    def _job(self) -> Job:
        given, run = self.definition, self.context["dag_run"]
        if given.pipeline.pool in (run.conf or {}).get(MISSING_POOLS, ()):
            self._stop_before_any_run(
                f"The pool '{given.pipeline.pool}' does not exist. Add it under Admin, Pools, or correct 'pool'."
            )
        try:
            pipeline = rendered(given.pipeline, self.context)
            period, is_chosen = period_of(self.context, pipeline, given.day, given.follows_a_load)
            period.refuse_future()
        except ConfigError as error:
            self._stop_before_any_run(str(error))
        repair = bool(self.context["params"].get("repair")) and "tieout" in self.context["dag"].tags
        return Job(pipeline, period, Connections(self.project.root, self.lookup), backfill=is_chosen, repair=repair)

    def _stop_before_any_run(self, mistake: str) -> NoReturn:
        report_mistake(self.project, self.definition.pipeline, mistake, self.context)

    @contextmanager
    def _explained(self, run: TableRun) -> Iterator[None]:
        """Adds to a failure where its rows are, how old its figures are, and what to clear."""
        record = run.record
        was_judged = self.context["ti"].try_number > 1 and bool(record.done)
        measured = f"{record.started_at:%Y-%m-%d %H:%M:%S} UTC"
        try:
            yield
        except TieoutError as error:
            Workspace(self.project).write_page(run.record, index=False)
            first = "split" if run.job.pipeline.split else "stage"
            lines = [str(error)]
            if isinstance(error, ChecksFailedError):
                if was_judged:
                    lines.insert(0, f"Nothing was read again: this repeats what `{first}` found at {measured}.")
                lines.append(f"The rows: {links.run_page(self.project, record)}")
                lines.append(f"Correct the cause, then clear `{first}` with its downstream tasks.")
            else:
                lines.append(f"The run: {links.run_page(self.project, record)}")
                lines += [] if isinstance(error, TransientError) else ["Correct it, then clear this task."]
            error.args = ("\n".join(lines),)
            raise

    def _origin(self, plan_id: str | None) -> Origin:
        return Origin(plan_id, self.context["dag"].dag_id, self.context["run_id"], self.context["ti"].log_url)

    def _start(self, part: str | None, plan_id: str | None) -> TableRun:
        refuse_unshared_stores(self.project)
        run = TableRun.start(self._job.for_part(part), Workspace(self.project), self._origin(plan_id))
        self._introduce(run.record)
        return run

    def _resume(self, run_id: object) -> TableRun:
        if not isinstance(run_id, str):
            raise ConfigError("An earlier task left no run. Clear it, rather than marking it successful.")
        run = TableRun.resume(self._job, Workspace(self.project), run_id, self.context["ti"].log_url)
        self._introduce(run.record)
        return run

    def _introduce(self, record: RunRecord) -> None:
        self.context["table"] = record.part  # it names a mapped task in the UI
        self._link_to(record)
        _log_scope(record.period or self._job.period, record.source, record.target)
        log.info("Run %s, begun at %s UTC.", record.id, f"{record.started_at:%Y-%m-%d %H:%M:%S}")

    def _log_whole(self) -> None:
        _log_scope(self._job.period, *self._job.pipeline.route)

    def _link_to(self, record: RunRecord | None) -> None:
        if record and self.context.get(RUN_KEY) is None:  # a task can push a key only once
            self.context[RUN_KEY] = record.id
            self.context["ti"].xcom_push(RUN_KEY, record.id)

    def _hand_on(self, run: TableRun, names_table: bool) -> str:
        """With `names_table`, pushes `table`: the staged rows, as SQL can name them."""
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
    Period.day(day, report_zone()).refuse_future()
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


def page_of(project: Project, run_id: str | None, suite: str | None) -> str | None:
    """The path of a run's page, or of one of its suites' Data Docs."""
    if not run_id:
        return None if suite else links.INDEX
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


def report_mistake(project: Project, settings: Scheduled, mistake: str, context: Any) -> NoReturn:
    """Fails the task, and leaves a record with the mistake for the alert."""
    origin = Origin(None, context["dag"].dag_id, context["run_id"], context["ti"].log_url)
    with suppress(TieoutError):  # the callback then alerts without it
        context["ti"].xcom_push(RUN_KEY, record_mistake(project, settings, mistake, origin).id)
    raise ConfigError(mistake)


def _run_of(event: Any) -> object:
    return (event.extra or {}).get("run")


def _log_scope(period: Period, source: str, target: str) -> None:
    start, end = (wall_clock(moment, ZoneInfo(period.zone)) for moment in (period.start, period.end))
    log.info("Business day %s (%s to %s, %s): %s → %s", period.business_day, start, end, period.zone, source, target)


def _fail_unless_done(record: RunRecord) -> None:
    if not record.is_done:
        _fail_on(check for check in record.checks if check.status != "pass")
        for fault in record.errors:
            raise TieoutError(fault.message)
        raise TieoutError(f"These have no result: {', '.join(record.pending)}. Clear them too.")


def _fail_on(checks: Iterable[Check], causes: Sequence[str] = ()) -> None:
    """Log the checks without row values, and fail the task if any of them failed."""
    lines = [(check.status, finding(replace(check, group=check.group and "…"))) for check in checks]
    for status, line in lines:
        log.info("%-5s %s", status, line)
    if failed := [line for status, line in lines if status in ("fail", "error")]:
        said = "; ".join(failed[:5]) + (f"; and {len(failed) - 5} more" if failed[5:] else "")
        raise ChecksFailedError(
            "\n".join([f"Does not tie out. {said}", *(f"Likely cause: {one}" for one in causes[:3])])
        )
