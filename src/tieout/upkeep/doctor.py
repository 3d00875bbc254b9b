"""Finding what commonly breaks an installation, before the night's run does."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from zoneinfo import available_timezones

from tieout.config.connections import Connections
from tieout.config.machine import spill_folder
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.engines import probe
from tieout.engines.sql.timeouts import answer_seconds, lock_seconds
from tieout.errors import ConfigError, TieoutError
from tieout.history import History
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.record import now
from tieout.notify.settings import SETTINGS_FILE, read_settings
from tieout.quality.suites import check_suite
from tieout.report import settings, store
from tieout.runner.plan import list_tables
from tieout.steps.sql_checks import check_file
from tieout.upkeep.findings import Finding, examined
from tieout.upkeep.in_airflow import airflow_findings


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
    yield from airflow_findings(project.root / "dags", pools)


def _installation(project: Project) -> Iterator[Finding]:
    yield examined("history store", partial(_try_history, project))
    yield examined("report store", partial(_try_reports, project))
    yield examined("spill folder", partial(_try_spill, spill_folder()))
    yield examined("time zones", _try_zones)
    yield examined("environment", lambda: (lock_seconds(), answer_seconds(), settings.retention()))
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
    settings.zone()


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
