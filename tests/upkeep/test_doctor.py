import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.databases import ENGINES
from support.servers import free_port

TABLE = "create table t (id integer primary key, note text); insert into t values (1, 'a')"
A_DAG = "from airflow.sdk import DAG\ndag = DAG('twice')\n"


def problems(cli, *words):
    """By subject, each with its fix."""
    status, output = cli("doctor", *words)
    findings = output.replace("\n        ", " ").splitlines()
    found = [line.removeprefix("problem ") for line in findings if line.startswith("problem")]
    assert status == bool(found)
    return found


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sound_project_has_no_problem_and_is_left_as_it_was(cli, folder, database, tmp_path, engine):
    target = database(engine, TABLE)
    folder.pipeline(database(engine, TABLE), target)
    folder.pipeline(database(engine, TABLE), target, "merged", mode="merge")
    assert problems(cli) == []
    assert (target.tables(), target.rows("select * from t")) == (["t"], [(1, "a")])
    assert not (tmp_path / "airflow").exists()


def test_mistakes_in_pipelines_are_all_found(cli, folder, database):
    source, target = database("sqlite", TABLE), database("sqlite")
    down = SimpleNamespace(url=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    folder.pipeline(source, target, "a", expectations="absent", checks="absent")
    folder.pipeline(source, target, "b", timezone="Asia/Dacka")
    folder.pipeline(down, SimpleNamespace(url="undefined"), "c")
    folder.pipeline(source, SimpleNamespace(url="sqlite:///no/folder.db"), "d", source_has={"table": "tt"})
    folder.pipeline(source, target, "e")
    folder.pipeline(source, target, "copies/e")
    expected = [
        ("a: suite absent", "does not exist"),
        ("a: check absent", "does not exist"),
        ("b", "unknown time zone"),
        ("c: source", "Check the host and port"),
        ("c: target", "AIRFLOW_CONN_UNDEFINED"),
        ("e", "Rename one"),
        ("d: source", "Did you mean 't'?"),
        ("d: target", "Create it"),
    ]
    found = problems(cli)
    assert len(found) == len(expected)
    for line, (subject, words) in zip(found, expected, strict=True):
        assert line.startswith(subject)
        assert words in line
    assert "hunter2" not in "".join(found)
    assert len(problems(cli, "b")) == 1


def test_stores_that_cannot_be_written_are_found(cli, folder, database, monkeypatch):
    folder.pipeline(database("sqlite", TABLE), database("sqlite"))
    for variable in ("TIEOUT_STATE_DIR", "TIEOUT_SPILL_DIR"):
        monkeypatch.setenv(variable, str(folder.root / "dags" / "t.yaml" / "inside"))
    monkeypatch.setenv("TIEOUT_REPORT_TIMEZONE", "Mars/Olympus")
    subjects = [line.partition(":")[0] for line in problems(cli)]
    assert subjects == ["history store", "report store", "spill folder", "time zones"]


def test_a_missing_driver_is_found(cli, folder, database, monkeypatch):
    folder.pipeline(database("sqlite", TABLE), database("duckdb"))
    monkeypatch.setitem(sys.modules, "tieout.engines.duckdb.session", None)
    (found,) = problems(cli)
    assert "its driver is missing" in found


@pytest.mark.parametrize(("lacking", "mode"), [("insert", "merge"), ("update", "merge"), ("delete", "replace")])
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_lacking_privilege_is_found(cli, folder, database, engine, lacking, mode):
    target, user = database(engine, TABLE), f"user_{secrets.token_hex(4)}"
    rights = ", ".join({"select", "insert", "update", "delete"} - {lacking})
    if engine == "postgres":
        target.sql(f"create user {user} password 'pw'; grant create on schema public to {user}")
        grant = f"grant {{}} on t to {user}"
    else:
        target.sql(f"create user {user}@localhost identified by 'pw'; grant create, drop on * to {user}@localhost")
        grant = f"grant {{}} on * to {user}@localhost"
    url = target.url.replace("//postgres@", f"//{user}:pw@").replace("//root@", f"//{user}:pw@")
    folder.pipeline(database("sqlite", TABLE), SimpleNamespace(url=url), mode=mode)
    target.sql(grant.format(rights))
    (found,) = problems(cli)
    assert found.startswith("t: target")
    assert "grant that right" in found
    target.sql(grant.format(lacking))
    assert (problems(cli), target.tables()) == ([], ["t"])


def test_airflow_is_examined(cli, folder, database, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(folder.root / "dags"))
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
    folder.pipeline(database("sqlite", TABLE), database("sqlite"), pool="erp")
    folder.pipeline(database("sqlite", TABLE), database("sqlite"), "other", pool="default_pool")
    for name in ("one", "two"):
        folder.write(f"dags/{name}.py", A_DAG)
    unmigrated, twice = problems(cli)
    assert "Run `airflow db migrate`" in unmigrated
    assert "Give one of the two DAGs another id" in twice
    (folder.root / "dags" / "two.py").unlink()
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)
    (pool,) = problems(cli)
    assert "Run `airflow pools set erp" in pool
