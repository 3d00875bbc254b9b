import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.planting import ORDERS
from support.projects import as_json, command


def test_the_json_result_keeps_its_contract(database):
    source = database("sqlite", ORDERS)
    target = database("sqlite", ORDERS + "; delete from t where id = 3; update t set note = '' where id = 4")
    status, result = as_json("compare", source.url, "t", target.url, "t")
    assert (status, result["verdict"]) == (1, "fail")
    assert result["rows"].items() >= {"source": 4, "target": 3, "missing": 1, "extra": 0, "changed": 1}.items()
    row_count = {"name": "row_count", "column": None, "status": "fail", "source": "4", "target": "3"}
    assert any(check.items() >= row_count.items() for check in result["checks"])
    assert result["causes"][0].items() >= {"kind": "null_replaced", "column": "note", "rows": 1}.items()


def test_the_table_reads_from_verdict_to_rows_and_data_stays_text(database):
    source, target = (
        database("sqlite", ORDERS),
        database("sqlite", ORDERS + "; update t set note = char(27) || '[2J[red]' where id = 1"),
    )
    done = command("compare", source.url, "t", target.url, "t")
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("✗ Does not tie out\n")
    assert r"id 1  note: 'a' → '\x1b[2J[red]'" in done.stdout


@pytest.mark.parametrize(
    ("source", "table", "words"),
    [
        ("postgresql://u:hunter2@127.0.0.1:1/db", "t", "Connection refused"),
        ("mysql+pymysql://u:hunter2@127.0.0.1:1/db", "t", "Can't connect"),
        ("postgresql://nobody:hunter2@127.0.0.1:{postgres}/postgres", "t", "password authentication failed"),
        ("mariadb://root:hunter2@/#@127.0.0.1:{mysql}/mysql", "t", "Access denied"),
        ("postgress://u:hunter2@127.0.0.1:1/db", "t", "Did you mean 'postgres'?"),
        ("postgres:/u:hunter2@127.0.0.1:1/db", "t", "nor a URL"),
        ("sqlite:///absent.db", "t", "does not exist"),
        ("absent", "t", "There is no connection 'absent'"),
        ("{sqlite}", "tt", "there is no table 'tt'. Did you mean 't'?"),
    ],
)
def test_what_cannot_be_checked_gives_one_line_and_status_2(database, server, tmp_path, source, table, words):
    other = database("sqlite", ORDERS)
    source = source.format(sqlite=other.url, postgres=server("postgres").port, mysql=server("mysql").port)
    done = command(
        "compare",
        source,
        table,
        other.url,
        "t",
        "--json",
        cwd=tmp_path,
        env=os.environ | {"AIRFLOW_HOME": str(tmp_path)},
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
    assert '"verdict": "error"' in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_the_bare_command_gives_help_and_the_version_can_be_asked():
    version = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]
    bare, asked = command(), command("--version")
    assert (bare.returncode, bare.stderr[:6]) == (2, "Usage:")
    assert (asked.returncode, asked.stdout) == (0, f"tieout {version}\n")


def test_a_terminal_without_unicode_does_not_show_a_pass_as_an_error(database):
    source, target = database("sqlite", ORDERS), database("sqlite", ORDERS)
    done = command("compare", source.url, "t", target.url, "t", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.stdout.startswith("+ Ties out")
    assert "?" not in done.stdout


def test_a_wrong_call_gives_json_too():
    status, result = as_json("copy", "a", "t", "b", "t", "--mode", "append")
    assert (status, result["verdict"]) == (2, "error")


def test_a_name_is_an_airflow_connection_and_neither_airflow_nor_gx_is_imported(database):
    source, target = database("postgres", ORDERS), database("sqlite")
    script = f"import sys, tieout; assert tieout.copy('erp', 't', {target.url!r}, 't').published; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"AIRFLOW_CONN_ERP": source.url},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not {"airflow", "great_expectations", "sqlalchemy"} & set(done.stdout.split())


def test_a_new_project_runs_and_init_overwrites_nothing(tmp_path):
    assert command("init", tmp_path).returncode == 0
    (tmp_path / "dags/employees.yaml").write_text("mine")
    assert "Wrote 0 files" in command("init", tmp_path).stdout
    status, result = as_json("run", "orders", cwd=tmp_path / "dags")
    assert (status, result["published"], (tmp_path / "dags/employees.yaml").read_text()) == (0, True, "mine")


def test_any_setting_can_be_given_on_the_command_line(database, tmp_path):
    (tmp_path / "in.csv").write_text("id,day,rate\n1,01/02/2024,6.945\n")
    target = database("sqlite")
    ends = (tmp_path, "in.csv", target.url, "t")
    assert "day_first" in command("copy", *ends).stderr
    assert command("copy", *ends, "--set", "source.file.day_first=true", "--set", "values.rate.round=2").returncode == 0
    assert target.rows("select * from t") == [(1, "2024-02-01", 6.95)]
    back = (target.url, "t", tmp_path, "in.csv", "--set", "target.file.day_first=true", "--ignore", "rate")
    assert command("compare", *back).returncode == 0
    assert "Did you mean 'samples'?" in command("compare", *back, "--set", "reconcile.sampels=1").stderr
