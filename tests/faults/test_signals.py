"""Ctrl-C and SIGTERM, while the command waits for something that would take very long."""

import json
import os
import signal
import time
from contextlib import closing

import pytest
from faults import launcher
from faults.ledger import SERVERS
from faults.proxy import proxied
from faults.test_network import SENT
from support.servers import wait_until

ENDLESS = {
    "sqlite": "id < (with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n)",
    "duckdb": "id < (select sum(hash(range) % 2) from range(100000000000000))",
    "postgres": "pg_sleep(1000) is null",
}


def copying(output, source, target, *more, verb="copy"):
    return launcher.start(launcher.command, output, verb, source, "t", target, "t", "--json", *more)


def assert_stops(process, output, number):
    os.kill(process.pid, number)
    assert launcher.ended(process, 30) == 2
    error = (output / "stderr").read_text()
    assert error.endswith(f"Error: Stopped by {number.name}.\n")
    assert "Traceback" not in error and "Task was" not in error
    assert json.loads((output / "stdout").read_text())["verdict"] == "error"


@pytest.mark.parametrize(
    ("side", "step", "number"),
    [
        ("source", "read", signal.SIGINT),
        ("source", "read", signal.SIGTERM),
        ("target", "read", signal.SIGTERM),
        ("target", "publish", signal.SIGTERM),
    ],
)
@pytest.mark.parametrize("engine", SERVERS)
def test_a_signal_ends_the_wait_for_a_hung_server(ledger, tmp_path, engine, side, step, number):
    books = ledger(engine, "replace")
    with proxied(getattr(books, side), "hang", b"DELETE" if step == "publish" else SENT[engine][step]) as proxy:
        ends = {"source": books.source.url, "target": books.target.url, side: proxy.url}
        process = copying(tmp_path, *ends.values())
        wait_until(proxy.struck.is_set, "the server to hang", 30)
        assert_stops(process, tmp_path, number)
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("verb", ["copy", "compare"])
@pytest.mark.parametrize("engine", ENDLESS)
def test_a_signal_ends_a_long_query(ledger, tmp_path, engine, verb):
    books = ledger(engine, "replace")
    process = copying(tmp_path, books.source.url, books.target.url, "--where", ENDLESS[engine], verb=verb)
    wait_until((tmp_path / "stderr").exists, "the command")
    time.sleep(0.6)
    assert_stops(process, tmp_path, signal.SIGTERM)
    if engine == "postgres":
        sleepers = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and application_name = 'tieout'"
        wait_until(lambda: not books.source.rows(sleepers), "the server to drop the query", 30)
    assert books.state() == "old"
    books.recovers()


def test_a_signal_ends_the_wait_for_a_lock(ledger, tmp_path):
    books = ledger("sqlite", "replace")
    with closing(books.target.connect()) as writer:
        writer.execute("begin exclusive")
        process = copying(tmp_path, books.source.url, books.target.url)
        wait_until((tmp_path / "stderr").exists, "the command")
        time.sleep(0.3)
        assert_stops(process, tmp_path, signal.SIGINT)
    books.recovers()
