"""A split transfer on CeleryExecutor, with a source that is being written and a worker that dies."""

import threading
import time
from contextlib import closing, contextmanager
from ipaddress import ip_address
from itertools import count, pairwise

import psutil
import pytest
from soak.cluster import ORDERS, PIPELINE, WORKERS, cluster
from support.servers import wait_until

from tieout.history import History

pytestmark = pytest.mark.soak

ROWS = 400_000
PACED = PIPELINE + "limits: {rows_per_second: 20000}\n"  # so that a range lasts long enough to be interrupted
CONTENTS = "select count(*), count(distinct id), sum(amount), md5(string_agg(o::text, '' order by id)) from orders o"
HOLDERS = "select pid from pg_stat_activity where application_name ~ '^tieout snapshot'"
LOADING = """select 1 from pg_stat_activity
where datname = current_database() and application_name = 'tieout' and query ~ '^COPY .* FROM STDIN'"""
TRIES = "select region_index, try_number, hostname, state from task_instance where task_id = 'range' order by 1, 2"


@contextmanager
def being_written(source):
    """Each transaction moves a row from the last range to the first, changes one, deletes one and adds one."""
    stop = threading.Event()

    def write():
        with closing(source.connect()) as connection:
            for n in count(1):
                connection.execute(
                    f"update orders set id = -{n} where id = {ROWS - n}; delete from orders where id = {ROWS // 2 + n};"
                    f"update orders set amount = amount + 1 where id = {n * 7919 % ROWS};"
                    f"insert into orders values ({ROWS + n}, 1, '2025-01-01', 'new')"
                )
                if stop.wait(0.05):
                    return

    (writer := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def in_snapshot(source, snapshot, query):
    with closing(source.connect()) as connection:
        connection.execute(f"begin isolation level repeatable read; set transaction snapshot '{snapshot}'")
        return connection.execute(query).fetchall()


def listening():
    sockets = (one for process in psutil.Process().children(recursive=True) for one in sockets_of(process))
    return {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}


def sockets_of(process):
    try:
        return process.net_connections()
    except (psutil.NoSuchProcess, psutil.AccessDenied):  # it has ended, or is a database under its own account
        return []


def test_a_killed_workers_range_is_retried_on_the_other_and_the_snapshot_is_published_once(tmp_path):
    moments = [("", time.monotonic())]

    def reach(what, is_ready):
        found = wait_until(is_ready, f"{what}. The logs are in {tmp_path}", 400)
        moments.append((what, time.monotonic()))
        return found

    with cluster(tmp_path, {"orders": PACED}) as running:
        source, target, metadata = running.source, running.target, running.metadata
        history = History(running.history.url)
        source.sql(ORDERS.format(rows=ROWS))
        addresses = reach("the cluster", listening)
        assert all(ip_address(address).is_loopback for address in addresses)

        def victim():
            """A worker that has finished one range and is loading another, while every running range is loading."""
            tries = metadata.rows(TRIES)
            done = {host for _, _, host, state in tries if state == "success"}
            busy = {host: index for index, _, host, state in tries if state == "running"}
            if len(target.rows(LOADING)) == len(busy):
                return next(((host, busy[host]) for host in done & set(busy)), None)
            return None

        with being_written(source):
            running.airflow.command("dags", "trigger", "orders")
            plan = reach("the split", lambda: next((run.split for run in history.runs("orders")), None))
            expected = in_snapshot(source, plan.snapshot, CONTENTS)
            killed, index = reach("a worker in its second range", victim)
            running.kill(killed)
            assert "orders" not in target.tables()
            reach("the retry", lambda: (index, 2) in [one[:2] for one in metadata.rows(TRIES) if one[3] == "running"])
            ended = reach(
                "the end of the run", lambda: metadata.rows("select state from dag_run where end_date is not null")
            )

        (survivor,) = set(WORKERS) - {killed}
        tries = metadata.rows(TRIES)
        assert ended == [("success",)]
        assert [one[1:] for one in tries if one[0] == index] == [(1, killed, "failed"), (2, survivor, "success")]
        assert {host for _, _, host, state in tries if state == "success"} == set(WORKERS)
        assert len(tries) == 5

        assert target.rows(CONTENTS) == expected != source.rows(CONTENTS)
        assert expected[0][:2] == (ROWS, ROWS)
        assert target.rows("select generation from _tieout_control") == [(1,)]
        assert not target.staging_tables()
        assert not source.rows(HOLDERS)

        (record,) = history.runs("orders")
        assert (record.verdict, record.published) == ("pass", True)
        assert "4 key ranges, read in one snapshot" in record.covered
        assert f"runs/{record.id}.html" in running.reports()
        assert not list(tmp_path.glob("*/project/.tieout"))

    for (_, earlier), (what, moment) in pairwise(moments):
        print(f"{moment - earlier:6.1f} s to {what}")


def test_a_history_on_a_workers_own_disk_is_refused(tmp_path):
    with cluster(tmp_path, {"orders": PIPELINE}, TIEOUT_HISTORY_URL="") as running:
        running.source.sql(ORDERS.format(rows=10))
        running.airflow.command("dags", "trigger", "orders")
        ended = "select state from dag_run where end_date is not null"
        assert wait_until(lambda: running.metadata.rows(ended), f"the run in {tmp_path}", 300) == [("failed",)]
        assert running.metadata.rows("select state, try_number from task_instance where task_id = 'split'") == [
            ("failed", 1)
        ]
        assert not running.target.tables()
    (log,) = tmp_path.glob("*/logs/dag_id=orders/*/task_id=split/*.log")
    assert "Workers of CeleryExecutor do not share a disk. Set TIEOUT_HISTORY_URL to" in log.read_text()
