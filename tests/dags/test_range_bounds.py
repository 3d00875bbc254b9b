"""Which tables can be split, and where they are cut."""

import pytest
from support.planting import ORDERS
from support.projects import failed
from support.ranges import NUMBERS, finish, holders, sizes, split, staged

from tieout.errors import ConfigError


@pytest.mark.parametrize(
    ("columns", "values", "key"),
    [
        ("k uuid", "md5(i::text)::uuid", "k"),
        ("k timestamptz", "timestamptz '2024-03-01' + i * interval '1.5 seconds'", "k"),
        ("k numeric(9,3)", "i * -0.125", "k"),
        ("k text, n int", "'region ' || i % 10, i", "k, n"),
    ],
)
def test_keys_of_other_kinds_are_shared_out(folder, database, columns, values, key):
    rows = f"insert into t select {values} from generate_series(1, 1000) i"
    source, target = (
        database("postgres", f"create table t({columns}, primary key({key})); {rows}"),
        database("postgres"),
    )
    folder.pipeline(source, target, split=4)
    record = finish(staged(folder))
    assert len(sizes(record)) == 4 and min(sizes(record)) >= 200
    assert target.rows(f"select * from t order by {key}") == source.rows(f"select * from t order by {key}")


def test_long_keys_that_mysql_sorts_by_their_start_are_not_doubled(folder, database):
    values = ", ".join(f"(concat(repeat('x', 3000), '{number * 37 % 100:02}'))" for number in range(100))
    source, target = database("mysql", f"create table t(k text); insert into t values {values}"), database("postgres")
    folder.pipeline(source, target, split=8, key="k")
    assert finish(staged(folder)).published
    assert target.rows("select count(*), count(distinct k) from t") == [(100, 100)]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"reconcile": {"mask": ["ID"]}}, "is masked"),
        ({"reconcile": {"ignore": ["id"]}}, "is ignored"),
        ({"values": {"id": {"if_null": "0"}}}, "is changed by 'values'"),
        ({"mode": "verify", "key": "note"}, "may sort 'note' differently"),
        ({"checks": ["absent"]}, "absent.sql does not exist"),
    ],
)
def test_what_cannot_be_split_is_refused_before_any_range(folder, database, settings, reason):
    folder.pipeline(source := database("postgres", ORDERS), database("postgres"), split=2, **settings)
    with pytest.raises(ConfigError, match=reason):
        split(folder)
    assert folder.history.runs("t")[0].finished_at
    assert not holders(source)


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_window_is_shared_out_and_the_rest_of_the_target_stays(folder, database, mode):
    source, target = database("postgres", NUMBERS), database("postgres", NUMBERS)
    source.sql("update t set amount = 0, placed = case when id > 900 then date '2024-06-01' else placed end")
    folder.pipeline(source, target, split=4, mode=mode, window="placed")
    assert sizes(finish(staged(folder, "2024-06-01"))) == [25] * 4
    assert target.rows("select count(*), min(id) filter (where amount = 0), max(amount) from t") == [(1000, 901, 9)]


def test_verifying_finds_rows_beyond_both_ends_of_the_source(folder, database):
    source, target = database("mysql", ORDERS), database("postgres", ORDERS)
    target.sql("insert into t(id) values (-5), (99); delete from t where id = 2; update t set note = 'x' where id = 3")
    folder.pipeline(source, target, split=3, mode="verify")
    record = finish(staged(folder))
    assert (record.verdict, record.rows.missing, record.rows.extra, record.rows.changed) == ("fail", 1, 2, 1)


@pytest.mark.parametrize("key", ["int", "varchar(9)"])
def test_an_empty_table_is_one_range_and_does_not_empty_the_target(folder, database, key):
    table = f"create table t(id {key} primary key)"
    source, target = database("postgres", table), database("postgres")
    folder.pipeline(source, target, split=3)
    assert "1 key range, read in one snapshot" in finish(staged(folder)).covered
    target.sql("insert into t values ('1')")
    assert failed(finish(staged(folder))) == {("guard", "shrink")}


def test_a_value_that_one_range_cannot_store_fails_the_whole(folder, database):
    target = database("postgres", "create table t(id int primary key, amount numeric(3,2), placed date)")
    folder.pipeline(database("postgres", NUMBERS), target, split=4)
    record = finish(staged(folder))
    assert (failed(record), record.published) == ({("storable", "amount")}, False)
