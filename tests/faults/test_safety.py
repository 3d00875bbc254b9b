"""What a run must never do: write to its source, drop what is not its own, or show a password."""

import json
import os
import secrets
import time
from contextlib import closing

import pytest
import sqlalchemy
from faults.ledger import SERVERS, TABLE
from support.databases import ENGINES

import tieout
from tieout.config.connections import Connections
from tieout.engines import connect
from tieout.engines.sql import staging_names
from tieout.errors import TieoutError
from tieout.model.selection import Selection
from tieout.model.staging import Destination
from tieout.quality.content import set_up_each_statement

FILLED = f"{TABLE}; insert into t values (1, 1, 'a'), (2, 1, 'b')"
WRITES = ["delete from t", "commit; delete from t", "drop table t", "create table other (id integer)"]
FED = {
    "view": {"table": "joined"},
    "query": {"query": "select x.* from t x join other on other.id = x.id"},
    "query of a view": {"query": "select * from joined"},
}
JOINED = "create table other (id integer); insert into other values (1), (2);"
JOINED += "create view joined as select x.* from t x join other on other.id = x.id"


def opened(database, write=False):
    return closing(connect(Connections().address(database.url), write))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_source_is_opened_read_only(database, engine):
    source = database(engine, FILLED)
    for statement in WRITES:
        with opened(source) as reading:
            reading.source(Selection("t"))
            with pytest.raises(TieoutError, match=r"(?i)read.?only|multiple commands|syntax|one statement"):
                reading.session.execute(statement)
    assert (source.tables(), len(source.rows("select * from t"))) == (["t"], 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_condition_cannot_carry_a_second_statement(database, engine):
    source = database(engine, FILLED)
    for end in ("", " TO STDOUT"):
        where = f"1 = 1){')' * bool(end)}{end}; commit; delete from t; select count(*) from t where (1 = 1"
        with pytest.raises(TieoutError):
            tieout.copy(source.url, "t", source.url, "copied", where=where)
    assert len(source.rows("select * from t")) == 2


@pytest.mark.parametrize("engine", SERVERS)
def test_a_function_in_a_query_cannot_write(database, engine):
    body = {
        "postgres": "language sql as 'delete from t; select 1'",
        "mysql": "deterministic begin delete from t; return 1; end",
    }
    source = database(engine, FILLED).sql(f"create function harm() returns integer {body[engine]}")
    with pytest.raises(TieoutError, match=r"(?i)read.only"):
        tieout.copy(source.url, "t", database("sqlite").url, "t", where="harm() = 1")
    assert len(source.rows("select * from t")) == 2


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_suites_read_through_a_read_only_connection(database, engine):
    with opened(database(engine, FILLED)) as reading:
        theirs = sqlalchemy.create_engine(reading.session.sqlalchemy_url(), poolclass=sqlalchemy.NullPool)
        set_up_each_statement(theirs, reading.session.sqlalchemy_setup())
    with pytest.raises(sqlalchemy.exc.DBAPIError, match=r"(?i)read.?only"), theirs.begin() as connection:
        connection.exec_driver_sql("delete from t")


@pytest.mark.parametrize("engine", ENGINES)
def test_only_our_own_abandoned_staging_is_dropped(database, monkeypatch, engine):
    source, target = database("sqlite", FILLED), database(engine)
    recent = staging_names.new_name("another_target")
    with monkeypatch.context() as patch:
        then = time.time_ns() - (staging_names.KEEP_SECONDS + 60) * 10**9
        patch.setattr(time, "time_ns", lambda: then)
        abandoned = staging_names.new_name("another_target")
    theirs = ["_tieout_notes", "_tieout_t", "t_staging", f"{abandoned}_b", f"x{abandoned}", recent]
    target.sql(";".join(f"create table {name} (id integer)" for name in [*theirs, abandoned]))
    assert tieout.copy(source.url, "t", target.url, "t").published
    assert target.tables() == sorted([*theirs, "t", "_tieout_control"])


def test_our_own_tables_cannot_be_a_target(database):
    with pytest.raises(TieoutError, match="Tieout's own"):
        tieout.copy(database("sqlite", FILLED).url, "t", database("sqlite").url, "_tieout_control")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_target_that_is_the_source_by_another_route_is_refused(database, tmp_path, engine):
    both = database(engine, FILLED)
    if engine in SERVERS:
        schema = "public" if engine == "postgres" else both.url.rpartition("/")[2]
        routes = [(both.url.replace("127.0.0.1", "localhost"), f"{schema}.t")]
    else:
        path = both.url.partition(":///")[2]
        os.symlink(path, tmp_path / "soft")  # noqa: PTH211
        routes = [(f"{engine}:///{tmp_path}/soft", "T")]
        if engine == "sqlite":
            os.link(path, tmp_path / "hard")
            routes.append((f"sqlite:///{tmp_path}/hard", "t"))
    for route in [(both.url, "t"), *routes]:
        with pytest.raises(TieoutError, match="The target is the source itself"):
            tieout.copy(both.url, "t", *route, where="id = 1")
    assert (both.tables(), len(both.rows("select * from t"))) == (["t"], 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_tables_behind_a_view_or_a_query_are_known(database, engine):
    both = database(engine, f"{FILLED}; {JOINED}; create table apart (id integer)")
    for selection in FED.values():
        with opened(both) as reading, opened(both) as writing:
            target, apart = (writing.target(Destination("", name)) for name in ("t", "apart"))
            assert reading.reads_from(Selection(**selection), apart) is None
            assert reading.reads_from(Selection(**selection), target).rpartition(".")[2] == "t"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_source_that_is_made_from_the_target_is_refused(database, engine):
    both = database(engine, f"{FILLED}; {JOINED}")
    for selection in FED.values():
        with pytest.raises(TieoutError, match="The target is the source itself"):
            tieout.copy(both.url, "joined", both.url, "t", source_settings={"table": None, **selection})


@pytest.mark.parametrize("engine", SERVERS)
def test_no_password_is_shown_or_stored(database, folder, capfd, caplog, engine):
    user, password = f"user_{secrets.token_hex(4)}", "hunter2$%{x}@:/?#'é"
    both, secret = database(engine, FILLED), password.replace("'", "''")
    if engine == "postgres":
        both.sql(f"create user {user} superuser password '{secret}'")
    else:
        both.sql(f"create user {user}@localhost identified by '{secret}'; grant all on * to {user}@localhost")
    url = both.url.replace("//postgres@", f"//{user}:{password}@").replace("//root@", f"//{user}:{password}@")
    absent = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "absent"}}
    folder.write("expectations/broken.json", json.dumps({"name": "broken", "expectations": [absent]}))
    folder.write("checks/broken.sql", "select absent from {{ table }} staged")
    caplog.set_level("DEBUG")
    said = []
    for source, more in [
        (url, {}),
        (url, {"expectations": "broken", "checks": "broken"}),
        (url.replace("hunter2", "hunter2x"), {}),
        (url + "_absent", {}),
    ]:
        ends = {"source_has": {"connection": source}, "target_has": {"connection": url, "table": "copied"}}
        folder.pipeline(both, both, **ends, **more)
        try:
            said.append(folder.run().verdict)
        except TieoutError as error:
            said.append(f"error: {error}")
    assert [words.partition(":")[0] for words in said] == ["pass", "error", "error", "error"]
    stored = b"".join(path.read_bytes() for path in (folder.root / ".tieout").rglob("*") if path.is_file())
    assert user.encode() in stored
    assert b"hunter2" not in stored
    assert "hunter2" not in "".join([*said, *capfd.readouterr(), caplog.text])
