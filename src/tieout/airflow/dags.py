"""DAGs from pipeline files."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

import pendulum
import yaml
from airflow.sdk import DAG, BaseOperator, Param

from tieout.airflow.base import runtime
from tieout.airflow.compat import CronDataIntervalTimetable
from tieout.airflow.definition import Definition
from tieout.airflow.groups import add_tasks
from tieout.airflow.links import RunPageLink
from tieout.airflow.notifiers import TieoutNotifier
from tieout.config import yaml_file
from tieout.config.address import without_secrets
from tieout.config.pipeline import ONCE, Scheduled
from tieout.config.project import Project, pipeline_files, read_pipeline, salvage_schedule
from tieout.errors import ConfigError

_LONG_AGO = date(2020, 1, 1)  # without catch-up, a start date only has to be in the past


def dag_from_file(path: str | Path, project: Project | None = None) -> DAG:
    path = Path(path)
    pipeline, project = read_pipeline(path), project or Project.of_dag(path)
    about = "The business day. Default: the data interval if you type one, or else the day before the logical date."
    params = {"date": Param(None, type=["null", "string"], format="date", description=about)}
    params["repair"] = Param(
        False, type="boolean", description="Compare the whole selection, and apply the difference."
    )
    if pipeline.source.tables:
        params["again"] = Param(False, type="boolean", description="Also the tables that are done for that day.")
    verb = "Checks {1} against {0}." if pipeline.mode == "verify" else "Moves {0} to {1}, if it ties out."
    described = pipeline.model_copy(update={"description": pipeline.description or verb.format(*pipeline.route)})
    with _dag(described, project, params=params, doc_md=_docs(path)) as dag:
        add_tasks(Definition(project, pipeline))
    # Or else Airflow does, and reports a fault against the file that holds all the DAGs.
    dag.validate()  # type: ignore[no-untyped-call]
    return dag


def dags_from_folder(folder: str | Path) -> dict[str, DAG]:
    """One DAG for each YAML file. A file with a mistake gives a DAG that fails and says why, and hides no other."""
    files, project, dags = pipeline_files(Path(folder)), Project.of_dag(folder), {}
    counts = Counter(path.stem for path in files)
    for path in files:
        try:
            if counts[path.stem] > 1:
                project.pipeline(path.stem)  # raises, naming both files
            dag = dag_from_file(path, project)
        except (ConfigError, OSError) as error:
            dag = _broken(path, project, str(error))
        except Exception as error:
            dag = _broken(path, project, f"{path}: Airflow does not accept this pipeline: {error}")
        dags[f"tieout_{dag.dag_id}"] = dag
    return dags


def _dag(settings: Scheduled, project: Project, **more: Any) -> DAG:
    schedule: Any = settings.schedule
    if schedule not in (None, ONCE):
        schedule = CronDataIntervalTimetable(schedule, settings.timezone)  # a plain cron line gives an empty interval
    first, notifier = settings.start_date or _LONG_AGO, TieoutNotifier(project.root)
    return DAG(
        settings.name,
        description=_storable(settings.description or ""),
        schedule=schedule,
        start_date=pendulum.datetime(first.year, first.month, first.day, tz=settings.timezone),
        catchup=settings.catchup,
        max_active_runs=1,  # a second run on one target would be refused as out of date
        dagrun_timeout=settings.timeout,
        tags={"tieout", *settings.tags},
        on_failure_callback=notifier,
        on_success_callback=notifier,
        auto_register=False,
        **more,
    )


def _docs(path: Path) -> str:
    """The file's settings as a block of code. Comments, passwords and headers are left out, as they may be secret."""

    def shown(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: "***" if key == "headers" else shown(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [shown(inner) for inner in value]
        return without_secrets(value) if key == "connection" else value

    settings = yaml.safe_dump(shown(yaml_file.Document(path).read()), sort_keys=False, allow_unicode=True, width=120)
    return _as_code(f"# {path.name}\n{settings}", "yaml")


def _as_code(text: str, language: str = "") -> str:
    fence = "`" * max(len(run) + 1 for run in ["``", *re.findall("`+", text)])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


class MistakeOperator(BaseOperator):
    operator_extra_links = (RunPageLink(),)

    def __init__(self, *, project: Project, settings: Scheduled, mistake: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project, self.settings, self.mistake = project, settings, mistake

    def execute(self, context: Any) -> None:
        with runtime.fail_unless_transient():
            runtime.report_mistake(self.project, self.settings, self.mistake, context)


def _broken(path: Path, project: Project, mistake: str) -> DAG:
    """It keeps its schedule, so that the night's run fails and alerts, and can be cleared once the file is mended."""
    settings = salvage_schedule(path)
    shown = {"description": f"BROKEN: {mistake}", "tags": ("broken", *settings.tags)}
    more = {"doc_md": _as_code(_storable(mistake)), "dag_display_name": f"{settings.name} (BROKEN FILE)"}
    with _dag(settings.model_copy(update=shown), project, **more) as dag:
        MistakeOperator(task_id="mistake_in_the_file", project=project, settings=settings, mistake=mistake)
    return dag


def _storable(text: str) -> str:
    """Airflow's database may refuse a NUL or half a surrogate pair, and then stores no DAG of the folder."""
    return re.sub("[\0\ud800-\udfff]", "?", text)[:2000]
