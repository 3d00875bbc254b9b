"""Values that do not fit, values changed on purpose, and columns that change."""

import pytest
from support.planting import ORDERS
from support.projects import failed

import tieout

ODD = """set sql_mode = ''; create table t(id int primary key, hired date, memo text, rate decimal(6,3));
insert into t values (1, '2024-05-01', 'ok', 1), (2, '0000-00-00', concat(' ab', char(0), 'cdefgh'), 6.945), (3, null, null, 2)"""
NARROW = "create table t(id int primary key, hired date, memo varchar(4) not null, rate numeric(5,2))"


@pytest.mark.parametrize(
    ("source", "target", "column", "words"),
    [
        (("postgres", "v float8", "'1'", "'nan'"), ("mysql", "v double"), "v", "'NaN' in the row where id = 7777"),
        (("postgres", "v int", "1", "300"), ("duckdb", "v tinyint"), "v", "'300' in the row where id = 7777"),
        (("postgres", "v text", "'1'", "'n/a'"), ("postgres", "v int"), "v", "'n/a' in the row where id = 7777"),
        (("postgres", "v int", "1", "null"), ("sqlite", "v int not null"), "v", "NULL in the row where id = 7777"),
        (("postgres", "v text", "'k' || i", "'K1'"), ("mysql", "v varchar(9) primary key"), "v", "v = k1"),
    ],
)
def test_a_value_that_cannot_be_stored_is_named_with_its_row(database, source, target, column, words):
    engine, declared, usual, odd = source
    rows = f"select i, case when i = 7777 then {odd} else {usual} end::{declared[2:]} from generate_series(1, 9000) i"
    origin = database(engine, f"create table t(id int primary key, {declared}); insert into t {rows}")
    copy = database(target[0], f"create table t(id int, {target[1]})")
    record = tieout.copy(origin.url, "t", copy.url, "t")
    (check,) = (check for check in record.checks if check.name == "storable")
    assert (record.verdict, check.column) == ("fail", column)
    assert words.lower() in check.example.lower()
    assert (copy.rows("select count(*) from t"), copy.staging_tables()) == ([(0,)], [])


def test_an_unstorable_value_gets_a_record_and_data_docs_like_any_failure(folder, database):
    folder.pipeline(database("mysql", ODD), database("postgres", NARROW))
    record = folder.run()
    assert (record.verdict, failed(record)) == ("fail", {("storable", "hired")})
    assert record.data_docs["reconciliation"]


def test_values_are_mapped_only_on_request_and_counted(folder, database):
    target = database("postgres", NARROW)
    rules = {
        "hired": {"to_null": "0000-00-00"},
        "memo": {"remove_nul": True, "trim": True, "cut": 4, "if_null": "-"},
        "rate": {"round": 2, "replace": {"2": "0"}},
    }
    folder.pipeline(database("mysql", ODD), target, values=rules)
    record = folder.run()
    assert (record.verdict, record.rows.mapped) == ("pass", {"hired": 1, "memo": 2, "rate": 2})
    assert target.rows("select hired::text, memo, rate::text from t order by id") == [
        ("2024-05-01", "ok", "1.00"),
        (None, "abcd", "6.95"),
        (None, "-", "0.00"),
    ]


def test_columns_are_chosen_renamed_filtered_and_typed(folder, database):
    target, chosen = database("postgres"), {"columns": "id, amount", "rename": {"amount": "total"}, "where": "id < 3"}
    folder.pipeline(
        database("mysql", ORDERS), target, source_has=chosen, target_has={"types": {"total": "numeric(20,4)"}}
    )
    assert folder.run().key == ("id",)
    assert target.rows("select t::text from t order by id") == [("(1,10.5000)",), ("(2,20.2500)",)]


def test_drift_is_reported_by_name_and_new_columns_are_added_on_request(folder, database):
    source, target = database("mysql", ORDERS), database("postgres")
    folder.pipeline(source, target)
    folder.run()
    source.sql("alter table t add region text, drop placed, modify note varchar(5); update t set region = 'north'")
    record = folder.run()
    assert failed(record) == {("schema", "region")}
    assert {check.column: check.summary for check in record.checks if check.part == "drift"} == {
        "placed": "dropped at the source",
        "note": "changed at the source from varchar(20) to varchar(5)",
    }
    folder.pipeline(source, target, target_has={"add_columns": True})
    assert folder.run().published
    assert target.rows("select distinct region from t") == [("north",)]


@pytest.mark.parametrize(
    "transform",
    [{"sql": "select placed, sum(amount) as total from source group by 1"}, {"python": "transforms/t.py:by_day"}],
)
def test_staging_must_equal_a_transforms_output(folder, database, transform):
    folder.write("transforms/t.py", "def by_day(frame): return frame.groupby('placed').agg(total=('amount', 'sum'))")
    target = database("postgres")
    folder.pipeline(database("mysql", ORDERS), target, transform=transform)
    record = folder.run()
    assert (record.verdict, record.rows.read, record.rows.target) == ("pass", 4, 3)
    assert target.rows("select total::text from t order by placed") == [("10.50",), ("20.25",), ("5.00",)]


def test_a_merge_by_dates_in_another_spelling_does_not_compare_every_pair_of_rows(database, monkeypatch):
    minutes = """create table t(at datetime primary key, v int);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
    insert into t select strftime('%Y-%m-%d{}%H:%M:%S', '2024-01-01', i || ' minutes'), {} from n"""
    source, target = database("sqlite", minutes.format(" ", 1)), database("sqlite", minutes.format("T", 0))
    monkeypatch.setenv("TIEOUT_ANSWER_TIMEOUT", "20")
    assert tieout.copy(source.url, "t", target.url, "t", mode="merge").published
    assert target.rows("select count(*), sum(v) from t") == [(20000, 20000)]
