"""Settings for a table or a hop are merged once, and are applied or refused."""

import os

import pytest
from support.projects import as_json, command

import tieout
from tieout.errors import ConfigError, TieoutError

ORDERS = "create table orders(id int primary key, v int); insert into orders values "
SECRET = "create table t(id int primary key, iban text, x int); insert into t values (1, 'SECRET111', 1)"
MANY = {"source_has": {"table": None, "tables": "*"}, "target_has": {"table": "*"}}


def holds_secret(folder, done):
    stored = (path.read_bytes() for path in folder.root.rglob("*") if path.is_file())
    return "SECRET111" in done.stdout + done.stderr or any(b"SECRET111" in held for held in stored)


@pytest.mark.parametrize("name", ["orders", "Orders", "ord*"])
def test_per_table_matches_as_a_pattern_does(folder, database, name):
    source, target = database("sqlite", ORDERS + "(2, 2)"), database("sqlite", ORDERS + "(1, 1)")
    folder.pipeline(source, target, **MANY, per_table={name: {"mode": "merge"}})
    assert folder.run().ties_out
    assert target.rows("select id from orders order by id") == [(1,), (2,)]


def test_a_table_that_is_replaced_has_no_watermark(folder, database):
    source, target = database("sqlite", ORDERS + "(1, 1), (2, 5000), (3, 9000)"), database("sqlite")
    folder.pipeline(source, target, **MANY, incremental="v", per_table={"orders": {"mode": "replace"}})
    assert [folder.run().records[0].rows.source for _ in range(2)] == [3, 3]
    assert target.rows("select count(*) from orders") == [(3,)]


def test_a_tables_own_values_and_reconcile_add_to_the_pipelines(folder, database):
    source, target = database("sqlite", SECRET + "; create table u(id int)"), database("sqlite")
    own = {"values": {"x": {"replace": {"1": "2"}}}, "reconcile": {"ignore": "x"}}
    folder.pipeline(
        source, target, **MANY, values={"iban": {"cut": 3}}, reconcile={"rows": False}, per_table={"t": own}
    )
    assert "the row comparison (switched off)" in folder.run().records[0].left_out
    assert target.rows("select * from t") == [(1, "SEC", 2)]


@pytest.mark.parametrize(
    "setting",
    [
        {"reconcile": {"mask": "ibn"}},
        {"reconcile": {"mask": "ibn"}, "transform": {"sql": "from source"}},
        {"values": {"ibn": {"cut": 3}}},
        {"window": "ibn"},
        {"incremental": "ibn"},
    ],
)
def test_a_column_that_no_table_has_is_refused(folder, database, setting):
    folder.pipeline(database("sqlite", SECRET), target := database("sqlite"), **MANY, **setting)
    assert "no table has a column 'ibn'. Did you mean 'iban'?" in folder.run().records[0].errors[0].message
    assert not target.tables()


def test_a_hops_settings_are_validated_and_a_section_for_another_engine_is_refused(folder, database):
    source = database("sqlite", SECRET)
    folder.pipeline(source, source, then={"target": {"connection": "c", "table": "t", "purge_after": "1d"}})
    with pytest.raises(ConfigError, match="then, hop 2: 'purge_after' needs"):
        folder.run()
    with pytest.raises(TieoutError, match="source.file: .* takes no such settings"):
        tieout.copy(source.url, "t", source.url, "u", source_settings={"file": {"nulls": "NA"}})


@pytest.mark.parametrize("where", ["table", "hop", "renamed"])
def test_masks_survive_other_settings(folder, database, where):
    source = database("sqlite", SECRET)
    narrow = database(
        "postgres", f"create table t(id int, {'acct' if where == 'renamed' else 'iban'} varchar(3), x int)"
    )
    own, masks = {"reconcile": {"ignore": "x"}}, {"reconcile": {"mask": "iban"}}
    hop = {"then": {"target": {"connection": narrow.url, "table": "t"}, **own}}
    if where == "table":
        folder.pipeline(source, narrow, **MANY, **masks, per_table={"t": own})
    else:
        renaming = {"rename": {"iban": "acct"}} if where == "renamed" else {}
        folder.pipeline(source, database("sqlite"), **masks, **hop, source_has=renaming)
    done = command("run", "t", cwd=folder.root)
    assert (done.returncode, holds_secret(folder, done)) == (1, False)


@pytest.mark.parametrize("origin", ["sql", "renaming", "python", "exit", "query", "trigger", "check", "file"])
def test_errors_keep_the_mask(folder, database, origin):
    source, target = database("postgres", SECRET), database("postgres", "create table t(id int, iban text, x int)")
    settings = {
        "sql": {"transform": {"sql": "select id, iban::int as iban, x from source"}},
        "renaming": {"transform": {"sql": "select id, iban as x from source"}},
        "exit": {"transform": {"python": "tidy.py:leave"}},
        "python": {"transform": {"python": "tidy.py:tidy"}},
        "query": {"source_has": {"table": None, "query": "select id, iban::int::text as iban, x from t"}},
        "check": {"checks": "cast"},
        "file": {"source_has": {"connection": "..", "table": "t.csv", "file": {"types": {"iban": "integer"}}}},
    }.get(origin, {})
    folder.write(
        "tidy.py",
        "def tidy(frame):\n    return int(frame.iban[0])\ndef leave(frame):\n    raise SystemExit(frame.iban[0])",
    )
    folder.write("checks/cast.sql", "select iban::int from {{ table }} t")
    folder.write("../t.csv", "id,iban,x\n1,SECRET111,1\n")
    if origin == "trigger":
        target.sql("""create function f() returns trigger language plpgsql as $$ begin raise 'bad %', new.iban; end $$;
            create trigger f before insert on t for each row execute function f()""")
    folder.pipeline(source, target, reconcile={"mask": "iban"}, **settings)
    done = command("run", "t", cwd=folder.root)
    assert (done.returncode, holds_secret(folder, done)) == (1 if origin == "trigger" else 2, False)


def test_set_reads_a_list_and_incremental_implies_a_merge(database, tmp_path):
    (tmp_path / "a.csv").write_text("id,delay\n1,NA\n2,15\n")
    target = database("duckdb")
    settings = ("--set", "source.file.nulls=[NA]", "--set", "incremental=id", "--key", "id")
    status, record = as_json("copy", tmp_path, "a.csv", target.url, "t", *settings)
    assert (status, record["mode"]) == (0, "merge")
    assert target.rows("select delay + 1 from t order by id") == [(None,), (16,)]
    assert "not a list such as" in command("copy", tmp_path, "a.csv", target.url, "t", "--set", "values={a").stderr


def test_a_pattern_on_both_sides_keeps_each_name(database):
    source, target = database("sqlite", "create table k_city(id int); create table other(id int)"), database("sqlite")
    assert tieout.copy(source.url, "k_c*", target.url, "k_c*").ties_out
    assert "k_city" in target.tables()


def test_a_dry_run_prints_in_an_ascii_locale(database):
    source = database("sqlite", 'create table t("é" int)')
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command("copy", source.url, "t", source.url, "u", "--dry-run", env=os.environ | ascii_only)
    assert (done.returncode, "CREATE TABLE" in done.stdout) == (0, True)


def test_a_rule_under_a_columns_old_name_applies_to_many_tables(database):
    source, target = (
        database("sqlite", "create table t(FullName text); insert into t values (' a ')"),
        database("sqlite"),
    )
    assert tieout.copy(
        source.url, "*", target.url, "*", names={"case": "snake"}, values={"FullName": {"trim": True}}
    ).ties_out
    assert target.rows("select full_name from t") == [("a",)]


def test_a_dashboard_cannot_read_a_masked_column(folder, database):
    folder.write("dashboards/d.yaml", "{title: d, charts: [{title: c, query: 'select iban, x from published'}]}")
    folder.pipeline(database("sqlite", SECRET), database("sqlite"), reconcile={"mask": "iban"}, dashboard="d")
    done = command("run", "t", cwd=folder.root)
    assert (done.returncode, holds_secret(folder, done)) == (2, False)


def test_a_forbidden_target_table_stops_no_other(database):
    source = database("sqlite", "create table a(id int); create table b(id int)")
    target = database("postgres", "create table b(id int); grant all on schema public to public")
    target.sql(f"create role {(user := target.url.rpartition('/')[2])} login password 'pw'")
    runs = tieout.copy(source.url, "*", target.url.replace("postgres@", f"{user}:pw@"), "*")
    assert [record.verdict for record in runs.records] == ["pass", "error"]
