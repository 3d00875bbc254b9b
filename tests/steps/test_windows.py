"""Windows, watermarks and lag: nothing is lost, and nothing doubled."""

from datetime import UTC, datetime, timedelta

import pytest
from support.databases import ENGINES
from support.planting import planted
from support.projects import failed

from tieout.errors import TieoutError
from tieout.steps import lag


def ids(database):
    return [number for (number,) in database.rows("select id from t order by id")]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_window_replaces_just_its_day_and_the_old_copies_of_rows_that_moved_in(folder, database, engine):
    source = database(
        "postgres",
        """create table t(id int primary key, at timestamp); insert into t values
        (1, '2024-04-30 23:59:59.999999'), (2, '2024-05-01'), (3, '2024-05-01 23:59:59.999999'), (4, '2024-05-02')""",
    )
    target = database(engine)
    folder.pipeline(source, target, window="at", timezone="Asia/Phnom_Penh")
    for day in ("2024-04-30", "2024-05-01", "2024-05-01", "2024-06-01"):
        assert folder.run(date=day).published
    assert ids(target) == [1, 2, 3]
    source.sql("delete from t where id = 2; update t set at = '2024-05-01 12:00' where id = 1")
    assert folder.run(date="2024-05-01").published
    assert ids(target) == [1, 3]


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_a_daylight_saving_day_has_all_its_hours(folder, database, day, hours):
    hourly = (
        "select row_number() over () id, at from generate_series(timestamptz '2024-03-29Z', '2024-10-30Z', '1h') at"
    )
    folder.pipeline(
        database("postgres", f"create table t as {hourly}"), database("mysql"), window="at", timezone="Europe/Berlin"
    )
    assert folder.run(date=day).rows.target == hours


def watermark(target):
    return target.rows("select watermarks from _tieout_control")[0][0]


def test_an_incremental_run_keeps_ties_late_commits_and_null_cursors(folder, database):
    source = database(
        "mysql",
        "create table t(id int primary key, at datetime); insert into t values (1, '2024-05-01'), (2, '2024-05-02 12:00')",
    )
    target = database("postgres")
    folder.pipeline(source, target, incremental={"column": "at", "lookback": "2h", "sweep": False})
    assert folder.run().rows.source == 2
    source.sql("insert into t values (3, '2024-05-02 12:00'), (4, '2024-05-02 10:00'), (5, null), (6, '2024-05-03')")
    before = watermark(target)
    with planted("delete from {} where id = 6"):
        assert not folder.run().published
    assert watermark(target) == before
    assert folder.run().rows.source == 5
    assert ids(target) == [1, 2, 3, 4, 5, 6]

    after = watermark(target)
    assert folder.run(date="2024-05-01").rows.source == 1  # a backfill
    source.sql("delete from t where id > 4")
    assert (folder.run().verdict, watermark(target), len(ids(target))) == ("pass", after, 6)  # a night with no new rows


def test_a_row_from_the_future_does_not_hide_those_that_follow(folder, database):
    source = database(
        "sqlite", "create table t(id integer primary key, at datetime); insert into t values (1, '9999-01-01')"
    )
    folder.pipeline(source, target := database("sqlite"), incremental={"column": "at", "sweep": False})
    folder.run()
    source.sql("insert into t values (2, datetime('now'))")
    folder.run()
    assert ids(target) == [1, 2]


def test_rows_written_as_the_clocks_go_back_are_not_skipped(folder, database):
    source = database(
        "sqlite", "create table t(id integer primary key, at datetime); insert into t values (1, '2024-10-27 02:50:00')"
    )
    folder.pipeline(
        source,
        target := database("sqlite"),
        incremental={"column": "at", "lookback": "0s", "sweep": False},
        timezone="Europe/Berlin",
    )
    folder.run()
    source.sql("insert into t values (2, '2024-10-27 02:10:00')")
    folder.run()
    assert ids(target) == [1, 2]


def test_a_serial_id_serves_as_a_cursor(folder, database):
    source = database("postgres", "create table t(id int primary key); insert into t select generate_series(1, 100)")
    folder.pipeline(source, database("duckdb"), incremental={"column": "id", "lookback_ids": 5, "sweep": False})
    assert [folder.run().rows.source for _ in range(2)] == [100, 6]


def test_lag_is_not_loss(folder, database, monkeypatch):
    recent = (datetime.now(UTC) - timedelta(minutes=1)).strftime("'%F %T'")
    table, old = "create table t(id int primary key, v int, at timestamp); insert into t values ", "'2024-05-01'"
    source = database(
        "postgres", table + f"(1, 1, {old}), (2, 2, {recent}), (3, 3, {old}), (4, 4, {recent}), (5, 5, {old})"
    )
    target = database("postgres", table + f"(1, 1, {old}), (2, 0, {old})")
    # While it waits, the loader brings row 3. Row 5 is lost, and rows 2 and 4 are not due.
    monkeypatch.setattr(
        lag, "sleep", lambda _: target.sql(f"insert into t values (3, 3, {old}) on conflict do nothing")
    )
    folder.pipeline(source, target, mode="verify", lag={"column": "at", "cutoff": "5m"})
    record = folder.run()
    assert (record.rows.late, [(sample.kind, sample.key) for sample in record.rows.samples]) == (
        2,
        [("missing", {"id": "5"})],
    )
    assert ("row_count", None) in failed(record)
    target.sql(f"insert into t values (5, 5, {old})")
    assert folder.run().verdict == "pass"


DATES_AS_TEXT = """create table t(id int primary key, at text); insert into t values
(1, '2024-04-30T01:00:00'), (2, '2024-04-30 22:00'), (3, '2024-05-02T06:00:00.5+07:00'), (4, '2024-05-02')"""


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_sqlite_text_that_holds_dates_serves_as_a_window(folder, database, engine):
    target = database(engine)
    folder.pipeline(database("sqlite", DATES_AS_TEXT), target, window={"column": "at", "lookback": "2h"})
    assert [folder.run(date=day).rows.source for day in ("2024-04-30", "2024-05-01")] == [2, 2]
    assert ids(target) == [1, 2, 3]


def test_sqlite_text_that_holds_dates_serves_as_a_cursor(folder, database):
    source = database("sqlite", DATES_AS_TEXT)
    folder.pipeline(source, database("sqlite"), incremental={"column": "at", "lookback": "2h", "sweep": False})
    assert [folder.run().rows.source for _ in range(2)] == [4, 2]
    source.sql("insert into t values (5, '05/03/2024')")
    with pytest.raises(TieoutError, match="not dates or times"):
        folder.run()


def test_a_window_keeps_another_days_row_whose_key_differs_only_in_case(folder, database):
    source = database(
        "sqlite",
        "create table t(k text primary key, at date); insert into t values ('oak', '2024-05-01'), ('elm', '2024-05-01'), ('ash', null)",
    )
    target = database(
        "mysql",
        """create table t(k varchar(9) collate utf8mb4_general_ci, at date);
        insert into t values ('Oak', '2024-04-30'), ('elm', '2024-04-30')""",
    )
    folder.pipeline(source, target, window="at")
    assert folder.run(date="2024-05-01").published
    assert sorted(target.rows("select k, day(at) from t")) == [("Oak", 30), ("elm", 1), ("oak", 1)]


def test_a_look_back_into_a_column_of_dates_keeps_the_day_before(folder, database):
    rows = "create table t(id int primary key, at {}); insert into t values (1, '2024-04-30'), (2, '2024-05-01')"
    source, target = database("sqlite", rows.format("datetime")), database("postgres", rows.format("date"))
    folder.pipeline(source, target, window={"column": "at", "lookback": "2h"})
    assert folder.run(date="2024-05-01").published
    assert ids(target) == [1, 2]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_key_that_repeats_from_day_to_day_never_removes_another_day(folder, database, engine):
    table = "create table t(id int, day date)"
    source = database(
        "postgres", f"{table}; insert into t values (1, '2024-05-01'), (1, '2024-05-02'), (2, '2024-05-03')"
    )
    target = database(engine, f"{table}; insert into t values (1, '2024-05-01'), (2, '2024-05-01')")
    folder.pipeline(source, target, window="day", key="id")
    assert folder.run(date="2024-05-02").published
    assert folder.run(date="2024-05-03").published  # row 2 has truly moved
    assert [(n, str(day)) for n, day in target.rows("select * from t order by day")] == [
        (1, "2024-05-01"),
        (1, "2024-05-02"),
        (2, "2024-05-03"),
    ]
