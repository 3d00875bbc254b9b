"""Real DAG runs between real servers."""

import json
import subprocess
import sys
from pathlib import Path

from support.planting import FAULTS, OLD_ORDERS, ORDERS, planted
from support.projects import failed

TESTS = str(Path(__file__).parents[1])


def verdicts(record):
    return sorted((check.name, check.column or "", check.part or "", check.status) for check in record.checks)


def test_each_planted_fault_fails_its_check_and_the_run_and_the_command_agrees(airflow, folder, database):
    source, target = database("mysql", ORDERS), database("postgres", OLD_ORDERS)
    airflow.connect(erp=source.url, reporting=target.url)
    folder.write("checks/positive.sql", "select count(*) = 0 from {{ table }} s where amount < 0")
    for name in FAULTS:
        ends = {"source_has": {"connection": "erp"}, "target_has": {"connection": "reporting"}}
        folder.pipeline(source, target, name, checks=["positive"], retry_delay="0s", **ends)
    runs = airflow.script(f"""
import sys; sys.path.append({TESTS!r})
from support.planting import FAULTS, planted
result = {{}}
for name, (statement, _) in FAULTS.items():
    with planted(statement):
        result[name] = run(name)
""")
    assert target.rows("select id from t") == [(9,)]
    assert airflow.rows("select max(try_number) from task_instance") == [(1,)]  # a failed check is not retried
    assert not airflow.rows("select * from asset_event")
    for name, (statement, own_check) in FAULTS.items():
        assert (runs[name]["state"], runs[name]["reconcile"], runs[name]["publish"]) == (
            "failed",
            "failed",
            "upstream_failed",
        )
        assert (runs[name]["check_staged_row_count"] == "failed") == name.endswith("_row")
        assert f"Alert (failure): {name}: Does not tie out" in airflow.log
        (in_airflow,) = folder.history.runs(name)
        assert {own_check, ("rows", None)} <= failed(in_airflow)
        folder.pipeline(source, target, name, checks=["positive"])
        with planted(statement):
            assert verdicts(folder.run(name)) == verdicts(in_airflow)


def test_a_task_group_takes_stock_operators_and_publishes_only_what_was_checked(airflow, folder, database):
    source, target = database("mysql", ORDERS), database("postgres", OLD_ORDERS)
    airflow.connect(erp=source.url, reporting=target.url.replace("postgresql", "postgres"))
    folder.write(
        "dags/by_hand.py",
        """
from airflow.providers.common.sql.operators.sql import (
    SQLColumnCheckOperator, SQLExecuteQueryOperator, SQLTableCheckOperator, SQLValueCheckOperator)
from airflow.sdk import DAG
from tieout.airflow import reconcile, transfer

ENDS = {"source": {"connection": "erp", "table": "t"}, "target": {"connection": "reporting", "table": "t"}}
on = {"conn_id": "reporting"}

for name, least in (("strict", 100), ("fair", 0)):
    with DAG(name):
        orders = transfer(name, **ENDS)
        orders.before_publish(
            SQLColumnCheckOperator(
                task_id="columns", table=orders.table, column_mapping={"amount": {"min": {"geq_to": least}}}, **on),
            SQLTableCheckOperator(
                task_id="whole", table=orders.table, checks={"has_rows": {"check_statement": "count(*) > 0"}}, **on),
            SQLValueCheckOperator(task_id="value", sql=f"select count(*) from {orders.table}", pass_value=4, **on),
        )

with DAG("meddled"):
    orders = transfer("meddled", **ENDS)
    meddle = SQLExecuteQueryOperator(task_id="meddle", sql=f"update {orders.table} set amount = 1", **on)
    orders.before_publish(meddle)

with DAG("behind"):
    SQLExecuteQueryOperator(task_id="own_load", sql="delete from t where id = 1", **on) >> reconcile("behind", **ENDS)
""",
    )
    strict, meddled, marked, before, fair, behind = airflow.script(f"""
import psycopg
result = [run("strict"), run("meddled"), run("fair", mark_success_pattern="fair.reconcile")]
result += [psycopg.connect({target.url!r}, autocommit=True).execute("select id from t").fetchall(), run("fair"), run("behind")]
""")
    assert (strict["columns"], strict["value"], strict["strict.publish"]) == ("failed", "success", "upstream_failed")
    assert (meddled["meddle"], meddled["meddled.publish"]) == ("success", "failed")
    assert (marked["fair.reconcile"], marked["fair.publish"]) == ("success", "failed")
    assert before == [[9]]
    assert set(fair.values()) == {"success"}
    assert (behind["state"], behind["behind.reconcile"]) == ("failed", "failed")
    assert target.rows("select id from t order by id") == [(2,), (3,), (4,)]
    ((asset, extra),) = airflow.rows("select name, e.extra from asset_event e join asset a on a.id = asset_id")
    assert (asset, json.loads(extra)["rows"]) == ("reporting/t", 4)


def test_only_errors_that_may_pass_are_retried(airflow, folder, database):
    source, target = database("sqlite", ORDERS), database("sqlite")
    quick = {"retries": 1, "retry_delay": "0s"}
    folder.pipeline(source, target, "down", source_has={"connection": "postgresql://u:hunter2@127.0.0.1:1/db"}, **quick)
    folder.pipeline(source, target, "misnamed", source_has={"table": "tt"}, **quick)
    folder.write("dags/typo.yaml", "sorce: {}\nschedule: '@daily'")
    runs = airflow.script("result = [run(name)['state'] for name in ('down', 'misnamed', 'typo')]")
    assert runs == ["failed"] * 3
    tries = airflow.rows("select dag_id, max(try_number) from task_instance where task_id = 'stage' group by 1")
    assert tries == [("down", 2), ("misnamed", 1)]
    assert "typo.yaml:1:1: unknown key 'sorce'. Did you mean 'source'?" in airflow.log
    ((xcom,),) = airflow.rows("select max(name) from sqlite_master where name in ('xcom', 'xcom_v2')")  # by version
    links = airflow.rows(f"select value from {xcom} where key like '%RunPageLink'")
    assert f"/runs/{folder.history.runs('misnamed')[0].id}.html" in str(links)
    assert "hunter2" not in airflow.log
    assert b"hunter2" not in b"".join(path.read_bytes() for path in airflow.home.glob("airflow.db*"))


def test_parsing_loads_no_driver_and_opens_no_connection(airflow):
    probe = """
import socket, sys
import airflow.providers.common.sql.operators.sql
def refuse(*arguments): raise AssertionError("a connection")
socket.socket.connect = refuse
before = set(sys.modules)
from airflow.providers.common.sql.operators.sql import SQLCheckOperator
from tieout.airflow import dags_from_folder
from tieout.config.project import STARTER
dags = dags_from_folder(STARTER / "dags").values()
assert len(dags) > 5 and not any("broken" in dag.tags for dag in dags)
assert all(dag.on_failure_callback and dag.on_success_callback for dag in dags)
assert all(any(isinstance(t, SQLCheckOperator) for t in dag.tasks) for dag in dags if "verify" not in dag.dag_id)
heavy = {"great_expectations", "psycopg", "asyncmy", "pymysql", "duckdb", "pyarrow", "pandas"}
print(sorted(heavy & (set(sys.modules) - before)))
"""
    done = subprocess.run([sys.executable, "-c", probe], env=airflow.environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr


def test_every_task_that_does_work_ends_when_it_is_killed(airflow):
    probe = """
from tieout.airflow import nightly, operators, sql_to_s3
for module in (nightly, operators, sql_to_s3):
    for name, kind in vars(module).items():
        if name.endswith("Operator") and kind.__module__ == module.__name__:
            try:
                kind.on_kill(None)
                print("goes on", name)
            except SystemExit:
                print("ends", name)
"""
    done = subprocess.run([sys.executable, "-c", probe], env=airflow.environment, capture_output=True, text=True)
    assert "ends SqlToS3Operator" in done.stdout, done.stderr
    assert "goes on" not in done.stdout


def test_a_remote_executor_refuses_stores_on_a_local_disk(airflow, folder, database):
    folder.pipeline(database("sqlite", ORDERS), database("sqlite"))
    run = airflow.script("""
import os
from tieout.airflow import runtime
runtime.conf = type("Settings", (), {"get": staticmethod(lambda *key: "CeleryExecutor")})
result = run("t")
""")
    assert run["stage"] == "failed"
    assert "Set TIEOUT_HISTORY_URL and TIEOUT_REPORT_STORE" in airflow.log


def test_the_check_operator_runs_its_sql_and_reconcile_reads_the_yaml(airflow, folder, database):
    source, target = database("sqlite", ORDERS), database("mysql", ORDERS)
    folder.write("checks/paid.sql", "select note, amount > 0 as is_paid from {{ table }} s where note > '' order by id")
    folder.pipeline(source, target, checks="paid")
    folder.write(
        "dags/own.py",
        "from airflow.sdk import DAG\nfrom tieout.airflow import reconcile\nwith DAG('own'): reconcile('t')",
    )
    states = airflow.script("result = run('own')")
    assert (states["t.reconcile"], states["t.check_paid"]) == ("success", "failed")
    assert "Executing SQL check: select note, amount > 0" in airflow.log
    assert "Record: {'note': True, 'is_paid': False}" in airflow.log  # the third row
    assert folder.history.runs("t")[0].mode == "verify"


def test_linked_tables_retry_a_transient_error_while_publishing(airflow, folder, database):
    family = "create table p(id int primary key); create table c(id int primary key, p int references p(id));"
    source = database("sqlite", family + "insert into p values (1); insert into c values (1, 1)")
    target = database("postgres", family)
    folder.pipeline(
        source, target, source_has={"table": None, "tables": "*"}, target_has={"table": "*"}, retry_delay="0s"
    )
    states = airflow.script("""
from tieout.errors import TransientError
from tieout.runner import publishing
publish = publishing.publish
def once(*arguments):
    publishing.publish = publish
    raise TransientError("a deadlock")
publishing.publish = once
result = run('t')""")
    assert (states["state"], airflow.rows("select max(try_number) from task_instance where task_id = 'close'")) == (
        "success",
        [(2,)],
    )
    assert target.rows("select * from c") == [(1, 1)]


def test_the_repair_parameter_makes_a_verify_dag_apply_the_difference(airflow, folder, database):
    source, target = database("sqlite", ORDERS), database("sqlite", ORDERS + "; delete from t where id = 1")
    folder.pipeline(source, target, mode="verify")
    states = airflow.script("result = [run('t')['state'], run('t', run_conf={'repair': True})['state']]")
    assert states == ["failed", "success"]
    assert target.rows("select count(*) from t") == [(4,)]
