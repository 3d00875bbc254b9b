"""Planting known faults in a scratch copy of a pipeline's rows, to see which of them its checks catch."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal
from unittest.mock import patch

from tieout.config.ends import SourceSettings, TargetSettings
from tieout.config.machine import spill_folder
from tieout.config.pipeline import Pipeline, suite_step
from tieout.config.project import Project
from tieout.config.reconciliation import Reconciliation
from tieout.engines.scratch import scratch_engine, scratch_url
from tieout.errors import ConfigError, TieoutError, suggestion
from tieout.model.check import MEASURED, Check
from tieout.model.job import Job, TableJob
from tieout.model.record import RunRecord
from tieout.model.selection import Selection, no_progress
from tieout.notify.sample_alerts import SendResult, send_samples
from tieout.notify.settings import read_settings
from tieout.report.store import STORE_VARIABLE
from tieout.runner.local import execute
from tieout.runner.plan import Plan, list_tables
from tieout.runner.table_run import Workspace
from tieout.upkeep.planting import CLEAN, PLANTED, PlantedFault, faults

_OF_THE_TRANSFER = ("window", "incremental", "lag", "names", "transform", "split", "values", "then", "limits")


@dataclass(frozen=True)
class DrillResult:
    fault: str
    column: str | None
    result: Literal["stopped", "warned", "missed", "not planted"]
    by: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Drill:
    source: str
    rows: int
    outcomes: list[DrillResult]
    left_out: list[str]
    alerts: list[SendResult]

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        results = {one.result for one in self.outcomes} | {trial.result for trial in self.alerts}
        return "fail" if results & {"missed", "failed"} else "pass"


def drill(project: Project, whole: Job, part: str | None = None, alert: bool = True) -> Drill:
    """The source is read once. The target is never opened, and no run is recorded."""
    job = whole.for_part(_part(whole, part))
    with _scratch_state() as folder:
        url = scratch_url(folder)
        copied = _copy(job, url)
        with scratch_engine(job.connections.address(url)) as database:
            planned = list(faults(database.source(Selection(CLEAN)), copied.key, job.pipeline.reconcile))
        trial, workspace = _comparison(job, url, copied.key), Workspace(project)
        baseline = _tried(workspace, trial, PlantedFault("none", None, f"SELECT count(*) FROM {PLANTED}"))
        assert baseline
        trial, left_out = _without_the_unusable(trial, baseline)
        outcomes = []
        for place, fault in enumerate(planned):
            job.progress("Faults", place, len(planned))
            outcomes.append(_outcome(fault, _tried(workspace, trial, fault), baseline))
    alerts = _alerts(project, job.pipeline) if alert else []
    return Drill(copied.source, copied.rows.source or 0, outcomes, left_out, alerts)


def _part(job: Job, wanted: str | None) -> str | None:
    parts = list_tables(job) if job.pipeline.source.tables else list(filter(None, job.pipeline.hops()))
    if wanted and wanted not in parts:
        raise ConfigError(f"{job.pipeline.name} has no table or hop '{wanted}'.{suggestion(wanted, parts)}")
    return wanted or next(iter(parts), None)


@contextmanager
def _scratch_state() -> Iterator[Path]:
    """The stores are found through the environment, so that is where they are swapped."""
    with tempfile.TemporaryDirectory(dir=spill_folder()) as folder:
        elsewhere = {"TIEOUT_STATE_DIR": folder, "TIEOUT_HISTORY_URL": "", STORE_VARIABLE: ""}
        with patch.dict(os.environ, elsewhere):
            yield Path(folder)


def _run(job: TableJob, workspace: Workspace | None = None) -> RunRecord:
    return execute(Plan(job, [[job]]), workspace).records[0]


def _copy(job: TableJob, url: str) -> RunRecord:
    target = TargetSettings(connection=url, table=CLEAN, undo=timedelta(0), partition=job.pipeline.target.partition)
    strict = Reconciliation(mask=job.pipeline.reconcile.mask)
    changes = {"target": target, "mode": "replace", "reconcile": strict, "lag": None}
    record = _run(replace(job, pipeline=job.pipeline.model_copy(update=changes)))
    if not record.published:
        failed = ", ".join(_named(check) for check in record.checks if check.status == "fail")
        raise TieoutError(record.errors[0].message if record.errors else f"The scratch copy differs in {failed}.")
    if not record.rows.source:
        raise ConfigError(f"{record.source} has no rows to plant a fault in. Choose a day with --date.")
    return record


def _comparison(job: TableJob, url: str, key: tuple[str, ...]) -> TableJob:
    """The pipeline's own checks, between the clean copy and the one with a fault."""
    plain = {name: Pipeline.model_fields[name].get_default(call_default_factory=True) for name in _OF_THE_TRANSFER}
    source = SourceSettings(connection=url, table=CLEAN)
    ends = {"source": source, "target": TargetSettings(connection=url, table=PLANTED)}
    pipeline = job.pipeline.model_copy(update=plain | ends | {"mode": "verify", "key": key})
    optional = (*job.optional_columns, *pipeline.reconcile.mask)  # the copy has already found them
    return replace(job, pipeline=pipeline, progress=no_progress, optional_columns=optional)


def _tried(workspace: Workspace, trial: TableJob, fault: PlantedFault) -> RunRecord | None:
    """None if the fault found no row to change."""
    if not fault.statement:
        return None
    with scratch_engine(trial.target_address) as database:
        ((changed,),) = database.session.execute(f"CREATE OR REPLACE TABLE {PLANTED} AS FROM {CLEAN}", fault.statement)
    if not changed:
        return None
    record = _run(trial, workspace)
    own = {check.step for check in trial.pipeline.checks} | set(map(suite_step, trial.pipeline.expectations))
    if lasting := [error for error in record.errors if error.step not in own or (error.setup and not error.place)]:
        raise TieoutError(lasting[0].message)
    return record


def _without_the_unusable(trial: TableJob, baseline: RunRecord) -> tuple[TableJob, list[str]]:
    """A SQL check may need the target's dialect, or its other tables."""
    broken = {error.step for error in baseline.errors}
    checks = tuple(check for check in trial.pipeline.checks if check.step not in broken)
    left_out = [f"{error.step}, which cannot run on the scratch copy" for error in baseline.errors]
    for check in baseline.checks:
        if check.status != "pass":
            why = "cannot run on the scratch copy" if check.status == "error" else "objects to the clean rows too"
            left_out.append(f"{_named(check)}, which {why}")
    pipeline = trial.pipeline.model_copy(update={"checks": checks})
    return replace(trial, pipeline=pipeline), list(dict.fromkeys(left_out))


def _outcome(fault: PlantedFault, record: RunRecord | None, baseline: RunRecord) -> DrillResult:
    if not record:
        return DrillResult(fault.name, fault.column, "not planted")
    known = {(_named(check), check.column, check.status) for check in baseline.checks}
    new = [check for check in record.checks if (_named(check), check.column, check.status) not in known]
    for status, result in (("fail", "stopped"), ("warn", "warned")):
        if by := list(dict.fromkeys(_named(check) for check in new if check.status == status)):
            return DrillResult(fault.name, fault.column, result, by)  # type: ignore[arg-type]
    return DrillResult(fault.name, fault.column, "missed")


def _named(check: Check) -> str:
    return check.name if check.name in MEASURED else f"{check.name} {check.part}"


def _alerts(project: Project, pipeline: Pipeline) -> list[SendResult]:
    """To the channels that a real failure of this pipeline would reach."""
    settings, owners = read_settings(project), (pipeline.owner,) if pipeline.owner else ()
    channels = [
        channel
        for channel in settings.channels
        if any(route.covers(pipeline.name, pipeline.tags, owners) for route in settings.routes_to(channel, "failure"))
    ]
    if not channels:
        return [
            SendResult("none", "failed", "no route in notifiers/alerts.yaml sends this pipeline's failures anywhere")
        ]
    trials = send_samples(project, channels)
    return [
        replace(trial, result="failed") if trial.result == "off" else trial
        for trial in trials
        if trial.result != "off" or not settings.channels[trial.channel].optional
    ]
