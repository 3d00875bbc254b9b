"""A schema with every kind of object takes the same inserts, and refuses the same bad ones, wherever it is migrated."""

import sqlite3
from contextlib import closing
from itertools import pairwise

import psycopg
import pymysql
import pytest

import tieout

SHOP = r"""
create table author(
  id int unsigned auto_increment primary key, email varchar(80) not null unique comment 'It''s \\ private',
  active tinyint not null default 1, joined datetime not null default current_timestamp, seen timestamp(3) null default current_timestamp(3),
  tier enum('free', 'it''s paid') not null default 'free', motto varchar(20) default 'a ''b'' \\ é', born date default '1970-01-01',
  credit decimal(8,2) not null default -1.50, flag bit(1) default b'1', key by_name (motto, born desc)) comment 'People who write';
create table book(
  id bigint unsigned auto_increment primary key, author_id int unsigned not null, sequel_of bigint unsigned,
  price decimal(8,2) check (price >= 0), pages int, stock int unsigned, code varchar(9), sold int default 0, printed int default 0,
  constraint pages_in_range check (pages between 1 and 5000 or pages is null), check (not (sold + 1 > printed * 2 + 1)),
  check (code not in ('x', 'y') and char_length(code) <> 2), unique key one_code (author_id, code), key by_name (pages),
  constraint written_by foreign key (author_id) references author(id) on delete cascade,
  foreign key (sequel_of) references book(id) on delete set null);
create table store(id int primary key, manager int);
create table staff(id int primary key, store int not null, foreign key (store) references store(id));
alter table store add foreign key (manager) references staff(id);
insert into author(email) values ('a@example.com'), ('b@example.com'), ('gone@example.com'); delete from author where id = 3;
insert into book(author_id, price, code) values (2, 9.50, 'one');
insert into store values (1, null); insert into staff values (10, 1); update store set manager = 10;
create view cheap as select code from book where price < 10;
create trigger counted after update on staff for each row set @books = 1;
create procedure nothing() select 1"""
BAD = [
    "insert into author(email) values (null)",
    "insert into author(email) values ('a@example.com')",
    "insert into author(email, tier) values ('t@example.com', 'gold')",
    "insert into book(author_id, stock) values (1, -1)",
    "insert into book(author_id, code) values (99, 'new')",
    "insert into book(author_id, price) values (1, -0.01)",
    "insert into book(author_id, pages) values (1, 5001)",
    "insert into book(author_id, sold, printed) values (1, 3, 1)",
    "insert into book(author_id, code) values (1, 'y')",
    "insert into book(author_id, code) values (1, 'éé')",
    "insert into book(author_id, code) values (2, 'one')",
    "insert into book(author_id, sequel_of) values (1, 99)",
    "insert into store values (2, 99)",
    "delete from store",
]


def attempt(database, statement):
    database.sql(f"pragma foreign_keys = on; {statement}" if database.engine == "sqlite" else statement)


def behaves_as_the_shop(database):
    for statement in BAD:
        with pytest.raises((psycopg.IntegrityError, sqlite3.IntegrityError, pymysql.DatabaseError)):
            attempt(database, statement)
            pytest.fail(f"{database.url} took {statement}")
    attempt(database, "insert into author(email) values ('c@example.com')")
    chosen = "id, active, tier, motto, born, credit, case when flag then 1 end, joined is not null and seen is not null"
    ((number, *defaults),) = database.rows(f"select {chosen} from author where email = 'c@example.com'")
    assert number > 3
    assert [str(int(one) if one is True else one).rstrip("0") for one in defaults] == [
        *("1", "free", "a 'b' \\ é", "1970-01-01", "-1.5", "1", "1")
    ]
    attempt(
        database, "insert into book(author_id, pages, code, sold, printed, sequel_of) values (1, 5000, 'é', 2, 1, 1)"
    )
    attempt(database, "delete from author where id = 2")
    assert database.rows("select author_id, sequel_of from book") == [(1, None)]


def exceptions(migration):
    return {(one.fate, one.kind, one.name) for one in migration.exceptions if one.kind not in ("collation", "length")}


@pytest.mark.parametrize(
    "route",
    [("mysql", "postgres", "mysql"), ("mysql_second", "sqlite", "postgres_second", "mysql_second"), ("mysql", "mysql")],
    ids="-".join,
)
def test_there_and_back(route, database):
    stops = [database(route[0], SHOP), *map(database, route[1:])]
    for place, (source, target) in enumerate(pairwise(stops)):
        migration = tieout.migrate(source.url, target.url)
        unwanted = [one for one in migration.exceptions if one.fate != "left behind"]
        assert migration.ties_out and not unwanted, str((unwanted, [r.errors for r in migration.records]))
        if not place:
            left = {("view", "cheap"), ("trigger", "counted"), ("procedure", "nothing")}
            left |= {("comment", ""), ("comment", "email")} if target.engine == "sqlite" else set()
            assert exceptions(migration) == {("left behind", *one) for one in left}
        again = tieout.api.preview_migration(source.url, target.url, "*", "*", {})
        assert [line for one in again for line in one.text.splitlines() if not line.startswith("--")] == []
    if "sqlite" not in route:
        comments = "select column_comment from information_schema.columns where table_schema = database() and column_name = 'email'"
        assert stops[-1].rows(comments) == [("It's \\ private",)]
    for stop in stops:
        behaves_as_the_shop(stop)


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_a_later_run_applies_only_the_changes_also_in_a_cycle(engine, database):
    source, target = database("mysql", SHOP), database(engine)
    assert tieout.migrate(source.url, target.url).ties_out
    source.sql("""insert into store values (2, null); insert into staff values (20, 2); update store set manager = 20 where id = 2;
      insert into author(id, email) values (50, 'late@example.com'); delete from author where id = 50;
      create index by_price on book(price); alter table author alter active set default 0""")
    migration = tieout.migrate(source.url, target.url)
    assert migration.ties_out, migration.exceptions
    assert migration.as_dict()["changes"] == {"added": 2, "updated": 0, "removed": 0, "unchanged": 5}
    assert ("index", "by_price", "carried") in [(one.kind, one.name, one.fate) for one in migration.objects]
    target.sql("insert into author(email) values ('c@example.com')")
    assert target.rows("select id, active from author where email = 'c@example.com'") == [(51, 0)]


def test_the_dry_runs_ddl_builds_the_same_schema(database):
    source, target = database("mysql", SHOP), database("postgres")
    ddl = "\n".join(one.text for one in tieout.api.preview_migration(source.url, target.url, "*", "*", {}))
    assert "-- left behind: view cheap" in ddl and target.tables() == []
    with closing(target.connect()) as connection:
        connection.execute(ddl)
    again = tieout.api.preview_migration(source.url, target.url, "*", "*", {})
    assert "ALTER" not in "".join(one.text for one in again)
    assert tieout.migrate(source.url, target.url).ties_out
    behaves_as_the_shop(target)
