"""The tasks of a split table, called without Airflow."""

from support.runs import publish, reopened, started

from tieout.runner import key_ranges

NUMBERS = """create table t(id int primary key, amount numeric(9,2), placed date);
insert into t select i, i * 0.01, date '2024-01-01' + i % 50 from generate_series(1, 1000) i"""


def split(folder, date=None):
    key_ranges.split(run := started(folder, date))
    return run, range(len(run.record.split.ranges))


def stage_range(run, index):
    key_ranges.stage_range(reopened(run), index)


def gather(run):
    key_ranges.gather(run := reopened(run))
    return run.record


def judged(run):
    gather(run)
    (run := reopened(run)).reconcile()
    for check in run.job.pipeline.sql_checks if run.has_rows else ():
        run.check(check)
    return run.record


def finish(run):
    judged(run)
    return publish(run)


def staged(folder, date=None):
    run, indices = split(folder, date)
    for index in indices:
        stage_range(run, index)
    return run


def sizes(record):
    return [piece.rows.source for _, piece in sorted(record.split.staged.items())]


def holders(source):
    return source.rows(
        "select count(*) from pg_stat_activity where datname = current_database() and query ~ '^SELECT pg_sleep'"
    )[0][0]
