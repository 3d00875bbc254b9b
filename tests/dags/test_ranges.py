"""One table, staged as mapped key ranges."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import psycopg
import pytest
from support.planting import ORDERS, planted
from support.projects import failed
from support.ranges import NUMBERS, finish, gather, holders, judged, sizes, split, stage_range, staged
from support.runs import reopened
from support.servers import wait_until

from tieout.errors import ConfigError, OvertakenError, TieoutError, TransientError
from tieout.model.check import judge
from tieout.runner import key_ranges


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_ranges_run_as_mapped_tasks_and_are_published_once(airflow, folder, database, engine):
    source, target = database("postgres", NUMBERS), database(engine)
    folder.pipeline(source, target, split=3)
    first, second = airflow.script("result = [run('t'), run('t')]")
    assert set(first.values()) == set(second.values()) == {"success"}
    assert "range[2]" in first
    assert target.rows("select count(*), sum(id) from t") == [(1000, 500500)]
    assert target.rows("select generation from _tieout_control") == [(2,)]
    assert not target.staging_tables()
    assert not holders(source)


def test_ranges_share_one_snapshot_and_a_retry_replaces_its_own(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    folder.pipeline(source, target, split=4)
    run, indices = split(folder)
    for index in (0, *indices):
        stage_range(run, index)
        source.sql("update t set id = -id where id = (select max(id) from t)")  # into a range that is done
    assert len(target.staging_tables()) == 4
    assert "4 key ranges, read in one snapshot" in finish(run).covered
    assert target.rows("select count(*), sum(id) from t") == [(1000, 500500)]


@pytest.mark.parametrize("engine", ["mysql", "mysql_second"])
def test_ranges_that_share_no_snapshot_are_held_to_one(folder, database, monkeypatch, engine):
    monkeypatch.setattr("tieout.engines.sql.range_digests._MOST_ROWS", 4)
    rows = ", ".join(f"({key}, 10)" for key in range(400))
    source = database(engine, f"create table t(id int primary key, balance int); insert into t values {rows}")
    folder.pipeline(source, target := database("postgres"), split=4)
    run, indices = split(folder)
    for index in indices:
        stage_range(run, index)
        if index == 0:  # from a range that is done to one that is not: the total is always 4,000
            source.sql("update t set balance = if(id = 399, 20, 0) where id in (90, 399)")
    assert "4 key ranges, held to one snapshot, for which 1 had to be read again" in finish(run).covered
    assert target.rows("select count(*), sum(balance) from t") == [(400, 4000)]
    assert not target.staging_tables()


def test_losing_the_snapshot_starts_every_range_again(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    folder.pipeline(source, target, split=2)
    run, _ = split(folder)
    stage_range(run, 0)
    source.sql(
        "select pg_terminate_backend(pid, 9000) from pg_stat_activity where application_name ~ 'tieout snapshot'"
    )
    source.sql("delete from t where id in (1, 1000)")
    stage_range(run, 1)
    assert finish(run).published
    assert target.rows("select min(id), max(id), count(*) from t") == [(2, 999, 998)]


def test_no_row_falls_between_text_ranges_and_duplicates_are_counted(folder, database):
    keys = ["a-z", "ab", "B", "b", "b ", "_c", "É", "e", "", "Z", "z", "z", "10", "9"]
    values = ", ".join(f"('{key}')" for key in keys)
    source = database(
        "mysql", f"create table t(k varchar(9) collate utf8mb4_general_ci); insert into t values {values}, (null)"
    )
    target = database("postgres")
    folder.pipeline(source, target, split=5, key="k")
    run, indices = split(folder)
    for index in indices:
        stage_range(run, index)
    record = finish(run)
    assert len(indices) > 2
    assert sorted(key for (key,) in target.rows("select coalesce(k, '~') from t")) == sorted([*keys, "~"])
    assert [(c.status, c.source) for c in record.checks if c.name == "duplicates"] == [("warn", "1")]
    assert "cannot share" in record.left_out[-1]


def test_the_ranges_add_up_to_what_one_pass_measures(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    fault = "delete from {0} where id % 97 = 0; update {0} set amount = amount + 0.01 where id % 10 = 0"
    folder.pipeline(source, target, split=4)
    with planted(fault):
        whole = folder.run()
        run, indices = split(folder)
        for index in indices:
            stage_range(run, index)
    merged = gather(run)
    assert list(map(judge, merged.checks)) == [check for check in whole.checks if check.name != "sql"]
    assert ("amount_total", "amount") in failed(whole)
    assert (merged.bridges, merged.rows.missing, merged.rows.changed) == (whole.bridges, 10, 99)


@pytest.fixture
def ends(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    folder.pipeline(source, target, split=4)
    return source, target


def test_a_split_that_fails_or_is_skipped_is_not_gathered(airflow, folder, database):
    folder.pipeline(database("postgres", "create table t(id int)"), database("postgres"), split=2)
    folder.write(
        "dags/by_hand.py",
        """from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException
from tieout.airflow import transfer
with DAG("skipped"):
    @task
    def holiday():
        raise AirflowSkipException
    holiday() >> transfer("t")""",
    )
    keyless, skipped = airflow.script("result = [run('t'), run('skipped')]")
    assert (keyless["state"], keyless["split"], keyless["stage"]) == ("failed", "failed", "upstream_failed")
    assert (skipped["state"], skipped["t.stage"], skipped["t.publish"]) == ("success", "skipped", "skipped")
    assert "needs a primary key" in folder.history.runs("t")[0].errors[0].message


def test_a_range_that_fails_for_good_fails_the_run_and_frees_the_snapshot(airflow, folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    query = "select id, 1 / (id - 900) as ratio from t"
    folder.pipeline(source, target, split=2, key="id", source_has={"table": None, "query": query})
    states = airflow.script("result = run('t')")
    assert [states[task] for task in ("range[0]", "range[1]", "stage", "state")] == ["success", *["failed"] * 3]
    assert "Range 1: " in folder.history.runs("t")[0].errors[0].message
    assert "t" not in target.tables()
    assert not holders(source)


def test_a_new_split_frees_the_snapshot_of_a_killed_try_or_a_stopped_run(folder, ends):
    source, target = ends
    stopped, _ = split(folder)
    stage_range(stopped, 0)
    # As if it was killed before it could store its ranges.
    folder.history.update(stopped.record.id, lambda record: replace(record, split=None))
    run = staged(folder)
    wait_until(lambda: holders(source) == 1, "the earlier snapshot to end", 5)
    assert "4 key ranges, read in one snapshot" in finish(run).covered
    assert not target.staging_tables()


def test_the_source_cannot_be_truncated_between_ranges(folder, ends):
    run, _ = split(folder)
    with pytest.raises(psycopg.errors.LockNotAvailable):
        ends[0].sql("set lock_timeout = '100ms'; truncate t")
    with pytest.raises(TieoutError, match="Range 0 was not staged"):
        gather(run)
    ends[0].sql("set lock_timeout = '5s'; truncate t")


def test_ranges_that_finish_at_once_are_all_kept(folder, ends):
    run, indices = split(folder)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: stage_range(run, index), indices))
    assert sizes(finish(run)) == [250] * 4
    assert ends[1].rows("select count(*), sum(id) from t") == [(1000, 500500)]


@pytest.mark.parametrize("fails", [True, False])
def test_a_try_that_outlives_its_retry_changes_nothing(folder, ends, monkeypatch, fails):
    run = staged(folder)
    stage = key_ranges.stage

    def overtaken(*given):
        monkeypatch.undo()
        stage_range(run, 1)
        if fails:
            raise TransientError("The connection was lost.")
        return stage(*given)

    monkeypatch.setattr(key_ranges, "stage", overtaken)
    with pytest.raises(TransientError) if fails else nullcontext():
        stage_range(run, 1)
    assert len(ends[1].staging_tables()) == 4
    assert finish(run).published


@pytest.mark.parametrize("is_lost", [False, True])
def test_gathering_twice_counts_once(folder, ends, is_lost):
    run = staged(folder)
    folder.history.update(run.record.id, lambda record: replace(record, split=replace(record.split, is_lost=is_lost)))
    first = gather(run)
    second = gather(run)
    assert (second.checks, second.covered, second.rows) == (first.checks, first.covered, first.rows)
    assert len(ends[1].staging_tables()) == (1 if is_lost else 4)
    assert finish(run).published


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_range_that_is_cleared_after_the_checks_voids_them(folder, database, engine):
    source, target = database(engine, ORDERS), database("postgres")
    folder.pipeline(source, target, split=2)
    run = staged(folder)
    assert judged(run).passes_checks
    source.sql("delete from t where id = 4")
    wait_until(lambda: engine == "mysql" or not holders(source), "the snapshot to end", 5)
    stage_range(run, 1)
    assert gather(run).pending == run.job.pipeline.required_steps
    assert finish(run).published
    assert target.rows("select id from t order by id") == [(1,), (2,), (3,)]


def test_clearing_a_range_of_a_published_run_is_refused_and_leaves_its_record(folder, ends):
    run = staged(folder)
    published = finish(run)
    for again in (lambda: stage_range(run, 0), lambda: gather(run)):
        with pytest.raises(ConfigError, match="is published. To run it again, clear 'split'"):
            again()
    assert reopened(run).record == published
    assert not ends[1].staging_tables()


def test_an_older_snapshot_does_not_overwrite_what_was_published_since(folder, ends):
    source, target = ends
    run, indices = split(folder)
    source.sql("delete from t where id = 1")
    assert folder.run().published
    for index in indices:
        stage_range(run, index)
    with pytest.raises(OvertakenError):
        finish(run)
    assert target.rows("select count(*) from t") == [(999,)]
