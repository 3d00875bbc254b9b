"""Errors get their kind from the driver's code, and their summaries hold no row's value."""

import secrets
from contextlib import closing
from pathlib import Path

import pytest
from support.databases import ENGINES
from support.servers import free_port

from tieout.config.address import from_url
from tieout.config.project import Project
from tieout.engines import connect
from tieout.engines.duckdb.session import DuckDbSession
from tieout.engines.mysql.session import MySqlSession
from tieout.engines.postgres.session import PostgresSession
from tieout.engines.spill import Spill
from tieout.engines.sqlite.session import SqliteSession
from tieout.errors import ErrorKind, TieoutError, TransientError
from tieout.history import History
from tieout.model.selection import Selection
from tieout.report.store import open_store

SESSIONS = {"postgres": PostgresSession, "mysql": MySqlSession, "sqlite": SqliteSession, "duckdb": DuckDbSession}
TABLE = "create table t (v varchar(20)); insert into t values ('hush');"
PG_TRIGGER = """create function f() returns trigger language plpgsql as $$ begin {}; end $$;
create trigger g before delete on t for each row execute function f()"""


def error_of(url, sql="select 1"):
    address = from_url(url, Path())
    with pytest.raises(TieoutError) as caught, closing(SESSIONS[address.engine](address, True)) as session:
        session.execute(sql)
    assert caught.value.place == address.label
    return caught.value


def history_error(url):
    with pytest.raises(TieoutError) as caught:
        History(url).runs()
    assert caught.value.place == "The history store"
    return caught.value


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_down(scheme):
    url = f"{scheme}://u@127.0.0.1:{free_port()}/db"
    for error in (error_of(url), history_error(url)):
        assert (type(error), error.kind) == (TransientError, ErrorKind.NETWORK)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_wrong_password_a_missing_grant_and_an_unknown_database(database, engine):
    db, name = database(engine, TABLE), f"u{secrets.token_hex(4)}"
    scheme, place = db.url.partition("://")[0], db.url.partition("@")[2]
    user = name if engine == "postgres" else f"{name}@'127.0.0.1'"
    db.sql(f"create user {user} {'password' if engine == 'postgres' else 'identified by'} 'right'")
    if engine == "mysql":
        db.sql(f"grant insert on t to {user}")
    wrong = f"{scheme}://{name}:wrong@{place}"
    denied = [error_of(wrong), history_error(wrong), error_of(f"{scheme}://{name}:right@{place}", "select * from t")]
    assert [(type(error), error.kind) for error in denied] == [(TieoutError, ErrorKind.PERMISSION)] * 3
    assert error_of(f"{db.url}_absent").kind is history_error(f"{db.url}_absent").kind is ErrorKind.SETUP


@pytest.mark.parametrize("engine", ENGINES)
def test_mistakes_in_sql_are_shown_whole(database, engine):
    db = database(engine, TABLE)
    for sql in ("select * from absent", "select absent from t", "absent 1"):
        error = error_of(db.url, sql)
        assert error.kind is ErrorKind.SETUP and "absent" in error.summary


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_a_lock_timeout(database, engine, monkeypatch):
    monkeypatch.setenv("TIEOUT_LOCK_TIMEOUT", "1")
    db = database(engine, TABLE)
    with closing(db.connect()) as other:
        for sql in ("begin", "update t set v = 'mine'"):
            other.cursor().execute(sql)
        error = error_of(db.url, "delete from t")
    assert (type(error), error.kind) == (TransientError, ErrorKind.LOCKED) and "TIEOUT_LOCK_TIMEOUT" in error.summary


@pytest.mark.parametrize(
    ("engine", "script", "sql"),
    [
        ("postgres", PG_TRIGGER.format("raise 'no %', old.v"), "delete from t"),
        ("postgres", PG_TRIGGER.format("raise 'no %', old.v using errcode = '55P03'"), "delete from t"),
        ("postgres", PG_TRIGGER.format("execute 'select * from ' || old.v"), "delete from t"),
        ("postgres", "", "select v::int from t"),
        ("mysql", "create trigger g before delete on t for each row signal sqlstate '45000' set message_text = old.v, mysql_errno = 1146", "delete from t"),
        ("mysql", "create table n (v int)", "insert into n select v from t"),
        ("sqlite", "create trigger g before delete on t begin select raise(abort, 'database is locked: hush'); end", "delete from t"),
        ("duckdb", "", "select error('Could not set lock: ' || v) from t"),
        ("duckdb", "", "select v::int from t"),
    ],
)  # fmt: skip
def test_a_trigger_or_a_conversion_that_quotes_a_value(database, engine, script, sql):
    error = error_of(database(engine, TABLE + script).url, sql)
    assert error.kind is ErrorKind.DATA and "hush" in str(error) and "hush" not in error.summary


def test_an_error_late_in_a_duckdb_stream(database):
    query = "select case when range < 900000 then 1 else error('hush') end as v from range(1000000)"
    with closing(connect(from_url(database("duckdb").url, Path()))) as engine, pytest.raises(TieoutError) as caught:
        list(engine.source(Selection(query=query)).read(["v"]))
    assert "hush" in str(caught.value) and "hush" not in caught.value.summary


def test_folders_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for variable in ("TIEOUT_REPORT_STORE", "TIEOUT_SPILL_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "file" / "below"))
    with pytest.raises(TieoutError, match="TIEOUT_REPORT_STORE") as caught:
        open_store(Project(tmp_path)).write("a.html", "")
    assert (caught.value.kind, caught.value.place) == (ErrorKind.SETUP, "The report store")
    with pytest.raises(TieoutError, match="TIEOUT_SPILL_DIR"):
        Spill()
