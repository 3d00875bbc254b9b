"""DAGs from pipeline files."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

import pendulum
from airflow.sdk import DAG, BaseOperator, Param

from tieout.airflow.base import Definition
from tieout.airflow.compat import AirflowFailException, CronDataIntervalTimetable
from tieout.airflow.groups import add_tasks
from tieout.airflow.notifiers import TieoutNotifier
from tieout.config import yaml_file
from tieout.config.pipeline import ONCE, Scheduled
from tieout.config.project import Project, pipeline_files, read_pipeline
from tieout.errors import ConfigError

_LONG_AGO = date(2020, 1, 1)  # without catch-up, a start date only has to be in the past


def dag_from_file(path: str | Path, project: Project | None = None) -> DAG:
    path = Path(path)
    pipeline, project = read_pipeline(path), project or Project.of_dag(path)
    params = {"date": Param(None, type=["null", "string"], format="date", description="The business day to cover.")}
    params["repair"] = Param(
        False, type="boolean", description="Compare the whole selection, and apply the difference."
    )
    if pipeline.source.tables:
        params["again"] = Param(False, type="boolean", description="Also the tables that are done for that day.")
    with _dag(pipeline, project, params=params) as dag:
        add_tasks(Definition(project, pipeline))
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
        dags[f"tieout_{dag.dag_id}"] = dag
    return dags


def _dag(settings: Scheduled, project: Project, **more: Any) -> DAG:
    schedule: Any = settings.schedule
    if schedule not in (None, ONCE):
        schedule = CronDataIntervalTimetable(schedule, settings.timezone)  # a plain cron line gives an empty interval
    first, notifier = settings.start_date or _LONG_AGO, TieoutNotifier(project.root)
    return DAG(
        settings.name,
        description=settings.description,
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


class MistakeOperator(BaseOperator):
    def __init__(self, *, mistake: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mistake = mistake

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.mistake)


def _broken(path: Path, project: Project, mistake: str) -> DAG:
    """It keeps its schedule where that can be read, so that the night's run alerts and does not just go missing."""
    name = re.sub(r"[^\w-]", "_", path.stem)[:100]
    try:
        given = {key: value for key, value in yaml_file.Document(path).read().items() if key in Scheduled.model_fields}
        settings = yaml_file.validate(Scheduled, given | {"name": name})
    except (ConfigError, OSError, AttributeError):
        settings = Scheduled.model_construct(name=name)
    with _dag(settings.model_copy(update={"description": mistake[:2000], "tags": ("broken",)}), project) as dag:
        MistakeOperator(task_id="mistake_in_the_file", mistake=mistake)
    return dag
