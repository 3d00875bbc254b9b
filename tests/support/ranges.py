"""The tasks of a split table, called without Airflow."""

from tieout.api import pipeline_job
from tieout.runner.table_run import Steps
from tieout.steps import ranges

NUMBERS = """create table t(id int primary key, amount numeric(9,2), placed date);
insert into t select i, i * 0.01, date '2024-01-01' + i % 50 from generate_series(1, 1000) i"""


def split(folder, date=None):
    steps = Steps(*pipeline_job("t", date, folder.root))
    ranges.split(steps, record := steps.job.new_record())
    return steps, record.id, range(len(record.split.ranges))


def finish(steps, run_id):
    ranges.gather(steps, run_id)
    steps.reconcile(run_id)
    for check in steps.job.pipeline.sql_checks:
        steps.check(run_id, check)
    record = steps.history.get(run_id)
    return steps.publish(run_id) if record.ties_out and record.staging else record


def staged(folder, date=None):
    steps, run_id, indices = split(folder, date)
    for index in indices:
        ranges.stage_range(steps, run_id, index)
    return steps, run_id


def sizes(record):
    return [piece.rows.source for _, piece in sorted(record.split.staged.items())]


def holders(source):
    return source.rows(
        "select count(*) from pg_stat_activity where datname = current_database() and query ~ '^SELECT pg_sleep'"
    )[0][0]
