"""What a migration cannot carry is named, and what it could not verify never passes."""

import json

import pytest
from support.projects import as_json

import tieout
from tieout.engines.schema.expressions import read_condition
from tieout.types.column import Column, Kind

OWN_TO_POSTGRES = """create type mood as enum ('sad', 'glad');
create function twice(int) returns int language sql immutable as 'select 2 * $1';
create table "Odd ""T" (id serial primary key, "a b" text unique check ("a b" ~ '^x'), m mood default 'glad', tags text[] default '{}',
  n int default twice(2) check (n / 2 > 0), k bigint generated always as (n + 1) stored, ok boolean not null default true check (ok or n > 0),
  at timestamptz default now(), day date default current_date, doc jsonb default '{"b": 1, "a": 2}', span tsrange, exclude using gist (span with &&));
create index lowered on "Odd ""T" (lower("a b")); create unique index partial on "Odd ""T" (n) where ok; create index on "Odd ""T" using gin (tags);
create table child(id int primary key, a text references "Odd ""T" ("a b") on update cascade, parent bigint references "Odd ""T", note text);
create index on child(note); create schema other; create table other.t(id int); create sequence tickets;
insert into "Odd ""T" ("a b") values ('x'); insert into child values (1, 'x', 1)"""


def named(migration, fate):
    return {(one.kind, one.name) for one in migration.objects if one.fate == fate}


@pytest.mark.parametrize(
    ("engine", "lost"),
    [
        ("postgres", set()),
        ("sqlite", {"tags", "lowered", 'Odd "T_tags_idx', 'Odd "T_a b_check', 'Odd "T_n_check'}),
        ("mysql", {"tags", "lowered", 'Odd "T_tags_idx', 'Odd "T_a b_check', 'Odd "T_n_check', "partial", "a b", "a"}),
    ],
)
def test_all_that_is_left_behind_is_named(engine, lost, database):
    source, target = database("postgres", OWN_TO_POSTGRES), database(engine)
    migration = tieout.migrate(source.url, target.url)
    assert (migration.verdict, named(migration, "only in the target")) == ("warn", set()), migration.exceptions
    always = {"mood", "twice(integer)", "tickets", "other", "k", "n", 'Odd "T_span_excl'}
    assert {name for _, name in named(migration, "left behind")} == always | lost
    table = '`Odd "T`' if engine == "mysql" else '"Odd ""T"'
    target.sql(f"insert into {table}(n) values (7)")
    assert target.rows(f"select id, m, ok from {table} where at is not null and day is not null and n = 7") == [
        (2, "glad", 1)
    ]


def test_a_sqlite_schema_is_read_in_any_spelling(database):
    script = """create table Parent(ID integer primary key, -- a comment, with (brackets
      [the name] text collate nocase not null default 'a, (b' check(length("the name") > 1) unique, made datetime default current_timestamp);
    create table child(id integer primary key autoincrement, parent int references parent on delete cascade deferrable initially deferred);
    create index lowered on parent(lower("the name")); insert into parent(id) values (4); insert into child values (9, 4); delete from child"""
    source, target, twin = database("sqlite", script), database("postgres"), database("sqlite")
    migration = tieout.migrate(source.url, target.url, names={"case": "lower"})
    assert named(migration, "left behind") == {("collation", "the name"), ("index", "lowered")}, migration.exceptions
    target.sql("""begin; insert into child(parent) values (5); insert into parent("the name") values ('xy'); commit""")
    assert target.rows("select * from child") == [(10, 5)]
    assert tieout.migrate(source.url, twin.url).exceptions == []


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_rows_that_break_a_key_fail_that_key_alone(engine, database):
    script = """set foreign_key_checks = 0; create table a(id int primary key); insert into a values (1);
      create table b(id int primary key, a int, c int, constraint broken foreign key (a) references a(id));
      insert into b values (1, 777, 1); create index fine on b(c)"""
    source, target = database("mysql", script), database(engine)
    for _ in range(2):
        migration = tieout.migrate(source.url, target.url)
        assert (migration.verdict, named(migration, "failed")) == ("fail", {("foreign key", "broken")})
        assert ("index", "fine") in named(migration, "carried")


def test_the_targets_own_objects_are_named_and_kept(database):
    tables = "create table a(id int primary key); create table b(id int primary key, a int references a {})"
    source = database("postgres", tables.format("on delete cascade"))
    target = database("postgres", tables.format("constraint own check (a > 0)"))
    migration = tieout.migrate(source.url, target.url)
    assert named(migration, "failed") == {("foreign key", "b_a_fkey")}
    assert named(migration, "only in the target") == {("check", "own"), ("foreign key", "b_a_fkey")}


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_every_table_comes_from_one_snapshot_also_after_one_fails(engine, database):
    many = "seq_1_to_200000" if engine == "mysql" else "generate_series(1, 200000) seq"
    script = f"create table a(id int primary key); insert into a select seq + 40000 from {many}; create table b(id int primary key); insert into b values (1)"
    source, target = database(engine, script), database("postgres")
    late = ["insert into b values (2)"]

    def progress(step, done, total):
        if late and step == "Copying":
            source.sql(late.pop())

    migration = tieout.migrate(source.url, target.url, progress=progress, target_settings={"types": {"id": "smallint"}})
    assert [(record.part, record.verdict) for record in migration.records] == [("a", "fail"), ("b", "pass")]
    assert (late, target.rows("select * from b")) == ([], [(1,)])


@pytest.mark.parametrize("is_deferrable", [True, False])
def test_a_cycle_loads_or_is_named(is_deferrable, database):
    tables = "create table store(id int primary key, manager int not null); create table staff(id int primary key, store int not null); create table a_sale(id int primary key, store int)"
    source = database(
        "sqlite",
        f"{tables}; insert into store values (1, 10); insert into staff values (10, 1); insert into a_sale values (1, 1)",
    )
    links = (
        f"alter table {t} add foreign key ({c}) references {p} {'deferrable' * is_deferrable}"
        for t, c, p in [("store", "manager", "staff"), ("staff", "store", "store")]
    )
    target = database(
        "postgres", "; ".join([tables, *links, "alter table a_sale add foreign key (store) references store"])
    )
    runs = tieout.copy(source.url, "*", target.url, "*")
    assert runs.ties_out == is_deferrable
    assert target.rows("select count(*) from a_sale") == [(int(is_deferrable),)]
    said = json.dumps(runs.as_dict(), ensure_ascii=False)
    assert is_deferrable or "store → staff → store" in said or "staff → store → staff" in said


def test_the_sign_off_page(database, tmp_path):
    script = """create table t(id integer primary key, amount decimal(8,2)); insert into t values (1, 1000.25), (2, 3);
      create view "<b>v" as select 1"""
    source, target = database("sqlite", script), database("postgres")
    url = target.url.replace("postgres@", "postgres:hunter2@")
    status, answer = as_json("migrate", source.url, url, cwd=tmp_path)
    (path,) = tmp_path.glob("sign-off-*.html")
    assert (status, answer["verdict"], answer["sign_off"]) == (0, "warn", str(path))
    page = path.read_text()
    assert all(
        word in page
        for word in ("SQLite 3", "PostgreSQL 1", "1,003.25", "&lt;b&gt;v", tieout.__version__, "Digest <code>")
    )
    assert "hunter2" not in page
    assert answer["digests"]["t"] in page and tieout.migrate(source.url, url).digests == answer["digests"]
    target.sql("delete from t where id = 2")
    assert not tieout.compare(source.url, "*", url, "*", sign_off=path).ties_out
    assert "Does not tie out" in path.read_text()


def test_mistakes_are_refused_before_any_row_moves(database, tmp_path):
    source, target = database("sqlite", "create table t(id int)"), database("sqlite")
    with pytest.raises(tieout.TieoutError, match="use `tieout copy`"):
        tieout.migrate(source.url, database("duckdb").url)
    with pytest.raises(tieout.TieoutError, match="folder that exists"):
        tieout.migrate(source.url, target.url, sign_off=tmp_path / "absent" / "page.html")
    assert target.tables() == []


@pytest.mark.parametrize(
    "sql",
    [
        "n / 2 > 1",
        "s > 'a'",
        "s like 'a%'",
        "length(s) > 1",
        "n",
        "s = 1",
        "lower(s) = s",
        "n <=> 1",
        "n % 2 = 0",
        "cast(s as char(1)) = 'a'",
    ],
)
def test_an_expression_that_engines_read_differently_is_not_translated(sql):
    columns = [Column("n", Kind.INTEGER), Column("s", Kind.TEXT)]
    assert read_condition("n > 1 and char_length(s) > 1", "mysql", columns)
    assert read_condition(sql, "mysql", columns) is None


def test_a_blank_enum_value_is_copied_and_costs_only_the_check(database):
    script = (
        "set sql_mode = ''; create table t(id int primary key, size enum('s') not null); insert into t values (1, 'xl')"
    )
    source, target = database("mysql", script), database("postgres")
    migration = tieout.migrate(source.url, target.url)
    assert migration.ties_out and ("check", "size_enum") in named(migration, "left behind")
    assert target.rows("select * from t") == [(1, "")]
