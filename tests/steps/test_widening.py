import pytest

import tieout


@pytest.mark.parametrize("engine", ["postgres", "mysql", "duckdb"])
def test_a_column_is_widened_only_when_asked_and_keeps_the_rest(engine, database):
    script = """create table t(id int primary key, n bigint, price decimal(9,1), code varchar(9));
      insert into t values (1, 5000000000, 12345678.5, 'wide code'), (2, 1, 1, 'a')"""
    source = database("postgres", script)
    target = database(
        engine,
        """create table t(id int primary key, n int not null default 7, price decimal(5,3), code varchar(2));
      insert into t values (1, 1, 1.125, 'a'), (2, 1, 1, 'a')""",
    )
    assert tieout.copy(source.url, "t", target.url, "t").verdict == "fail"
    for verdict in ("warn", "pass"):
        record = tieout.copy(source.url, "t", target.url, "t", target_settings={"widen_columns": True})
        assert (record.verdict, record.published) == (verdict, True)
    target.sql("insert into t(id, price) values (3, 0.125)")
    assert [tuple(map(str, row)) for row in target.rows("select n, price, code from t where id <> 2 order by id")] == [
        ("5000000000", "12345678.500", "wide code"),
        ("7", "0.125", "None"),
    ]


def test_widening_can_be_undone_for_the_rows(database):
    source = database(
        "postgres",
        "create table t(id bigint primary key, n bigint); insert into t values (1, 5000000000), (6000000000, 1)",
    )
    target = database("postgres", "create table t(id int primary key, n int); insert into t values (1, 1)")
    assert tieout.copy(source.url, "t", target.url, "t", target_settings={"widen_columns": True}).published
    tieout.undo(target.url, "t")
    assert target.rows("select * from t") == [(1, 1)]
