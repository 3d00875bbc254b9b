"""The same jobs through the command, Python and a DAG, and the cost of small work."""

import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.bench import TIEOUT, Bench, Task, Timing, heading, row, tool

FLIGHTS = {
    **dict.fromkeys(["year", "month", "day", "dep_time", "sched_dep_time", "dep_delay", "arr_time"], "smallint"),
    "sched_arr_time": "smallint",
    "arr_delay": "smallint",
    "carrier": "char(2)",
    "flight": "smallint",
    "tailnum": "varchar(6)",
    "origin": "char(3)",
    "dest": "char(3)",
    **dict.fromkeys(["air_time", "distance", "hour", "minute"], "smallint"),
    "time_hour": "datetime",
}
DAG_TEST = """import sys
from airflow.dag_processing.dagbag import DagBag
sys.exit(DagBag("dags").dags[sys.argv[1]].test().state != "success")"""
PARSE = """import time, airflow.sdk, airflow.providers.common.sql.operators.sql
started = time.perf_counter()
from tieout.airflow import dags_from_folder
assert len(dags_from_folder("many")) == 200
print(f"{time.perf_counter() - started:.2f} s")"""


def run(bench: Bench) -> None:
    from support.airflow import Airflow

    from tieout.config.project import STARTER

    bench.load_orders()
    _load_flights(bench)
    (dags := bench.folder / "dags").mkdir()
    (dags / "tieout_dags.py").write_text((STARTER / "dags/tieout_dags.py").read_text())
    airflow = Airflow(bench.folder / "airflow", dags).prepared()
    airflow.connect(erp=bench.mysql.url, reporting=bench.postgres.url)
    source, target = bench.mysql.url, bench.postgres.url
    bench.mysql.sql("create table small like orders; insert into small select * from orders limit 1000")
    heading("Table", "`tieout copy`", "`tieout.copy`", "`tieout run`", "DAG, by `dag.test()`")
    for table in ("small", "flights", "orders"):
        (dags / f"{table}.yaml").write_text(_pipeline(f"table: {table}", table))
        commands = (
            [TIEOUT, "copy", source, table, target, table],
            [
                sys.executable,
                "-c",
                f"import tieout; assert tieout.copy({source!r}, {table!r}, {target!r}, {table!r}).published",
            ],
            [TIEOUT, "run", table],
            [sys.executable, "-c", DAG_TEST, table],
        )
        tasks = (Task(command, before=bench.drop(table), environment=airflow.environment) for command in commands)
        row(f"{table}, {bench.mysql.rows(f'select count(*) from {table}')[0][0]:,} rows", *bench.time(*tasks))

    heading("Small work", "Time")
    row("`tieout --help`", *bench.time(Task([TIEOUT, "--help"]), repeats=9))
    row("`compare`, 1,000 rows", *bench.time(Task([TIEOUT, "compare", source, "small", target, "small"]), repeats=9))
    (many := bench.folder / "many").mkdir()
    for number in range(200):
        (many / f"p{number}.yaml").write_text(_pipeline(f"table: t{number}", f"t{number}") + "schedule: '0 1 * * *'")
    parsed = subprocess.run(
        [sys.executable, "-c", PARSE],
        cwd=bench.folder,
        env=airflow.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    row("Parsing 200 pipelines, beyond Airflow's import", parsed.stdout.splitlines()[-1])
    bench.mysql.sql(
        "".join(f"create table m_{n:03} like small; insert into m_{n:03} select * from small;" for n in range(100))
    )
    (dags / "whole.yaml").write_text(_pipeline("tables: m_*", "run_*"))
    (dags / "ten.yaml").write_text(_pipeline("tables: m_00*", "dag_*"))
    for name, command in {
        "100 tables of 1,000 rows, `tieout copy`": [TIEOUT, "copy", source, "m_*", target, "copy_*"],
        "100 tables, `tieout run`": [TIEOUT, "run", "whole"],
        "10 tables, DAG, by `dag.test()`": [sys.executable, "-c", DAG_TEST, "ten"],
    }.items():
        row(name, *bench.time(Task(command, environment=airflow.environment), repeats=1))

    _under_a_scheduler(bench, airflow)


def _under_a_scheduler(bench: Bench, airflow: Any) -> None:
    """From the trigger to the run's end, and the memory of its largest task."""
    from support.servers import wait_until

    heading("DAG, under a scheduler with LocalExecutor", "Time, and the largest task")
    with airflow.scheduling():
        for name in ("small", "flights", "orders", "ten"):
            bench.drop(name)()
            airflow.command("dags", "unpause", name)
            done, peaks = len(airflow.states(name)), [0]
            airflow.command("dags", "trigger", name, "--conf", '{"again": true}')
            started = time.perf_counter()

            def has_ended(name: str = name, done: int = done, peaks: list[int] = peaks) -> bool:
                peaks.extend(_task_peaks())
                return airflow.states(name)[done] in ("success", "failed")

            wait_until(has_ended, name, 900)
            assert airflow.states(name)[done] == "success"
            row("10 tables" if name == "ten" else name, Timing(time.perf_counter() - started, max(peaks) / 2**20))


def _task_peaks() -> Iterator[int]:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "airflow worker" in " ".join(process.cmdline()):
                yield process.memory_info().rss


def _pipeline(source: str, target: str) -> str:
    return f"source: {{connection: erp, {source}}}\ntarget: {{connection: reporting, table: {target}}}\n"


def _load_flights(bench: Bench) -> None:
    """The nycflights13 data, from the US Bureau of Transportation Statistics."""
    (archive,) = Path(tool("data")).parents[1].rglob("flights.csv.zip")
    values = (
        f"`{name}` = nullif(replace(replace(@{name}, 'T', ' '), 'Z', ''), 'NA')"
        if declared == "datetime"
        else f"`{name}` = nullif(@{name}, 'NA')"
        for name, declared in FLIGHTS.items()
    )
    layout = (
        f"fields terminated by ',' ignore 1 lines ({', '.join(f'@{name}' for name in FLIGHTS)}) set {', '.join(values)}"
    )
    create = f"create table flights({', '.join(f'`{name}` {declared}' for name, declared in FLIGHTS.items())})"
    with tempfile.TemporaryDirectory() as folder:
        bench.load_file(create, "flights", Path(zipfile.ZipFile(archive).extract("flights.csv", folder)), layout)
