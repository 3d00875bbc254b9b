"""A replace or a sweep that digests have mostly settled publishes what reading every row would, and proves as much."""

import random

import pytest
from support import ranges
from support.projects import failed
from support.runs import checked, publish
from support.sieving import in_small_ranges, insert

import tieout
from tieout.errors import OvertakenError
from tieout.extract.source import count_rows
from tieout.model.staging import Changes
from tieout.steps.stage import checked_rows, table_name

TABLE = "create table t(id int primary key, n int, day date)"
ROWS = [(key, key % 2, "2024-05-01") for key in range(100)]


@pytest.fixture
def settled(monkeypatch):
    return in_small_ranges(monkeypatch)


def both(database, engine, rows=ROWS):
    return [insert(database(name, TABLE), "t", rows) for name in ("postgres", engine)]


def rows_of(side):
    return sorted(side.rows("select * from t"))


@pytest.mark.parametrize("engine", ["postgres", "mysql", "mysql_second"])
@pytest.mark.parametrize("kind", ["int", "varchar(9)"])
def test_a_replace_counts_writes_and_undoes_exactly_what_differs(database, settled, engine, kind):
    chance, other = random.Random(engine + kind), "mysql" if engine == "postgres" else "postgres"
    source, target = database(other), database(engine)

    def some_key():
        number = chance.randrange(1000)
        return number if kind == "int" else f"{number:03}{'aB'[number % 7 == 0]}"

    for where in (None, "part = 0"):
        old = {some_key(): (chance.choice([0, 0, 0, 1]), chance.choice(["a", "", None])) for _ in range(120)}
        gone, changed = chance.sample(list(old), 2)
        new = {some_key(): (0, "new")} | old | {changed: (old[changed][0], "changed")}
        del new[gone]
        for side, rows in ((source, new), (target, old)):
            side.sql(f"drop table if exists t; create table t(k {kind} primary key, part int, word varchar(9))")
            insert(side, "t", [(key, *row) for key, row in rows.items()])
        before = rows_of(target)
        record = tieout.copy(source.url, "t", target.url, "t", where=where)
        assert record.published and record.ties_out and settled.pop() > 50
        was, now = ({key: row for key, row in rows.items() if not (where and row[0])} for rows in (old, new))
        same = len(was.items() & now.items())
        shared = len(was.keys() & now.keys())
        assert record.changes == Changes(len(now) - shared, shared - same, len(was) - shared, same)
        assert (record.rows.source, record.rows.target) == (len(now), len(now))
        outside = {key: row for key, row in old.items() if key not in was}
        assert rows_of(target) == sorted((key, *row) for key, row in (outside | now).items())
        assert tieout.undo(target.url, "t").undoes and rows_of(target) == before
    assert not target.staging_tables()


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
@pytest.mark.parametrize("settings", [{}, {"incremental": {"column": "day"}}], ids=["replace", "sweep"])
def test_a_settled_row_that_changes_before_publishing_stops_it(folder, database, settled, engine, settings):
    source, target = both(database, engine, ROWS[:60] + ROWS[61:])
    source.sql("update t set n = 7 where id = 20")
    folder.pipeline(source, target, **settings)
    for change in ("update t set n = 9 where id = 50", "delete from t where id = 70", "insert into t values (60, 0, null)"):  # fmt: skip
        run = checked(folder)
        assert settled.pop() > 70
        target.sql(change)
        with pytest.raises(OvertakenError):
            publish(run)
        assert target.rows("select n from t where id = 20") == [(0,)]
    run = checked(folder)
    target.sql("update t set n = n where id = 80")  # written again, and still equal
    assert publish(run).published


def test_a_trigger_that_alters_a_settled_row_rolls_publishing_back(database, settled):
    source, target = both(database, "postgres")
    source.sql("update t set n = 7 where id = 20")
    target.sql(
        """create function meddle() returns trigger language plpgsql as $$ begin update t set n = 9 where id = 50; return new; end $$;
        create trigger meddle after insert or update on t for each row when (new.id = 20) execute function meddle()"""
    )
    assert failed(tieout.copy(source.url, "t", target.url, "t")) == {("guard", "altered")}
    assert settled.pop() > 70 and target.rows("select sum(n) from t") == [(50,)]


def test_a_new_row_that_the_target_sorts_among_settled_ones_is_published(database, settled):
    """MySQL puts 'A030x' beside 'a030', and PostgreSQL's C collation before every other key."""
    table, rows = "create table t(k varchar(9) primary key)", [(f"a{number:03}",) for number in range(60)]
    source, target = (insert(database(engine, table), "t", rows) for engine in ("postgres", "mysql"))
    source.sql("insert into t values ('A030x')")
    record = tieout.copy(source.url, "t", target.url, "t")
    assert settled.pop() > 50
    assert record.published and record.changes == Changes(added=1, unchanged=60)


@pytest.mark.parametrize("ignore", [[], ["n"]])
def test_an_ignored_column_is_still_written_and_few_removals_are_no_shrinking(database, settled, ignore):
    source, target = both(database, "postgres", [(key, 0, None) for key in range(300)])
    source.sql("update t set n = 7 where id = 20; delete from t where id between 200 and 240")
    record = tieout.copy(source.url, "t", target.url, "t", ignore=ignore)
    assert record.published and record.changes == Changes(updated=1, removed=41, unchanged=258)
    assert (sum(settled) > 150) == (not ignore) and rows_of(source) == rows_of(target)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_sweep_repairs_its_slice_and_checks_see_its_settled_rows(folder, database, settled, engine):
    source, target = both(database, engine)
    for side in (source, target):
        side.sql("update t set day = '2024-06-01' where id = 50")
    incremental = {"column": "day", "lookback": "0s", "sweep": 60, "remove_deleted": True}
    folder.pipeline(source, target, incremental=incremental)
    assert folder.run().changes == Changes(unchanged=100) and settled.pop() > 90
    assert "2024-06-01" in target.rows("select watermarks from _tieout_control")[0][0]
    source.sql("update t set n = 7 where id in (20, 80); delete from t where id = 30; insert into t values (200, 0, '2024-07-01')")  # fmt: skip
    run = checked(folder)
    assert settled.pop() > 40
    with checked_rows(run.job, run.record) as rows:
        assert count_rows(rows) == run.record.rows.source == 61
    assert publish(run).changes == Changes(added=1, updated=1, removed=1, unchanged=59)
    assert folder.run().changes.updated == 1 and rows_of(source) == rows_of(target)


def test_a_row_that_moved_into_a_window_of_settled_rows_is_updated(folder, database, settled):
    source, target = both(database, "postgres", [*ROWS, (500, 0, "2024-04-01")])
    target.sql("update t set day = '2024-04-30' where id = 50")
    folder.pipeline(source, target, window={"column": "day"})
    assert folder.run(date="2024-05-01").changes == Changes(updated=1, unchanged=99)
    assert settled.pop() > 80 and rows_of(source) == rows_of(target)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_the_settled_ranges_of_a_split_table_are_all_proved_at_publishing(folder, database, settled, engine):
    source, target = both(database, engine)
    source.sql("update t set n = 7 where id = 10 or id between 33 and 66")
    folder.pipeline(source, target, split=3)
    run = ranges.staged(folder)
    assert [rows > 15 for rows in settled] == [True, False, True]
    target.sql("update t set n = 9 where id = 80")
    with pytest.raises(OvertakenError):
        ranges.finish(run)
    run = ranges.staged(folder)
    target.sql("update t set n = n where id = 20")
    assert ranges.finish(run).changes == Changes(updated=36, unchanged=64)
    assert rows_of(source) == rows_of(target) and not target.staging_tables()


def test_the_copy_that_another_tool_checked_must_hold_the_settled_rows_too(folder, database, settled):
    source, target = both(database, "postgres")
    source.sql("update t set n = 7 where id = 20")
    folder.pipeline(source, target)
    run = checked(folder)
    target.sql(f"update {table_name(run.job, run.record)} set n = 9 where id = 50")
    assert failed(publish(run)) == {("guard", "altered")}
    run = checked(folder)
    assert target.rows(f"select count(*) from {table_name(run.job, run.record)}") == [(100,)]
    assert publish(run).published and settled.pop() > 70


def test_a_masked_key_bounds_no_range_on_record(folder, database, settled):
    table = "create table t(email text primary key, day date)"
    rows = [(f"zq{number:03}@example.org", "2024-05-01") for number in range(100)]
    source, target = (insert(database("postgres", table), "t", rows) for _ in range(2))
    folder.pipeline(source, target, incremental="day", reconcile={"mask": ["email"]})
    record = folder.run()
    assert record.published and "zq0" not in repr(record)


def test_a_merge_whose_key_has_nulls_counts_each_row_once(folder, database, settled):
    source, target = both(database, "postgres", [(key, key % 2 or None, "2024-05-01") for key in range(100)])
    folder.pipeline(source, target, incremental="day", key=["id", "n"])
    assert folder.run().published


def test_a_null_in_an_inheriting_tables_key_is_not_lost(database, settled):
    source, target = both(database, "postgres")
    source.sql("create table h() inherits(t); alter table h alter id drop not null; insert into h(n) values (1)")
    assert tieout.compare(source.url, "t", target.url, "t").rows.missing == 1


def test_an_invisible_key_can_bound_ranges(database, settled):
    table = "create table t(id int invisible auto_increment primary key, n int)"
    source, target = (insert(database("mysql", table), "t", [(n,) for n in range(100)]) for _ in range(2))
    assert tieout.compare(source.url, "t", target.url, "t", where="n >= 0").ties_out and settled.pop() > 50
