import gzip
import io
import json
import os
import shutil
import socket
import subprocess
import sys
from decimal import Decimal

import pytest
from pyarrow import parquet
from support.projects import failed

from tieout.config.project import STARTER

ORDERS = """
create table orders(id bigint primary key, customer varchar(40), region varchar(9), status varchar(9),
  amount decimal(12,2), ordered_at datetime, updated_at datetime);
insert into orders values (9007199254740993, 'it''s', 'EU', 'paid', 10.10, '2024-05-01 00:00:00', null),
  (2, 'b', 'US', 'open', 0.20, '2024-05-01 23:59:59', null), (3, 'c', null, 'paid', 7, '2024-05-01 12:00:00', null),
  (4, 'd', 'EU', 'paid', 1, '2024-05-02 00:00:00', null)
"""
NAME, DAY = "export_orders_to_s3", "2024-05-01"
FILES = [f"orders/{DAY}/orders_{region}_0.parquet" for region in ("@null", "EU", "US")]


def shipped(folder, bucket="exports"):
    folder.write(f"dags/{NAME}.yaml", (STARTER / f"dags/{NAME}.yaml").read_text().replace("//exports/", f"//{bucket}/"))
    for name in ("checks", "expectations"):
        shutil.copytree(STARTER / name, folder.root / name)
    shutil.copy(STARTER / "great_expectations.yml", folder.root)
    return folder


def test_the_shipped_pipeline_from_mariadb_to_s3(database, exports, folder, monkeypatch):
    (bucket, connection), source = exports, database("mysql", ORDERS + "; update orders set amount = -1 where id = 2")
    monkeypatch.setenv("AIRFLOW_CONN_MYSQL_DEFAULT", source.url)
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", json.dumps(connection))
    project = shipped(folder, bucket.root)

    assert [check.column for check in project.run(NAME, DAY).checks if check.status == "fail"] == ["amount"]
    source.sql("update orders set amount = null where id = 2")
    assert failed(project.run(NAME, DAY)) == {("sql", "orders_are_exportable")}
    assert bucket.names() == []

    source.sql("update orders set amount = 0.20 where id = 2")
    record = project.run(NAME, DAY)
    assert (record.published, record.verdict) == (True, "warn")  # an order has no region
    assert (bucket.names(), bucket.staged()) == (FILES, [])
    (row,) = parquet.read_table(io.BytesIO(bucket.read(FILES[1]))).to_pylist()
    assert (row["id"], row["amount"]) == (9007199254740993, Decimal("10.10"))

    before = {name: bucket.read(name) for name in bucket.all_names()}
    assert failed(project.run(NAME, DAY)) == {("guard", "exists")}
    assert {name: bucket.read(name) for name in before} == before
    assert bucket.names() == FILES


def test_the_shipped_pipeline_on_embedded_stand_ins(database, disk, folder, monkeypatch):
    path = database("sqlite", ORDERS).url.removeprefix("sqlite:///")
    monkeypatch.setenv("AIRFLOW_CONN_MYSQL_DEFAULT", json.dumps({"conn_type": "sqlite", "host": path}))
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", json.dumps({"conn_type": "fs", "extra": {"path": disk.root}}))
    project = shipped(folder)
    assert project.run(NAME, DAY).published
    assert project.run(NAME, "2024-06-01").published  # a day with no orders
    assert disk.names() == [f"exports/{name}" for name in FILES]
    assert parquet.read_table(f"{disk.root}/exports/{FILES[1]}")["amount"].to_pylist() == [Decimal("10.10")]


DAG = """
import json, sys
from datetime import UTC, datetime, timedelta
from airflow.sdk import DAG

before = set(sys.modules)
from tieout.airflow.sql_to_s3 import SqlToS3Operator
heavy = sorted({{"pyarrow", "pandas", "boto3", "duckdb", "great_expectations"}} & (set(sys.modules) - before))

shared = dict(sql_conn_id="shop", s3_bucket="{bucket}", retries=1, retry_delay=timedelta(0))
with DAG("export", default_args=shared) as dag:
    everything = "select nullif(id, 2) as id, region, amount from orders order by orders.id;"
    SqlToS3Operator(task_id="groups", query=everything, s3_key="{{{{ ds }}}}/g", file_format="parquet",
                    groupby_kwargs={{"by": "region"}})
    SqlToS3Operator(task_id="pages", query=everything, s3_key="p.csv", page_size="{{{{ 1 + 2 }}}}",
                    df_kwargs={{"index": False, "sep": ";", "header": False, "compression": "gzip"}})
    SqlToS3Operator(task_id="lines", s3_key="j.json", file_format="json", replace=True, parameters=["it's", (0, -1)],
                    query="select amount from orders where customer = %s and id not in %s",
                    pd_kwargs={{"orient": "records", "lines": True}})
    SqlToS3Operator(task_id="taken", query=everything, s3_key="taken.csv")
    SqlToS3Operator(task_id="typo", query="select nothing", s3_key="typo.csv")
    SqlToS3Operator(task_id="down", query=everything, s3_key="down.csv", sql_conn_id="down")

if __name__ == "__main__":
    try:
        SqlToS3Operator(task_id="odd", query="", s3_key="", df_kwargs={{"float_format": "%.1f"}}, **shared)
    except Exception as error:
        refusal = str(error)
    run = dag.test(logical_date=datetime(2024, 5, 2, tzinfo=UTC))
    tasks = {{task.task_id: [task.state, task.try_number] for task in run.get_task_instances()}}
    open("result.json", "w").write(json.dumps({{"tasks": tasks, "heavy": heavy, "refusal": refusal}}))
"""


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_the_operator_in_airflow(database, exports, folder, tmp_path, closed_port):
    bucket, connection = exports
    bucket.write("taken.csv", "theirs").write("j.json", "old")
    folder.write("dags/export.py", DAG.format(bucket=bucket.root))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "TIEOUT"))} | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder.root / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SHOP": database("mysql", ORDERS).url,
        "AIRFLOW_CONN_DOWN": f"mysql://root@127.0.0.1:{closed_port}/shop",
        "AIRFLOW_CONN_AWS_DEFAULT": json.dumps(connection),
    }
    for words in (["-m", "airflow", "db", "migrate"], [folder.root / "dags/export.py"]):
        done = subprocess.run([sys.executable, *words], env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    result = json.loads((tmp_path / "result.json").read_text())

    assert result["tasks"] == {
        **{name: ["success", 1] for name in ("groups", "pages", "lines")},
        **{name: ["failed", 1] for name in ("taken", "typo")},
        "down": ["failed", 2],
    }
    assert result["heavy"] == []
    assert "cannot follow 'float_format' in df_kwargs" in result["refusal"]
    assert connection["password"] not in done.stdout + done.stderr
    groups = [f"2024-05-02/g_{region}.parquet" for region in ("@null", "EU", "US")]
    assert bucket.names() == [*groups, "j.json", "p_0.csv.gz", "p_1.csv.gz", "taken.csv"]
    rows = [row for name in groups for row in parquet.read_table(io.BytesIO(bucket.read(name))).to_pylist()]
    assert [row["id"] for row in rows] == [3, 4, 9007199254740993, None]
    assert gzip.decompress(bucket.read("p_1.csv.gz")) == b"9007199254740993;EU;10.10\n"
    assert (bucket.read("j.json"), bucket.read("taken.csv")) == (b'{"amount":10.10}\n', b"theirs")
    groups_run = folder.history.get(folder.history.last_published("export-groups", None).id)
    assert len(folder.history.of_dag_run("export", groups_run.dag_run_id)) == 7  # one for each try
