"""What only Airflow knows. It is asked in a process of its own, as importing it takes over logging and signals."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

_SECONDS = 120


def ask_airflow(dags: Path) -> dict[str, Any] | None:
    try:
        command = [sys.executable, "-P", "-m", __name__, str(dags)]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return next((json.loads(line) for line in answer.stdout.splitlines() if line.startswith('{"database"')), None)


def _facts(dags: str) -> dict[str, Any]:
    from airflow.configuration import conf
    from airflow.models.pool import Pool
    from airflow.utils.db import check_migrations
    from sqlalchemy.exc import SQLAlchemyError

    try:
        from airflow.dag_processing.dagbag import DagBag
    except ImportError:  # Airflow 3.1
        from airflow.models.dagbag import DagBag  # type: ignore[no-redef]

    database, pools = "ok", []
    try:
        check_migrations(1)  # type: ignore[no-untyped-call]
        pools = [pool.pool for pool in Pool.get_pools()]
    except TimeoutError:
        database = "unmigrated"
    except SQLAlchemyError:
        database = "unreachable"
    sys.path.append(dags)
    bag = DagBag(dags)
    found = {"errors": bag.import_errors, "dags": len(bag.dags), "folder": conf.get("core", "dags_folder")}
    return {"database": database, "pools": pools, **found}


if __name__ == "__main__":
    print("\n" + json.dumps(_facts(sys.argv[1])))
