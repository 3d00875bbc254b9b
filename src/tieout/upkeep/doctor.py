"""Finding what commonly breaks an installation, before the night's run does."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal
from zoneinfo import available_timezones

from tieout.config.connections import Connections
from tieout.config.machine import airflow_home, airflow_is_set_up, report_zone, retention, spill_folder
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.engines import probe
from tieout.engines.sql.timeouts import answer_seconds, lock_seconds
from tieout.errors import ConfigError, ErrorKind, TieoutError, kind_of
from tieout.history import History
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import now
from tieout.notify.settings import SETTINGS_FILE, read_settings
from tieout.quality.suites import check_suite
from tieout.report import store
from tieout.runner.plan import list_tables
from tieout.steps.sql_checks import check_file
from tieout.upkeep.in_airflow import ask_airflow

_DATABASE = "Airflow's database"
_FIXES = {
    ErrorKind.PERMISSION: "Correct the connection's user and password, or grant that right to its user.",
    **dict.fromkeys([ErrorKind.NETWORK, ErrorKind.TIMEOUT], "Check the host and port, and that the server is up."),
}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "problem"]
    subject: str
    detail: str = ""
    fix: str = ""  # empty where the detail says what to do


def examined(subject: str, look: Callable[[], object]) -> Finding:
    """Run one check. `look` raises for a problem, and may return a remark to show beside "ok"."""
    try:
        remark = look()
    except (TieoutError, OSError) as error:
        return Finding("problem", subject, str(error), _FIXES.get(kind_of(error), ""))
    return Finding("ok", subject, remark if isinstance(remark, str) else "")


def examine(project: Project, only: Sequence[str] = ()) -> Iterator[Finding]:
    """The installation, then the pipelines named in `only` or else all, then Airflow."""
    yield from _installation(project)
    names = list(dict.fromkeys(only or [path.stem for path in project.pipeline_files()]))
    if not names:
        yield Finding("problem", "pipelines", f"there are none in {project.root / 'dags'}", "Run `tieout init`.")
    pools: dict[str, str] = {}
    for name in names:
        try:
            pipeline = project.pipeline(name)
        except (TieoutError, OSError) as error:
            yield Finding("problem", name, str(error))
            continue
        pools |= {pipeline.pool: name} if pipeline.pool else {}
        yield from _pipeline(project, pipeline)
    yield from _airflow(project.root / "dags", pools)


def _installation(project: Project) -> Iterator[Finding]:
    yield examined("history store", partial(_try_history, project))
    yield examined("report store", partial(_try_reports, project))
    yield examined("spill folder", partial(_try_spill, spill_folder()))
    yield examined("time zones", _try_zones)
    yield examined("environment", lambda: (lock_seconds(), answer_seconds(), retention()))
    yield examined(SETTINGS_FILE, partial(read_settings, project))


def _try_history(project: Project) -> None:
    history = History(project.history_url)
    history.summaries(limit=1)
    if history.is_local:
        probe.try_folder(Path(Connections().address(project.history_url).database).parent)


def _try_reports(project: Project) -> None:
    pages = store.open_store(project)
    store.base_url(project)
    pages.write("doctor.html", "")
    pages.delete("doctor.html")


def _try_spill(folder: Path) -> None:
    if not folder.is_dir():
        raise ConfigError(f"{folder} does not exist. Create it, or change TIEOUT_SPILL_DIR.")
    probe.try_folder(folder)


def _try_zones() -> None:
    if not available_timezones():
        raise ConfigError("This machine has no time zone database. Run `pip install tzdata`.")
    report_zone()


def _pipeline(project: Project, pipeline: Pipeline) -> Iterator[Finding]:
    whole = Job(pipeline, Period.day_before(now(), pipeline.timezone), Connections(project.root))
    yield examined(f"{pipeline.name}: source", partial(_try_source, whole))
    for part, hop in pipeline.hops().items():
        name = " ".join(filter(None, (pipeline.name, part)))
        yield examined(f"{name}: target", partial(_try_target, whole, part))
        for suite in (hop.reconcile.suite, *hop.expectations):
            yield examined(f"{name}: suite {suite}", partial(check_suite, project, suite))
        for check in hop.checks:
            yield examined(f"{name}: check {check.name}", partial(check_file, project, check.name))
    if pipeline.transform and pipeline.transform.python:
        file = pipeline.transform.python.rpartition(":")[0]
        yield examined(f"{pipeline.name}: transform", partial(project.file, file))
    if pipeline.dashboard:
        yield examined(f"{pipeline.name}: dashboard", partial(project.file, f"dashboards/{pipeline.dashboard}.yaml"))


def _try_source(whole: Job) -> str | None:
    job = whole.for_part(list_tables(whole)[0] if whole.pipeline.source.tables else next(iter(whole.pipeline.hops())))
    return probe.try_reading(job.source_address, job.source)


def _try_target(whole: Job, part: str | None) -> str | None:
    if whole.pipeline.source.tables:
        try:
            part = list_tables(whole)[0]
        except TieoutError:  # the source's own finding says why
            part = "table"
    job = whole.for_part(part)
    if job.pipeline.mode == "verify":
        return probe.try_reading(job.target_address, job.target)
    return probe.try_writing(job.target_address, job.destination, job.pipeline.mode)


def _airflow(dags: Path, pools: Mapping[str, str]) -> Iterator[Finding]:
    """`pools` gives a pipeline for each pool that is named."""
    if not airflow_is_set_up():
        yield Finding("note", "Airflow", f"not set up in {airflow_home()}", "To schedule runs, set AIRFLOW_HOME.")
        return
    if not (facts := ask_airflow(dags)):
        yield Finding("problem", "Airflow", "it does not start, or does not answer", "Run `airflow info` to see why.")
        return
    if facts["database"] == "ok":
        yield Finding("ok", _DATABASE)
        for pool, pipeline in pools.items():
            if pool in facts["pools"]:
                yield Finding("ok", f"pool {pool}")
            else:
                fix = f"Run `airflow pools set {pool} 4 Tieout`."
                yield Finding("problem", f"pool {pool}", f"it does not exist, so {pipeline} would fail", fix)
    elif facts["database"] == "unmigrated":
        yield Finding("problem", _DATABASE, "its tables are missing or out of date", "Run `airflow db migrate`.")
    else:
        yield Finding("problem", _DATABASE, "it cannot be reached", "Run `airflow db check` to see why.")
    for file, error in facts["errors"].items():
        reason = re.sub(r"(://[^:/@\s]*:)\S*@", r"\1***@", error.strip().splitlines()[-1])
        fix = "Give one of the two DAGs another id." if "also found in" in reason else "Correct the file."
        yield Finding("problem", f"DAG file {Path(file).name}", reason, fix)
    if not facts["errors"]:
        yield Finding("ok", "DAG files", f"{facts['dags']} DAGs")
    if not dags.resolve().is_relative_to(Path(facts["folder"]).resolve()):
        fix = f"Unless a DAG bundle holds this project, set AIRFLOW__CORE__DAGS_FOLDER={dags}."
        yield Finding("note", "Airflow's DAG folder", f"it is {facts['folder']}", fix)
