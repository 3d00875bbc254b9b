"""A run never passes on part of a table, and reads each row once."""

import secrets

import pytest
from support.projects import as_json

import tieout
from tieout.errors import TieoutError

TENANTS = """create table src(id int primary key, tenant text); create table dst(like src including all);
insert into src select g, (array['a','b'])[1 + (g > 600)::int] from generate_series(1,1000) g; insert into dst table src"""
FAMILY = """create schema {0}; create table {0}.a(id int primary key); create table {0}.b(primary key (id)) inherits ({0}.a);
create table {0}.c(primary key (id)) inherits ({0}.b);"""
ROWS = "insert into s.a values (1); insert into s.b values (2); insert into s.c values (3);"


def with_a_policy(database, table, more=""):
    """The database, and its URL for a user whom the policy binds."""
    user = f"user_{secrets.token_hex(4)}"
    both = database("postgres", TENANTS).sql(
        f"""create user {user} password 'pw'; grant all on schema public to {user}; grant all on src, dst to {user};
        alter table {table} enable row level security; create policy only_a on {table} using (tenant = 'a');
        {more.format(user=user)}"""
    )
    return both, both.url.replace("//postgres@", f"//{user}:pw@")


@pytest.mark.parametrize("command", [tieout.copy, tieout.compare])
@pytest.mark.parametrize(("table", "side"), [("src", "source"), ("dst", "target")])
def test_row_security_on_either_side_stops_the_run(database, command, table, side):
    both, url = with_a_policy(database, table)
    with pytest.raises(TieoutError, match=f"part of the {side}.*row-level security.*'row_security'"):
        command(url, "src", url, "dst")
    assert both.rows("select count(*) from dst") == [(1000,)]
    assert command(both.url, "src", both.url, "dst").ties_out, "no policy binds the owner"


def test_row_security_is_found_behind_a_view_a_query_and_a_function(database):
    both, url = with_a_policy(
        database,
        "src",
        """create view v as table src; alter view v owner to {user};
        create function f() returns setof src language plpgsql as 'begin return query table src; end'""",
    )
    queries = ({"source_settings": {"table": None, "query": sql}} for sql in ("table src", "select * from f()"))
    for login, settings in ((both.url, {}), *((url, query) for query in queries)):  # a view reads as its owner
        with pytest.raises(TieoutError, match="row-level security"):
            tieout.copy(login, "v", both.url, "dst", **settings)
    assert both.rows("select count(*) from dst") == [(1000,)]


def test_allowed_row_security_is_on_the_record(database):
    both, url = with_a_policy(database, "src")
    assert tieout.copy(url, "src", url, "own", allow="row_security").published
    assert both.rows("select count(*) from own") == [(600,)]
    status, record = as_json("compare", url, "src", url, "own", "--allow", "row_security")
    assert (status, record["left_out"]) == (0, ["in the source, the rows that row-level security hides"])


def test_a_column_that_the_user_cannot_see(database, folder):
    user = f"user_{secrets.token_hex(4)}"
    both = database(
        "mysql",
        f"""create table t(id int primary key, name text, salary int); insert into t values (1, 'a', 100);
        create table dst like t; insert into dst values (1, 'a', 1); create user {user}@localhost identified by 'pw';
        grant select (id, name) on t to {user}@localhost; grant select (id, name) on dst to {user}@localhost""",
    )
    url, named = both.url.replace("//root@", f"//{user}:pw@"), {"source_settings": {"columns": "id,name"}}
    for source, target, side in ((url, url, "source"), (both.url, url, "target")):
        with pytest.raises(TieoutError, match=f"part of the {side}.*'hidden_columns'"):
            tieout.compare(source, "t", target, "dst")
    assert tieout.compare(url, "t", url, "dst", **named).ties_out
    assert tieout.copy(url, "t", database("sqlite").url, "t", allow="hidden_columns").published
    ends = {"source_has": {"connection": url, "where": "id > 0"}, "target_has": {"connection": url, "table": "dst"}}
    folder.pipeline(both, both, mode="verify", allow="hidden_columns", **ends)
    record = folder.run()
    assert record.ties_out
    assert record.left_out == [f"in the {side}, the columns that are not granted" for side in ("source", "target")]


def test_a_target_keeps_the_columns_that_the_user_cannot_read(database):
    user, staging = f"user_{secrets.token_hex(4)}", database("mysql")
    source = database("sqlite", "create table t(id int primary key, name text); insert into t values (1, 'new')")
    target = database(
        "mysql",
        f"""create table t(id int primary key, name text, salary int); insert into t values (1, 'old', 100);
        create table keyless as select * from t; create user {user}@localhost identified by 'pw';
        grant select (id, name), insert, update, delete on t to {user}@localhost;
        grant select (id, name), insert, update, delete on keyless to {user}@localhost""",
    )
    staging.sql(f"grant all on * to {user}@localhost")
    url = target.url.replace("//root@", f"//{user}:pw@")
    settings = {"target_settings": {"staging_schema": staging.url.rpartition("/")[2]}, "allow": "hidden_columns"}
    assert tieout.copy(source.url, "t", url, "t", **settings).published
    assert target.rows("select * from t") == [(1, "new", 100)]
    with pytest.raises(TieoutError, match="no key"):
        tieout.copy(source.url, "t", url, "keyless", **settings)


def held(both):
    return both.rows("select tableoid::regclass::text, id from w.a order by 1, 2")


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_inherited_rows_arrive_once(database, mode):
    both = database("postgres", FAMILY.format("s") + FAMILY.format("w") + ROWS)
    assert tieout.copy(both.url, "s.*", both.url, "w.*", mode=mode).ties_out
    both.sql("insert into s.a values (2)")  # a primary key does not reach into child tables
    again = tieout.copy(both.url, "s.*", both.url, "w.*", mode=mode)
    assert [(one.changes.added, one.changes.removed) for one in again.records] == [(1, 0), (0, 0), (0, 0)]
    assert held(both) == [("w.a", 1), ("w.a", 2), ("w.b", 2), ("w.c", 3)]
    assert tieout.compare(both.url, "s.*", both.url, "w.*").ties_out


@pytest.mark.parametrize(
    ("pattern", "want"),
    [("s.a*", {"a": [1, 2, 3]}), ("s.a,s.b", {"a": [1], "b": [2, 3]}), ("s.a,s.c", {"a": [1, 2], "c": [3]})],
)
def test_a_child_that_no_pattern_matches_comes_with_its_parent(database, pattern, want):
    source, target = database("postgres", FAMILY.format("s") + ROWS), database("sqlite")
    assert tieout.copy(source.url, pattern, target.url, "*").ties_out
    assert {name: [row[0] for row in target.rows(f"select id from {name} order by 1")] for name in want} == want


def test_the_inner_tables_of_full_text_search_are_skipped(database):
    source = database("sqlite", "create virtual table doc using fts5(body); insert into doc values ('x')")
    source.sql("create table doc_notes(id int)")
    runs = tieout.copy(source.url, "*", database("duckdb").url, "*")
    assert runs.ties_out
    assert [(record.part, record.rows.target) for record in runs.records] == [("doc", 1), ("doc_notes", 0)]
