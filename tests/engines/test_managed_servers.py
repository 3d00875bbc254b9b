"""Servers as teams run them: pooled, replicated, shared by roles, strict about keys, or old."""

import json
import logging
import secrets
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from support import databases, servers
from support.planting import ORDERS
from support.servers import wait_until

import tieout
from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.upkeep.doctor import examine

EDITS = "update t set note = 'new' where id = 1; delete from t where id = 2; insert into t(id) values (5)"
ALL = "select id, note from t order by id"


def with_a_suite(folder, source, target, **settings):
    filled = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "id"}}
    folder.write("expectations/ids.json", json.dumps({"name": "ids", "expectations": [filled]}))
    folder.pipeline(source, target, expectations="ids", **settings)


def doctor(folder, subject):
    return next(finding for finding in examine(Project(folder.root)) if finding.subject == subject)


def loads_changes_and_undoes(source, target, run):
    before = source.rows(ALL)
    assert (first := run()).published, [check for check in first.checks if check.status != "pass"]
    source.sql(EDITS)
    assert run().published
    assert target.rows(ALL) == source.rows(ALL) != before
    tieout.undo(target.url, "t")
    assert target.rows(ALL) == before


def as_user(made, rights, password="secret"):
    name = f"user_{secrets.token_hex(3)}"
    if made.engine == "postgres":
        made.sql(f"create user {name} password '{password}'; grant {rights} to {name}")
    else:
        user = f"{name}@'127.0.0.1'"
        made.sql(f"create user {user} identified by '{password}'; grant {rights} to {user}")
    return replace(made, url=f"{made.engine}://{name}:{password}@{made.url.partition('@')[2]}")


@pytest.fixture
def pooled(server, database):
    with servers.pgbouncer(server("postgres")) as pooler:

        def make(script=None):
            made = database("postgres", script)
            name = made.url.rpartition("/")[2]
            made.sql(f"alter database {name} set extra_float_digits = 0")
            with ExitStack() as stack:  # fills the pool, so that no two transactions in a row share a connection
                for _ in range(4):
                    client = stack.enter_context(closing(pooler.connect(name)))
                    client.execute("begin")
                    stack.callback(client.execute, "commit")
            return databases.Database(
                "postgres", f"postgresql://postgres@127.0.0.1:{pooler.port}/{name}", lambda: pooler.connect(name)
            )

        yield make


def test_behind_pgbouncer_our_settings_reach_our_statements_and_no_one_elses(pooled, folder, monkeypatch):
    floats = "create table t(id int primary key, ratio float8); insert into t values (1, {})"
    one, other = pooled(floats.format("0.30000000000000004")), pooled(floats.format("0.3"))
    assert tieout.compare(one.url, "t", other.url, "t").rows.changed == 1
    source, target = pooled(ORDERS), pooled()
    monkeypatch.setenv("TIEOUT_HISTORY_URL", target.url)
    with_a_suite(folder, source, target)
    loads_changes_and_undoes(source, target, folder.run)
    asked = "select current_setting('extra_float_digits'), current_setting('lock_timeout'), current_setting('jit')"
    assert {made.rows(asked)[0] for made in (one, source, target) for _ in range(8)} == {("0", "0", "on")}
    assert "behind a pooler" in doctor(folder, "t: source").detail


def test_a_publication_of_all_tables_goes_on_replicating(database, folder):
    tables = ORDERS.partition(";")[0] + "; create table other(id int primary key)"
    source, copy = database("sqlite", ORDERS), database("postgres", tables)
    with servers.postgres(tuning=("fsync=off", "wal_level=logical")) as publisher:
        target = databases.Database(
            "postgres", f"postgresql://postgres@127.0.0.1:{publisher.port}/postgres", publisher.connect
        )
        target.sql(f"{tables}; create publication everything for all tables")
        copy.sql(f"create subscription everything connection '{target.url}' publication everything")
        try:
            folder.pipeline(source, target, target_has={"table": "new"})
            with pytest.raises(TieoutError, match="'everything' would take in the new table public.new"):
                folder.run()
            assert (target.tables(), doctor(folder, "t: target").status) == (["other", "t"], "problem")
            folder.pipeline(source, target)
            loads_changes_and_undoes(source, target, folder.run)
            assert "unlogged" in doctor(folder, "t: target").detail
            target.sql("insert into other values (1)")
            wait_until(lambda: copy.rows("select * from other"), "the unrelated table's row", 20)
            wait_until(lambda: copy.rows(ALL) == target.rows(ALL), "the target's rows", 20)
            assert copy.rows("select count(*) from pg_subscription_rel") == [(2,)]
        finally:
            copy.sql("drop subscription everything")


def test_a_second_role_shares_the_control_table_and_not_the_old_rows(database):
    source, target = database("sqlite", ORDERS), database("postgres")
    first, second = (as_user(target, "create on schema public") for _ in range(2))
    reader = as_user(target, "usage on schema public")
    loads_changes_and_undoes(source, first, lambda: tieout.copy(source.url, "t", first.url, "t"))
    assert tieout.copy(source.url, "t", first.url, "t").published
    assert tieout.copy(source.url, "t", second.url, "u").published

    def readable(user):
        role = user.url.split("/")[2].partition(":")[0]
        asked = f"select relname from pg_class where relname ~ '^_tieout' and relkind = 'r' and has_table_privilege('{role}', oid, 'select')"
        return sorted(name for (name,) in target.rows(asked))

    assert (readable(second), readable(reader)) == (["_tieout_control", "_tieout_undo_log"], [])
    assert any("_until_" in name for name in readable(first))
    late = as_user(target, "create on schema public")
    with pytest.raises(TieoutError, match="Have its owner GRANT SELECT, INSERT, UPDATE, DELETE"):
        tieout.copy(source.url, "t", late.url, "v")
    tieout.copy(source.url, "t", first.url, "t")
    assert tieout.copy(source.url, "t", late.url, "v").published


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("mysql_second", "sql_require_primary_key"),
        ("mysql_second", "sql_generate_invisible_primary_key"),
        ("mysql", "innodb_force_primary_key"),
    ],
)
def test_a_server_that_insists_on_primary_keys(database, folder, monkeypatch, caplog, name, rule, keyed):
    source, target = database("sqlite", ORDERS if keyed else ORDERS.replace(" primary key", "")), database(name)
    monkeypatch.setenv("TIEOUT_HISTORY_URL", database(name).url)
    target.sql(f"set global {rule} = on")
    try:
        folder.pipeline(source, target)
        loads_changes_and_undoes(source, target, folder.run)
        source.sql("insert into t(id) values (6)")
        folder.pipeline(source, target, mode="merge", key="id")
        assert folder.run().published
        assert rule in doctor(folder, "t: target").detail
    finally:
        target.sql(f"set global {rule} = off")
    assert [row[4] for row in target.rows("show keys from t")] == ["id" if keyed else "_tieout_row"]
    assert len(target.rows("select * from t")[0]) == 4
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_mysql_5_7_as_a_source_with_only_select_and_as_a_target(database, folder):
    stamped = f"{ORDERS}; alter table t add seen timestamp null"
    source, target = database("mysql_old", stamped), database("mysql_old")
    reader, writer = as_user(source, "select on t"), as_user(target, "all on *")
    with_a_suite(folder, reader, writer)
    loads_changes_and_undoes(source, writer, folder.run)
    assert target.rows("select count(seen) from t") == [(0,)]


@pytest.mark.parametrize("name", ["mysql", "mysql_second"])
def test_a_password_with_an_umlaut_works_in_content_suites_and_the_history_store(database, folder, monkeypatch, name):
    target = as_user(database(name), "all on *", "gehä$im€")
    monkeypatch.setenv("TIEOUT_HISTORY_URL", target.url)
    with_a_suite(folder, database("sqlite", ORDERS), target)
    assert folder.run().verdict == "pass"


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("select id from t order by amount desc -- no limit", [2, 1, 4, 3]),
        ("select id from t where id = (select 1 limit 1) or note <> 'limit' order by -id", [3, 2, 1]),
        ("select id from t order by id desc limit 2;", [4, 3]),
    ],
)
def test_an_exports_order_holds_on_mariadb(database, folder, query, ids):
    source, out = database("mysql", ORDERS), folder.root / "out"
    folder.pipeline(
        source, replace(source, url=str(out)), source_has={"table": None, "query": query}, target_has={"table": "t.csv"}
    )
    assert folder.run().published
    assert (out / "t.csv").read_text().replace('"', "").split() == ["id", *map(str, ids)]


def test_doctor_names_a_server_that_is_too_old(database, folder, monkeypatch):
    from tieout.engines.mysql import session

    monkeypatch.setitem(session.OLDEST, "MySQL", (8, 0))
    folder.pipeline(database("mysql_old", ORDERS), database("sqlite"))
    assert "this is MySQL 5.7. Tieout needs 8.0 or later" in doctor(folder, "t: source").detail
