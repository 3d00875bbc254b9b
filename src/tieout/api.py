"""The functions of `tieout`. Each gives a run record; only work that could not be done raises."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal

from tieout.config import yaml_file
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.model.record import RunRecord, now
from tieout.model.selection import Progress, no_progress
from tieout.model.window import Period
from tieout.steps.job import Job

Names = str | Sequence[str]


def compare(
    source: str,
    source_table: str,
    target: str,
    target_table: str,
    key: Names | None = None,
    *,
    ignore: Names = (),
    where: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> RunRecord:
    """Compare two tables, and move nothing. `where` applies to both; `settings` are a pipeline's other keys."""
    ends = {
        "source": {"connection": source, "table": source_table, "where": where},
        "target": {"connection": target, "table": target_table, "where": where},
    }
    return _directly({"name": "compare", "mode": "verify", "key": key, **ends}, ignore, settings, progress)


def copy(
    source: str,
    source_table: str,
    target: str,
    target_table: str,
    key: Names | None = None,
    mode: Literal["replace", "merge"] = "replace",
    *,
    ignore: Names = (),
    where: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> RunRecord:
    """Copy a table, and publish it only if it ties out. `settings` are a pipeline's other keys."""
    ends = {
        "source": {"connection": source, "table": source_table, "where": where},
        "target": {"connection": target, "table": target_table},
    }
    return _directly({"name": "copy", "mode": mode, "key": key, **ends}, ignore, settings, progress)


def run(
    pipeline: str,
    date: date | str | None = None,
    *,
    project: Path | str | None = None,
    progress: Progress = no_progress,
) -> RunRecord:
    """Run a pipeline as its DAG would, with no scheduler: the same checks, record, pages and alerts."""
    from tieout.notify import announce
    from tieout.steps.recorded import run_job

    is_file = pipeline.lower().endswith((".yaml", ".yml"))
    found = Project.around(project or (pipeline if is_file else None))
    settings = found.pipeline(Path(pipeline).stem if is_file else pipeline)
    period = Period.day(_day(date), settings.timezone) if date else Period.day_before(now(), settings.timezone)
    record = run_job(found, Job(settings, period, Connections(found.root), backfill=bool(date), progress=progress))
    announce(found, [record])
    return _unless_in_error(record)


def publish(run: str, accept: str, *, project: Path | str | None = None) -> RunRecord:
    """Publish a run that did not tie out. The reason is recorded, and the run is never shown as a pass."""
    from tieout.notify import announce
    from tieout.steps.by_hand import publish_by_hand

    found = Project.around(project)
    record = publish_by_hand(found, run, accept)
    if record.published:
        announce(found, [record])
    return record


def init(folder: Path | str = ".") -> list[Path]:
    """Write the starter project, with sample databases. Gives the files written; one that exists is left alone."""
    from tieout.showcase.starter import write_starter

    return write_starter(Path(folder))


def demo(folder: Path | str = "tieout-demo") -> list[RunRecord]:
    """Run the starter's pipelines in Airflow, on embedded databases."""
    from tieout.showcase.demo import run_demo

    return run_demo(Path(folder))


def _directly(given: dict[str, Any], ignore: Names, settings: Mapping[str, Any], progress: Progress) -> RunRecord:
    from tieout.steps.direct import run_directly

    if lacking := settings.keys() & {"checks", "expectations"}:
        raise ConfigError(f"'{lacking.pop()}' needs a project. Put it in a pipeline, and use `run`.")
    given["reconcile"] = {"ignore": ignore}
    for name, value in settings.items():
        name = name.removesuffix("_settings")
        given[name] = given[name] | value if isinstance(given.get(name), dict) else value
    pipeline = yaml_file.validate(Pipeline, given)
    return _unless_in_error(run_directly(Job(pipeline, Period.day_before(now(), pipeline.timezone), progress=progress)))


def _day(given: date | str) -> date:
    try:
        return date.fromisoformat(str(given)[:10] if isinstance(given, date) else given)
    except ValueError:
        raise ConfigError(f"'{given}' is not a date. Write it as YYYY-MM-DD.") from None


def _unless_in_error(record: RunRecord) -> RunRecord:
    if record.verdict == "error" and record.errors:
        fault = record.errors[0]
        error = (TransientError if fault.transient else TieoutError)(fault.message)
        error.record = record
        raise error
    return record
