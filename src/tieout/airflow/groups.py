"""The one builder behind both a DAG from YAML and a TaskGroup in a hand-written DAG."""

from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, BaseOperator, TaskGroup, task_group

from tieout.airflow import operators
from tieout.airflow.definition import Definition
from tieout.airflow.notifiers import TieoutNotifier
from tieout.config import yaml_file
from tieout.config.address import without_secrets
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.errors import ConfigError


@dataclass(frozen=True)
class Tasks:
    stage: operators.StageOperator | operators.GatherOperator
    publish: operators.PublishOperator


class Transfer(TaskGroup):  # type: ignore[misc,unused-ignore]
    """A pipeline's tasks. `table` and `before_publish` put checks of your own on its staged rows."""

    hop: Tasks | None = None

    @property
    def table(self) -> str:
        """The staged table, as a template for an operator's `table` or `sql`."""
        self._only().stage.names_table = True
        return f"{{{{ ti.xcom_pull(task_ids='{self._only().stage.task_id}', key='table') }}}}"

    def before_publish(self, *checks: BaseOperator) -> None:
        tasks = self._only()
        tasks.publish.may_restage = False
        for check in checks:
            tasks.stage >> check >> tasks.publish

    def _only(self) -> Tasks:
        if not self.hop:
            raise ConfigError(f"{self.group_id}: operators can be added to a transfer of one table. Use 'checks'.")
        return self.hop


def transfer(name: str, *, project: str | Path | None = None, day: str | None = None, **settings: Any) -> Transfer:
    """A TaskGroup that stages, reconciles and publishes. With no `settings`, they come from `dags/<name>.yaml`.

    `day` is the business day, as a template such as "{{ ds }}".
    """
    return _group(name, project, day, settings, {})


def reconcile(name: str, *, project: str | Path | None = None, day: str | None = None, **settings: Any) -> Transfer:
    """The same in `mode: verify`: it moves nothing, and goes behind a load that you already have."""
    return _group(name, project, day, settings, {"mode": "verify"})


def _group(
    name: str, project: str | Path | None, day: str | None, settings: dict[str, Any], fixed: dict[str, Any]
) -> Transfer:
    group = Transfer(group_id=name)
    found = Project.of_dag(group.dag.fileloc, project)
    if settings:
        pipeline = yaml_file.validate(Pipeline, {"name": name, **settings, **fixed})
    else:
        pipeline = found.pipeline(name).as_verify() if fixed else found.pipeline(name)
    with group:
        group.hop = add_tasks(Definition(found, pipeline, day, follows_a_load=bool(fixed)), alerts_itself=True)
    return group


def add_tasks(definition: Definition, alerts_itself: bool = False) -> Tasks | None:
    """Adds to the DAG or TaskGroup that is open. Gives the last hop's tasks, unless there are many tables."""
    pipeline, notifier = definition.pipeline, TieoutNotifier(definition.project.root)
    given = {"retries": pipeline.retries, "retry_delay": pipeline.retry_delay, "execution_timeout": pipeline.timeout}
    given |= {
        "pool": pipeline.pool,
        "owner": pipeline.owner,
        "on_failure_callback": notifier if alerts_itself else None,
    }
    common: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    last = common | ({"on_success_callback": notifier} if alerts_itself else {})
    if pipeline.source.tables:
        _add_mapped(definition, common, last)
        return None
    hops = []
    for part, hop in pipeline.hops().items():
        with TaskGroup(part) if part else nullcontext():
            hops.append(_add_table(definition, hop, common, last | {"outlets": _assets(hop)}, hop=part))
    for earlier, later in pairwise(hops):
        earlier.publish >> later.stage
    if pipeline.has_post_publish:
        hops[-1].publish >> operators.PostPublishOperator(task_id="afterwards", definition=definition, **common)
    return hops[-1]


def _add_table(
    definition: Definition,
    pipeline: Pipeline,
    common: dict[str, Any],
    last: dict[str, Any],
    hop: str | None = None,
    planned: Any = None,  # an XCom, which becomes a PlannedTable when the task runs
) -> Tasks:
    own: dict[str, Any] = common | {"definition": definition}
    stage: operators.StageOperator | operators.GatherOperator
    if pipeline.split:
        split = {"run_id": operators.SplitOperator(task_id="split", **own).output, **own}
        ranges = operators.RangeOperator.partial(task_id="range", **split).expand(index=list(range(pipeline.split)))
        ranges >> (stage := operators.GatherOperator(task_id="stage", **split))
    else:
        limit = {"max_active_tis_per_dag": pipeline.limits.tables_at_once} if pipeline.source.tables else {}
        stage = operators.StageOperator(task_id="stage", hop=hop, planned=planned, **own | limit)
    after: dict[str, Any] = own | {"run_id": stage.output}
    connection = pipeline.target.connection
    checks = [
        operators.ReconcileOperator(task_id="reconcile", suite=pipeline.reconcile.suite, **after),
        *(
            operators.StagedCheckOperator(task_id=check.step, check=check, connection=connection, **after)
            for check in pipeline.sql_checks
        ),
    ]
    name = "finish" if pipeline.mode == "verify" else "publish"
    publish = operators.PublishOperator(task_id=name, planned=planned, **after | last)
    stage >> checks >> publish
    return Tasks(stage, publish)


def _add_mapped(definition: Definition, common: dict[str, Any], last: dict[str, Any]) -> None:
    named, pipeline = common | {"map_index_template": "{{ table | default('') }}"}, definition.pipeline

    @task_group(group_id="table")
    def table(planned: Any) -> None:
        tasks = _add_table(definition, pipeline, named, named, planned=planned)
        if pipeline.limits.batch:
            operators.BatchSensor(task_id="wait", planned=planned, **common) >> tasks.stage

    plan = operators.PlanOperator(task_id="tables", definition=definition, **common)
    close = operators.CloseTablesOperator(
        task_id="close", definition=definition, tables=plan.output, outlets=_assets(pipeline), **last
    )
    table.expand(planned=plan.output) >> close


def _assets(pipeline: Pipeline) -> list[Asset]:
    """Named `connection/table`."""
    name = f"{without_secrets(pipeline.target.connection)}/{pipeline.target.table}"
    return [] if pipeline.mode == "verify" else [Asset(name=name, uri=f"tieout://{quote(name, safe='')}")]
