"""Others at work at the same time: writers of the source, readers of the target, and a second run."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from faults import launcher
from faults.ledger import SERVERS
from faults.moments import at
from support.databases import ENGINES
from support.runs import checked, publish

import tieout
from tieout.errors import OvertakenError, TransientError
from tieout.runner.local import publish_or_restage


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_writes_to_the_source_wait_for_the_next_run(ledger, engine):
    books = ledger(engine)
    if engine == "sqlite":
        books.source.sql("pragma journal_mode = wal")  # in the other modes, a reader shuts writers out
    snapshot = books.source.rows("select * from t order by id")
    with at("copying", books.advance):
        record = books.copy()
    assert (record.verdict, books.published()) == ("pass", snapshot)
    books.old = snapshot
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_dag_overtaken_by_the_command_stages_again(ledger, folder, engine):
    books = ledger(engine, "replace")
    folder.pipeline(books.source, books.target)
    waiting = checked(folder)
    books.advance()
    books.recovers()
    with pytest.raises(OvertakenError):
        publish(waiting)
    assert books.state() == "new"
    books.advance()
    publish_or_restage([waiting])
    assert (waiting.record.verdict, waiting.record.published, books.state()) == ("pass", True, "new")


@pytest.mark.parametrize("engine", SERVERS)
def test_an_undo_gives_way_to_a_run_that_publishes_meanwhile(ledger, engine):
    books = ledger(engine)
    books.recovers()
    books.advance()
    with at("loaded", books.recovers), pytest.raises(OvertakenError):
        tieout.undo(books.target.url, "t")
    assert books.state() == "new"


@pytest.mark.parametrize("engine", SERVERS)
def test_a_run_that_loses_its_staging_to_a_later_one_stages_again(ledger, engine):
    books = ledger(engine)
    with at("loaded", books.recovers):
        assert books.copy().ties_out
    assert books.state() == "new"


@pytest.mark.parametrize(
    "mode",
    ["create", pytest.param("incremental", marks=pytest.mark.soak), pytest.param("replace", marks=pytest.mark.soak)],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_runs_at_once_publish_each_row_once(ledger, tmp_path, engine, mode):
    books = ledger(engine, mode, source="sqlite")
    arguments = books.source.url, books.target.url, books.settings
    runs = [launcher.start(launcher.copy, *arguments, error_file=tmp_path / f"error_{n}") for n in range(3)]
    assert 0 in [launcher.ended(run) for run in runs]
    for error in tmp_path.glob("error_*"):
        assert "Run again" in error.read_text() or error.read_text().startswith("TransientError")
    assert books.state() == "new"
    books.recovers()


@pytest.mark.parametrize("mode", ["replace", pytest.param("incremental", marks=pytest.mark.soak)])
@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_a_polling_reader_sees_only_whole_versions(ledger, engine, mode):
    books, done = ledger(engine, mode, source="duckdb", rows=3000), threading.Event()
    figures = "select count(*), sum(version) from t"
    whole, seen = set(books.target.rows(figures)), set()

    def poll():
        while not done.is_set():
            seen.update(books.target.rows(figures))
        seen.update(books.target.rows(figures))

    with ThreadPoolExecutor() as threads:
        polling = threads.submit(poll)
        try:
            for _ in range(2):
                books.advance()
                whole.update(books.source.rows(figures))
                with at("publishing", lambda: done.wait(0.1)):
                    assert books.copy().published
        finally:
            done.set()
        polling.result()
    assert seen == whole


@pytest.mark.parametrize("engine", SERVERS)
def test_a_long_reader_does_not_delay_a_change_of_rows(ledger, monkeypatch, engine):
    books = ledger(engine, "replace")
    monkeypatch.setenv("TIEOUT_LOCK_TIMEOUT", "1")
    with closing(books.target.connect()) as reader, reader.cursor() as cursor:
        cursor.execute("start transaction isolation level repeatable read" if engine == "postgres" else "begin")
        cursor.execute("select * from t order by id")
        before = list(cursor.fetchall())
        assert books.copy().published
        cursor.execute("select * from t order by id")
        assert list(cursor.fetchall()) == before
    assert books.state() == "new"


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_a_long_reader_delays_only_up_to_the_lock_timeout(ledger, monkeypatch, engine):
    """On a server, only adding a column has to wait for readers."""
    books = ledger(engine)
    books.source.sql("alter table t add extra integer")
    monkeypatch.setenv("TIEOUT_LOCK_TIMEOUT", "1")
    with closing(books.target.connect()) as reader:
        for statement in ("begin", "select * from t"):
            reader.cursor().execute(statement)
        with pytest.raises(TransientError, match=r"(?i)lock.*TIEOUT_LOCK_TIMEOUT"):
            books.copy(target_settings={"add_columns": True})
    assert books.state() == "old"
    assert books.copy(target_settings={"add_columns": True}).published
    assert books.state() == "new"


def test_a_duckdb_file_in_use_is_waited_for_up_to_the_lock_timeout(ledger, tmp_path):
    books = ledger("duckdb")
    with closing(books.target.connect()):
        how = {"error_file": tmp_path / "error", "environment": {"TIEOUT_LOCK_TIMEOUT": "1"}}
        assert launcher.ended(launcher.start(launcher.copy, books.source.url, books.target.url, {}, **how)) == 2
    assert "TIEOUT_LOCK_TIMEOUT" in (tmp_path / "error").read_text()
    assert books.state() == "old"
    books.recovers()


@pytest.mark.parametrize("engine", ENGINES)
def test_an_emptied_target_loses_its_watermark(ledger, engine):
    books = ledger(engine)
    books.recovers()
    books.target.sql("delete from t")
    books.recovers()
