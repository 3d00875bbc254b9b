"""The one builder behind both a DAG from YAML and a TaskGroup in a hand-written DAG."""

from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, BaseOperator, TaskGroup, task_group

from tieout.airflow import many, operators, ranges
from tieout.airflow.notifiers import TieoutNotifier
from tieout.airflow.running import Work
from tieout.config import yaml_file
from tieout.config.address import without_secrets
from tieout.config.pipeline import Pipeline
from tieout.config.project import Project
from tieout.errors import ConfigError


@dataclass(frozen=True)
class Tasks:
    stage: BaseOperator
    publish: BaseOperator


class Transfer(TaskGroup):  # type: ignore[misc,unused-ignore]
    """A pipeline's tasks. `table` and `before_publish` put checks of your own on its staged rows."""

    hop: Tasks | None = None

    @property
    def table(self) -> str:
        """The staged table, as a template for an operator's `table` or `sql`."""
        return f"{{{{ ti.xcom_pull(task_ids='{self._only().stage.task_id}', key='table') }}}}"

    def before_publish(self, *checks: BaseOperator) -> None:
        tasks = self._only()
        for check in checks:
            tasks.stage >> check >> tasks.publish

    def _only(self) -> Tasks:
        if not self.hop:
            raise ConfigError(f"{self.group_id}: operators can be added to a transfer of one table. Use 'checks'.")
        return self.hop


def transfer(name: str, *, project: str | Path | None = None, **settings: Any) -> Transfer:
    """A TaskGroup that stages, reconciles and publishes. With no `settings`, they come from `dags/<name>.yaml`."""
    group = Transfer(group_id=name)
    found = Project.around(project) if project else Project.of_dag(group.dag.fileloc)
    pipeline = yaml_file.validate(Pipeline, {"name": name, **settings}) if settings else found.pipeline(name)
    with group:
        group.hop = add_tasks(Work(found, pipeline), alerts_itself=True)
    return group


def reconcile(name: str, *, project: str | Path | None = None, **settings: Any) -> Transfer:
    """A TaskGroup that moves nothing, to go behind a transfer that you already have."""
    return transfer(name, project=project, **settings, mode="verify")


def add_tasks(work: Work, alerts_itself: bool = False) -> Tasks | None:
    """Adds to the DAG or TaskGroup that is open. Gives the last hop's tasks, unless there are many tables."""
    pipeline, notifier = work.pipeline, TieoutNotifier(work.project.root)
    given = {"retries": pipeline.retries, "retry_delay": pipeline.retry_delay, "execution_timeout": pipeline.timeout}
    given |= {
        "pool": pipeline.pool,
        "owner": pipeline.owner,
        "on_failure_callback": notifier if alerts_itself else None,
    }
    common: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    last = common | ({"on_success_callback": notifier} if alerts_itself else {})
    if pipeline.source.tables:
        _add_mapped(work, common, last)
        return None
    hops = []
    for part, hop in pipeline.hops().items():
        with TaskGroup(part) if part else nullcontext():
            hops.append(_add_table(work, hop, part, common, last | {"outlets": _assets(hop)}))
    for earlier, later in pairwise(hops):
        earlier.publish >> later.stage
    if pipeline.dashboard or pipeline.target.purge_after is not None:
        hops[-1].publish >> operators.AfterwardsOperator(task_id="afterwards", work=work, **common)
    return hops[-1]


def _add_table(work: Work, pipeline: Pipeline, part: Any, common: dict[str, Any], last: dict[str, Any]) -> Tasks:
    limit: dict[str, Any] = {"max_active_tis_per_dag": pipeline.limits.tables_at_once} if pipeline.source.tables else {}
    if pipeline.split:
        stage = ranges.add_ranges(work, pipeline.split, common)
    else:
        stage = operators.StageOperator(task_id="stage", work=work, part=part, **common, **limit)
    after: dict[str, Any] = {"work": work, "stage": stage}
    checks = [
        operators.ReconcileOperator(task_id="reconcile", suite=pipeline.reconcile.suite, **after, **common),
        *(
            operators.StagedCheckOperator(
                task_id=check.step, check=check, connection=pipeline.target.connection, **after, **common
            )
            for check in pipeline.sql_checks
        ),
    ]
    publish = operators.PublishOperator(task_id="finish" if pipeline.mode == "verify" else "publish", **after, **last)
    stage >> checks >> publish
    return Tasks(stage, publish)


def _add_mapped(work: Work, common: dict[str, Any], last: dict[str, Any]) -> None:
    named = common | {"map_index_template": "{{ table | default('') }}"}

    @task_group(group_id="table")
    def table(part: Any) -> None:
        tasks = _add_table(work, work.pipeline, part, named, named)
        if work.pipeline.limits.batch:
            many.BatchSensor(task_id="wait", part=part, **common) >> tasks.stage

    listing = many.ListTablesOperator(task_id="tables", work=work, **common)
    close = many.CloseTablesOperator(
        task_id="close", work=work, tables=listing.output, outlets=_assets(work.pipeline), **last
    )
    table.expand(part=listing.output) >> close


def _assets(pipeline: Pipeline) -> list[Asset]:
    """Named `connection/table`."""
    name = f"{without_secrets(pipeline.target.connection)}/{pipeline.target.table}"
    return [] if pipeline.mode == "verify" else [Asset(name=name, uri=f"tieout://{quote(name, safe='')}")]
