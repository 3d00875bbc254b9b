"""One table, staged as mapped key ranges."""

import pytest
from support.planting import planted
from support.projects import failed

from tieout.api import pipeline_job
from tieout.model.check import judge
from tieout.steps import ranges
from tieout.steps.recorded import Steps

NUMBERS = """create table t(id int primary key, amount numeric(9,2), placed date);
insert into t select i, i * 0.01, date '2024-01-01' + i % 50 from generate_series(1, 1000) i"""


def split(folder):
    steps = Steps(*pipeline_job("t", None, folder.root))
    ranges.split(steps, record := steps.job.new_record())
    return steps, record.id, range(len(record.split.ranges))


def finish(steps, run_id):
    ranges.gather(steps, run_id)
    steps.reconcile(run_id)
    for check in steps.job.pipeline.sql_checks:
        steps.check(run_id, check)
    record = steps.history.get(run_id)
    return steps.publish(run_id) if record.ties_out and record.staging else record


def holders(source):
    return source.rows(
        "select count(*) from pg_stat_activity where datname = current_database() and query ~ '^SELECT pg_sleep'"
    )[0][0]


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
    steps, run_id, indices = split(folder)
    for index in (0, *indices):
        ranges.stage_range(steps, run_id, index)
        source.sql("update t set id = -id where id = (select max(id) from t)")  # into a range that is done
    assert len(target.staging_tables()) == 4
    assert "4 key ranges, read in one snapshot" in finish(steps, run_id).covered
    assert target.rows("select count(*), sum(id) from t") == [(1000, 500500)]


def test_losing_the_snapshot_starts_every_range_again(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres")
    folder.pipeline(source, target, split=2)
    steps, run_id, _ = split(folder)
    ranges.stage_range(steps, run_id, 0)
    source.sql(
        "select pg_terminate_backend(pid, 9000) from pg_stat_activity where application_name ~ 'tieout snapshot'"
    )
    source.sql("delete from t where id in (1, 1000)")
    ranges.stage_range(steps, run_id, 1)
    assert finish(steps, run_id).published
    assert target.rows("select min(id), max(id), count(*) from t") == [(2, 999, 998)]


def test_no_row_falls_between_text_ranges_and_duplicates_are_counted(folder, database):
    keys = ["a-z", "ab", "B", "b", "b ", "_c", "É", "e", "", "Z", "z", "z", "10", "9"]
    values = ", ".join(f"('{key}')" for key in keys)
    source = database(
        "mysql", f"create table t(k varchar(9) collate utf8mb4_general_ci); insert into t values {values}, (null)"
    )
    target = database("postgres")
    folder.pipeline(source, target, split=5, key="k")
    steps, run_id, indices = split(folder)
    for index in indices:
        ranges.stage_range(steps, run_id, index)
    record = finish(steps, run_id)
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
        steps, run_id, indices = split(folder)
        for index in indices:
            ranges.stage_range(steps, run_id, index)
    merged = ranges.gather(steps, run_id)
    assert list(map(judge, merged.checks)) == [check for check in whole.checks if check.name != "sql"]
    assert ("amount_total", "amount") in failed(whole)
    assert (merged.bridges, merged.rows.missing, merged.rows.changed) == (whole.bridges, 10, 99)
