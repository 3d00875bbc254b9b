"""One table's run, step by step. The local loop calls each step in turn; in Airflow each is a task."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from tieout.config.pipeline import RECONCILE, SqlCheck, suite_step
from tieout.config.project import Project
from tieout.engines.protocols import Engine
from tieout.engines.scratch import for_sqlalchemy
from tieout.engines.sql.held_snapshot import borrowed
from tieout.errors import TieoutError
from tieout.model.check import MEASURED, Check, judge
from tieout.model.job import Job, TableJob
from tieout.model.record import STAGE, RunRecord, StageResult
from tieout.runner.publishing import settle
from tieout.runner.recorder import Origin, Recorder, log, new_record
from tieout.steps.publish import discard
from tieout.steps.schema_drift import schema_drift
from tieout.steps.stage import checked_rows, stage

if TYPE_CHECKING:
    from tieout.history import History
    from tieout.quality import Suites
    from tieout.steps.sql_checks import Judge


@dataclass(frozen=True)
class Workspace:
    """A project's stores and suites. They are imported on use, which `compare` and `copy` never make."""

    project: Project

    @cached_property
    def history(self) -> "History":
        from tieout.history import History

        return History(self.project.history_url)

    @cached_property
    def suites(self) -> "Suites":
        from tieout.quality import Suites

        return Suites(self.project)

    def write_page(self, record: RunRecord, index: bool = True) -> None:
        from tieout.report.pages import write_run_page

        try:
            write_run_page(self.project, record, index)
        except TieoutError as error:  # the data's fate is settled, and a page must not unsettle it
            log.warning("The run's page was not written. %s", error)


@dataclass(frozen=True)
class TableRun:
    """With no workspace the measures are judged by the rule alone, and nothing is stored."""

    job: TableJob
    recorder: Recorder
    workspace: Workspace | None
    snapshot: Engine | None = None

    @classmethod
    def start(cls, job: TableJob, workspace: Workspace | None, origin: Origin) -> Self:
        record = new_record(job, origin)
        if not workspace:
            record = replace(record, pipeline=None, day=None, period=None, plan_id=None, required=[RECONCILE])
        return cls(job, Recorder(record, workspace.history if workspace else None, is_stored=False), workspace)

    @classmethod
    def resume(cls, job: Job, workspace: Workspace, run_id: str, log_url: str | None = None) -> Self:
        """For a step after the first, which fixed the period and the table."""
        recorder = Recorder.open(workspace.history, run_id, log_url)
        table = replace(job, period=recorder.record.period or job.period).for_part(recorder.record.part)
        return cls(table, recorder, workspace)

    @property
    def record(self) -> RunRecord:
        return self.recorder.record

    @property
    def has_rows(self) -> bool:
        """False when a value could not be stored, so that there is nothing for checks to read."""
        return self.record.mode == "verify" or self.record.staging is not None

    def step(self, name: str, seconds_before: float = 0) -> AbstractContextManager[None]:
        return self.recorder.step(name, bool(self.job.pipeline.masks), seconds_before)

    @contextmanager
    def first_step(self, name: str) -> Iterator[None]:
        """Stores the record first, so that a killed process leaves a trace. An error ends it: a retry has its own."""
        try:
            with self.step(name):
                self.recorder.save()
                if self.workspace:
                    self._prepare(self.workspace)
                yield
        except BaseException:
            self.finish()
            raise

    def stage(self) -> None:
        with self.first_step(STAGE):
            discard(self.job.target_address, self.record.staging)  # of a try that was overtaken
            with borrowed(self.snapshot) if self.snapshot else nullcontext() as reading:
                self.keep(stage(self.exporting(), self.record.id, reading))
        pa.default_memory_pool().release_unused()  # Great Expectations is about to need it

    def exporting(self, key_range: int | None = None) -> TableJob:
        """The job, set to keep its differing rows in the report store if there is one."""
        if not self.workspace:
            return self.job
        from tieout.runner.diff_files import storing

        return replace(self.job, export=storing(self.workspace.project, self.record.id, key_range))

    def keep(self, staged: StageResult) -> None:
        """Records what was staged, with warnings of schema drift and of an unusual volume."""
        self.recorder.staged(staged)
        if self.workspace:
            from tieout.report.volume import LOOKBACK, unusual_volume

            history, record, name = self.workspace.history, self.record, self.job.pipeline.name
            last = history.last_published(name, record.part)
            warnings = [*schema_drift(staged, history.get(last.id))] if last else []
            earlier = history.summaries(name, record.part, record.started_at - LOOKBACK)
            own = replace(record, rows=replace(record.rows, source=record.sweep.increment)) if record.sweep else record
            warnings += filter(None, [None if record.repair else unusual_volume(own, earlier)])
            self.recorder.staged(replace(staged, checks=staged.checks + warnings), self.job.settings_hash)

    def reconcile(self) -> list[Check]:
        """Great Expectations judges the measures, and then runs the content suites."""
        pipeline, record = self.job.pipeline, self.record
        with self.step(RECONCILE):
            if not self.workspace:
                self.recorder.judged(
                    RECONCILE, checks := [judge(one) if one.name in MEASURED else one for one in record.checks]
                )
                return checks
            result = self.workspace.suites.judge(pipeline.reconcile.suite, record)
            self.recorder.judged(RECONCILE, result.checks, data_docs={pipeline.reconcile.suite: result.page})
        checks = list(result.checks)
        for name in pipeline.expectations if self.has_rows else ():
            with self.step(suite_step(name)), checked_rows(self.job, record) as rows, for_sqlalchemy(rows) as table:
                result = self.workspace.suites.validate(name, record, table, pipeline.masks)
                self.recorder.judged(suite_step(name), result.checks, data_docs={name: result.page})
            checks += result.checks
        return checks

    def check(self, check: SqlCheck, judge: "Judge | None" = None) -> Check:
        from tieout.steps.sql_checks import judge_rows, run_sql_check

        assert self.workspace
        with self.step(check.step):
            found, sql = run_sql_check(self.workspace.project, self.job, self.record, check, judge or judge_rows)
            self.recorder.judged(check.step, [found], sql)
        return found

    def finish(self, index: bool = True) -> RunRecord:
        if self.workspace and self.record.diff_files and self.record.ties_out:
            from tieout.runner.diff_files import delete_stored

            self.recorder.keep_diff_files(delete_stored(self.workspace.project, self.record))
        self.recorder.finish()
        if self.workspace:
            self.workspace.write_page(self.record, index)
        return self.record

    def _prepare(self, workspace: Workspace) -> None:
        """Finds a missing check before any row moves, and settles an earlier commit while the target can still tell."""
        from tieout.steps.sql_checks import check_file

        for check in self.job.pipeline.sql_checks:
            check_file(workspace.project, check.name)
        for earlier in workspace.history.summaries(self.job.pipeline.name, self.job.part, limit=2):
            if earlier.id != self.record.id and not earlier.published:
                with suppress(TieoutError):
                    if settle(recorder := Recorder.open(workspace.history, earlier.id), self.job.target_address):
                        recorder.finish()
                        workspace.write_page(recorder.record, index=False)
