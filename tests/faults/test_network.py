"""Connections that are cut, and servers that hang or restart."""

import re

import pytest
from faults.ledger import SERVERS
from faults.moments import at
from faults.proxy import proxied

import tieout
from tieout.config.connections import Connections
from tieout.engines import connect
from tieout.errors import ConfigError, TransientError
from tieout.runner import publishing

LOST = "(?i)lost connection|closed the connection|connection is (lost|closed)|terminat|gone away|shutdown|reset by"
# What each engine is sent at each step.
SENT = {
    "postgres": {"read": b'"note" FROM', "load": b"FROM STDIN", "publish": b'UPDATE "public"."t"'},
    "mysql": {"read": b"`note` FROM", "load": b"` VALUES (", "publish": b"`t` JOIN"},
}


@pytest.mark.parametrize("engine", SERVERS)
def test_a_source_cut_mid_stream_is_no_short_table(ledger, engine):
    books = ledger(engine, rows=5000)
    with proxied(books.source, "cut", SENT[engine]["read"], 20_000) as proxy, pytest.raises(TransientError) as raised:
        books.copy(source=proxy.url)
    assert re.search(LOST, str(raised.value))
    assert proxy.url.partition("?")[0] in str(raised.value)
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("step", ["load", "read", "publish"])
@pytest.mark.parametrize("engine", SERVERS)
def test_a_target_cut_at_any_step_stays_old(ledger, engine, step):
    books = ledger(engine)
    with proxied(books.target, "cut", SENT[engine][step]) as proxy, pytest.raises(TransientError, match=LOST):
        books.copy(target=proxy.url)
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("step", ["load", "publish"])
@pytest.mark.parametrize("engine", SERVERS)
def test_an_undo_that_is_cut_changes_nothing_and_can_be_repeated(ledger, engine, step):
    books = ledger(engine)
    books.recovers()
    with proxied(books.target, "cut", SENT[engine][step]) as proxy, pytest.raises(TransientError):
        tieout.undo(proxy.url, "t")
    assert books.state() == "new"
    assert tieout.undo(books.target.url, "t").undoes
    assert books.state() == "old"


@pytest.mark.parametrize("engine", SERVERS)
def test_a_commit_whose_answer_is_lost_is_recorded_as_published(ledger, engine):
    books = ledger(engine)
    with (
        proxied(books.target, "cut", b"not yet") as proxy,
        at("publishing", lambda: setattr(proxy, "after", b"COMMIT")),
    ):
        record = books.copy(target=proxy.url)
    assert (record.verdict, record.published, books.state()) == ("pass", True, "new")
    books.recovers()


@pytest.mark.parametrize(
    ("side", "step", "lets_through"), [("source", "read", 500), ("target", "load", 0), ("target", "publish", 0)]
)
@pytest.mark.parametrize("engine", SERVERS)
def test_a_hung_server_ends_in_a_transient_error(ledger, monkeypatch, engine, side, step, lets_through):
    books = ledger(engine)
    with monkeypatch.context() as patch, proxied(getattr(books, side), "hang", SENT[engine][step], lets_through) as to:
        patch.setenv("TIEOUT_ANSWER_TIMEOUT", "1")
        with pytest.raises(TransientError, match=r"did not answer in time \(1 s\).*TIEOUT_ANSWER_TIMEOUT"):
            books.copy(**{side: to.url})
    assert books.state() == "old"
    books.recovers()


def test_time_between_batches_is_not_the_servers(ledger, monkeypatch):
    books = ledger("mysql", "replace")
    monkeypatch.setenv("TIEOUT_ANSWER_TIMEOUT", "1")
    assert books.copy(limits={"rows_per_second": 130}).published


@pytest.mark.parametrize("setting", ["0", "1m", "-1", "9999999999"])
@pytest.mark.parametrize("variable", ["TIEOUT_ANSWER_TIMEOUT", "TIEOUT_LOCK_TIMEOUT"])
def test_a_timeout_that_is_no_time_is_refused(database, monkeypatch, variable, setting):
    monkeypatch.setenv(variable, setting)
    with pytest.raises(ConfigError, match=variable):
        connect(Connections().address(database("sqlite").url))


@pytest.mark.parametrize("moment", ["copying", "publishing"])
@pytest.mark.parametrize("engine", SERVERS)
def test_a_restarted_target_stays_old(ledger, server, engine, moment):
    books = ledger(engine, source="sqlite")

    def restart():
        server(engine).stop()
        server(engine).start()

    with at(moment, restart), pytest.raises(TransientError, match=LOST):
        books.copy()
    assert books.state() == "old"
    books.recovers()


def test_staging_that_a_crash_has_emptied_is_not_published(ledger, server):
    books, publish = ledger("postgres", "replace", source="sqlite"), publishing.publish

    def after_a_crash(*arguments, **named):
        server("postgres").stop()
        server("postgres").start()
        publish(*arguments, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publishing, "publish", after_a_crash)
        record = books.copy()
    assert (record.verdict, books.state()) == ("fail", "old")
    assert "(0 rows, not 101)" in record.checks[-1].summary
    books.recovers()
