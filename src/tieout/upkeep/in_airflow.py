"""What only Airflow knows. It is asked in a process of its own, as importing it takes over logging and signals."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tieout.config.machine import airflow_home, airflow_is_set_up
from tieout.upkeep.findings import Finding

_SECONDS = 120
_DATABASE = "Airflow's database"


def airflow_findings(dags: Path, pools: Mapping[str, str]) -> Iterator[Finding]:
    """`pools` gives a pipeline for each pool that is named."""
    if not airflow_is_set_up():
        yield Finding("note", "Airflow", f"not set up in {airflow_home()}", "To schedule runs, set AIRFLOW_HOME.")
        return
    if not (facts := _asked(dags)):
        yield Finding("problem", "Airflow", "it does not start, or does not answer", "Run `airflow info` to see why.")
        return
    if facts["database"] == "ok":
        yield Finding("ok", _DATABASE)
        for pool, pipeline in pools.items():
            if pool in facts["pools"]:
                yield Finding("ok", f"pool {pool}")
            else:
                fix = f"Run `airflow pools set {pool} 4 Tieout`."
                yield Finding("problem", f"pool {pool}", f"it does not exist, so {pipeline} would wait for ever", fix)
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


def _asked(dags: Path) -> dict[str, Any] | None:
    try:
        command = [sys.executable, "-P", "-m", __name__, str(dags)]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return next((json.loads(line) for line in answer.stdout.splitlines() if line.startswith('{"database"')), None)


def _facts(dags: str) -> dict[str, Any]:
    from airflow.configuration import conf
    from airflow.dag_processing.dagbag import DagBag
    from airflow.models.pool import Pool
    from airflow.utils.db import check_migrations
    from sqlalchemy.exc import SQLAlchemyError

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
