"""A listener in the scheduler, which makes a run fail whose pool does not exist.

Airflow would leave its tasks waiting for ever, and only the scheduler can see the pools. So it moves those tasks to the
default pool, and names the missing one in the run's conf, where they find it and fail before any work.
"""

from typing import Any

from airflow.listeners import hookimpl

from tieout.airflow.definition import MISSING_POOLS

_DEFAULT = "default_pool"


@hookimpl
def on_dag_run_running(dag_run: Any) -> None:
    from airflow.models.pool import Pool
    from sqlalchemy import select
    from sqlalchemy.orm import object_session

    tasks = dag_run.dag.tasks if dag_run.dag else ()
    pools = {task.task_id: task.pool for task in tasks if task.pool != _DEFAULT and _is_tieouts(task)}
    if not (pools or MISSING_POOLS in (dag_run.conf or {})) or not (session := object_session(dag_run)):
        return
    known = set(session.scalars(select(Pool.pool)))
    missing = {task_id: pool for task_id, pool in pools.items() if pool not in known}
    others = {key: value for key, value in (dag_run.conf or {}).items() if key != MISSING_POOLS}
    dag_run.conf = others | ({MISSING_POOLS: sorted(set(missing.values()))} if missing else {})
    for instance in dag_run.get_task_instances(session=session) if missing else ():
        if instance.task_id in missing:
            instance.pool = _DEFAULT


def _is_tieouts(task: Any) -> bool:
    return str(getattr(task, "_task_module", "")).startswith("tieout.")
