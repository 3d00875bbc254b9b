"""Every path through the engine, with the real driver. The stand-in fails any statement that is not T-SQL."""

from contextlib import closing

import pytest
from support.projects import failed

import tieout
from tieout.config.connections import Connections
from tieout.engines import connect
from tieout.types.column import Column, Kind

ROWS = """create table t(id int primary key, amount decimal(12,3), name varchar(9), day date, seen timestamp,
  ratio double, flag boolean, raw blob, tag uuid, clock time, moment timestamptz);
insert into t values
  (1, 6.945, 'it''s 🙂', '2024-05-01', '2024-05-01 08:10:00.25', 0.1::double + 0.2, true, '\\x00\\xFF',
   'aaaaaaaa-0000-4000-8000-00000000000f', '12:42:00', '2024-05-01 12:00:00+02'),
  (2, -0.001, '', '2024-05-02', '2024-05-02', 1e20, false, '', null, null, null),
  (3, null, null, null, null, null, null, null, null, null, null)"""
DAYS = "create table t(id int primary key, day date); insert into t values (1, '2024-05-01'), (2, '2024-05-02')"


def published(record):
    assert (record.verdict, record.published) == ("pass", True), (failed(record), record.rows.samples)


def sent(server, words):
    return [statement for statement in server.statements if words in statement]


def test_a_table_is_created_replaced_merged_and_read_back(database, sql_server):
    origin, home = database("duckdb", ROWS), database("duckdb", ROWS + "; delete from t")
    for mode in ("replace", "replace", "merge"):
        published(tieout.copy(origin.url, "t", sql_server.url, "t", mode=mode))
    published(tieout.copy(sql_server.url, "dbo.t", home.url, "t"))
    query = "select * exclude (moment), epoch(moment) from t order by id"
    assert home.rows(query) == origin.rows(query)
    assert sql_server.sql("select generation from dbo._tieout_control") == [(3,)]
    assert sql_server.sql("select name from sys.objects where name not like '%undo%' order by 1") == [
        ("_tieout_control",),
        ("t",),
    ]
    assert sent(sql_server, "SUM(CONVERT(decimal(38, 3), [amount]))")
    assert not sent(sql_server, "it's"), "values travel as a parameter"


def test_a_changed_cell_is_found(database, sql_server):
    origin = database("duckdb", ROWS)
    published(tieout.copy(origin.url, "t", sql_server.url, "t"))
    sql_server.sql("update dbo.t set amount = 6.95 where id = 1")
    record = tieout.compare(origin.url, "t", sql_server.url, "t")
    assert (record.verdict, record.rows.changed) == ("fail", 1)


def test_a_window_replaces_its_day_and_sql_checks_run_there(database, sql_server, folder):
    sql_server.sql(
        "create table dbo.t(id int, day datetime, primary key (id));"
        "insert into dbo.t values (1, '2024-04-01'), (8, '2024-05-01'), (9, '2024-05-03')"
    )
    folder.write("checks/low.sql", "SELECT TOP (1) IIF(id < 5, 1, 0) AS low FROM {{ table }} s")
    folder.pipeline(database("duckdb", DAYS), sql_server, window={"column": "day"}, checks=["low"])
    published(folder.run(date="2024-05-01"))
    assert sql_server.sql("select id from dbo.t order by id") == [(1,), (9,)]
    assert sent(sql_server, "[day] >= CONVERT(datetime, CONVERT(datetime2(7), N'2024-05-01'))")
    assert sent(sql_server, "AS low")
    assert sent(sql_server, "AS same_count")


def test_an_identity_is_inserted_as_given_and_never_updated(database, sql_server):
    sql_server.sql("create table dbo.t(id int identity, day date, primary key (id))")
    published(tieout.copy(database("duckdb", DAYS).url, "t", sql_server.url, "t", "day", "merge"))
    assert [statement[-3:] for statement in sent(sql_server, "IDENTITY_INSERT")] == [" ON", "OFF"]
    assert not sent(sql_server, "SET [id]")


def test_a_new_column_is_added_and_null_keys_merge(database, sql_server):
    sql_server.sql("create table dbo.t(id int); insert into dbo.t values (null)")
    origin = database("duckdb", 'create table t(id int, "a]b" int); insert into t values (1, 1), (null, 2)')
    adding = {"add_columns": True}
    assert tieout.copy(origin.url, "t", sql_server.url, "t", "id", "merge", target_settings=adding).published
    assert sorted(sql_server.sql("select [a]]b] from dbo.t")) == [(1,), (2,)]


def test_a_replace_that_would_cascade_is_refused(database, sql_server):
    sql_server.sql(
        "create table dbo.t(id int, day date, primary key (id)); insert into dbo.t values (7, null);"
        "create table dbo.child(parent int); insert into dbo.child values (7);"
        "insert into sys.foreign_keys values (99, 'fk', 4, 1, 'CASCADE', 0, '');"
        "insert into sys.foreign_key_columns values (99, 1, 4, 5, 1, 2)"
    )
    origin = database("duckdb", DAYS)
    assert failed(tieout.copy(origin.url, "t", sql_server.url, "t")) == {("guard", "cascade")}
    assert sql_server.sql("select id from dbo.t") == [(7,)]
    published(tieout.copy(origin.url, "t", sql_server.url, "t", allow="cascade"))


def test_keys_that_collide_are_named(database, sql_server):
    sql_server.sql("create table dbo.t(id nvarchar(9), primary key (id))")
    origin = database("duckdb", "create table t(id text); insert into t values ('a'), ('a')")
    assert ("storable", "id") in failed(tieout.copy(origin.url, "t", sql_server.url, "t"))


def test_a_value_that_the_server_rejects_is_named(database, sql_server):
    sql_server.sql("create table dbo.t(id int, n smallint)")
    origin = database("duckdb", "create table t(id int primary key, n int); insert into t values (1, 1), (2, 70000)")
    record = tieout.copy(origin.url, "t", sql_server.url, "t")
    assert failed(record) == {("storable", "n")}
    assert "'70000' in the row where id" in record.checks[-1].example


@pytest.mark.parametrize("allowed", [1, 0])
def test_figures_are_asked_for_only_in_a_snapshot(database, sql_server, allowed):
    sql_server.sql(
        f"update sys.databases set snapshot_isolation_state = {allowed};"
        "create table dbo.t(id int, price money); insert into dbo.t values (1, 6.9451)"
    )
    copy = database("duckdb")
    published(tieout.copy(sql_server.url, "t", copy.url, "t"))
    assert copy.rows("select price::text from t") == [("6.9451",)]
    assert bool(sent(sql_server, "COUNT_BIG")) == bool(allowed)


def test_a_query_is_a_source(database, sql_server):
    sql_server.sql("create table dbo.t(id int, note nvarchar(9)); insert into dbo.t values (1, 'a'), (2, 'b')")
    copy, query = database("duckdb"), {"table": None, "query": "select note from dbo.t where id > 1 -- the rest"}
    published(tieout.copy(sql_server.url, "t", copy.url, "t", source_settings=query))
    assert copy.rows("select * from t") == [("b",)]


def test_a_masked_column_stops_a_login_that_cannot_unmask_it(database, sql_server):
    origin = database("duckdb", DAYS)
    published(tieout.copy(origin.url, "t", sql_server.url, "t"))
    sql_server.database.execute("insert into sys.masked_columns select object_id, 'day', 1 from sys.objects")
    ends = (sql_server.url, "t", origin.url, "t")
    with pytest.raises(tieout.TieoutError, match=r"masked columns day.*'masked_columns'"):
        tieout.compare(*ends)
    assert "masked columns day" in tieout.compare(*ends, allow="masked_columns").left_out[0]
    assert tieout.compare(*ends, source_settings={"columns": "id"}).ties_out
    sql_server.database.execute("insert into sys.grants values ('UNMASK')")
    assert tieout.compare(*ends).left_out == []


@pytest.mark.parametrize("name", ["[dbo].[t]", "[t]", "erp.dbo.t", "[ERP]..[t]", "other_name"])
def test_a_table_is_found_as_t_sql_names_it(name, database, sql_server):
    sql_server.sql("create table dbo.t(id int); insert into dbo.t values (1)")
    sql_server.sql("insert into sys.synonyms values ('other_name', 1, '[erp].[dbo].[t]')")
    assert tieout.compare(
        sql_server.url, name, database("duckdb", "create table t as select 1 as id").url, "t"
    ).ties_out


def test_another_database_and_a_view_of_the_target_are_refused(sql_server):
    sql_server.sql("create table dbo.t(id int); create table dbo.v(id int); insert into dbo.t values (1)")
    sql_server.views["v"] = "t"
    with pytest.raises(tieout.TieoutError, match="is in the database crm"):
        tieout.compare(sql_server.url, "crm.dbo.t", sql_server.url, "t")
    with pytest.raises(tieout.TieoutError, match="the source reads dbo.t"):
        tieout.copy(sql_server.url, "v", sql_server.url, "t")


def test_snapshots_can_be_switched_off(sql_server):
    sql_server.sql("create table dbo.t(id int)")
    for option, snapshots in (("&Snapshot=no", 0), ("", 2)):
        assert tieout.compare(sql_server.url + option, "t", sql_server.url + option, "t").ties_out
        assert len(sent(sql_server, "LEVEL SNAPSHOT")) == snapshots


def test_text_keys_keep_one_collation_and_one_order(database, sql_server):
    origin = database("duckdb", "create table t(code varchar primary key, parent varchar)")
    published(tieout.copy(origin.url, "t", sql_server.url, "t"))
    assert sent(sql_server, "CREATE TABLE [dbo].[t]")[0].count("COLLATE Latin1_General_100_BIN2") == 2
    key = Column("code", Kind.TEXT, "varchar(9)", collation="SQL_Latin1_General_CP1_CI_AS")
    with closing(connect(Connections().address(sql_server.url))) as engine:
        assert key.ignores_case
        assert engine.session.value(key, "a-b") == f"CONVERT(varchar(8000), N'a-b' COLLATE {key.collation})"


def test_a_dot_can_be_part_of_a_name(database, sql_server):
    published(tieout.copy(database("duckdb", DAYS).url, "t", sql_server.url, 'dbo."a.b"'))
    assert sql_server.sql("select count(*) from dbo.[a.b]") == [(2,)]
