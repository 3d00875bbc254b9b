"""The process is killed, with no chance to tidy up."""

import random
import signal
import time
from collections import Counter
from itertools import count

import pytest
from faults import launcher
from support.databases import ENGINES

from tieout.model.wording import outcome

KILLS = 200


def copying(books, **how):
    return launcher.start(launcher.copy, books.source.url, books.target.url, books.settings, **how)


@pytest.mark.parametrize("mode", ["create", "incremental", pytest.param("replace", marks=pytest.mark.soak)])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_kill_after_any_write_leaves_the_target_old_or_new(ledger, engine, mode):
    books, seen = ledger(engine, mode, source="sqlite"), []
    for write in count(1):  # each run starts from the wreck of the one before
        status = launcher.ended(copying(books, kill_after_write=write))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        seen.append(books.state())
        if seen[-1] == "new":
            books.recovers()
            books.advance()
    assert set(seen) == {"old", "new"}
    assert books.state() == "new"
    assert books.target.staging_tables() == []


@pytest.mark.parametrize(
    ("step", "state"),
    [(("tieout.runner.table_run", "TableRun", "stage"), "old"), (("tieout.runner.publishing", "publish"), "new")],
    ids=["staged", "published but not recorded"],
)
def test_a_killed_pipeline_leaves_a_record_that_is_no_publication(ledger, folder, step, state):
    books = ledger("postgres", "replace")
    folder.pipeline(books.source, books.target)
    assert launcher.ended(launcher.start(launcher.run, folder.root, step)) == -signal.SIGKILL
    (killed,) = folder.history.runs()
    assert (books.state(), killed.published, killed.finished_at) == (state, False, None)
    assert not killed.ties_out
    assert ("may have been published" in outcome(killed)) == (state == "new")
    assert folder.run().published
    assert folder.history.get(killed.id).published == (state == "new")  # the next run asked the target
    assert (books.state(), books.target.staging_tables()) == ("new", [])


@pytest.mark.soak
@pytest.mark.parametrize("mode", ["incremental", "replace"])
@pytest.mark.parametrize("engine", ENGINES)
def test_kills_at_random_moments_lose_and_double_nothing(ledger, engine, mode):
    books, chance, seen = ledger(engine, mode, rows=5000), random.Random(f"{engine} {mode}"), Counter()
    lengths = []
    for _ in range(3):
        process, started = copying(books), time.monotonic()
        assert launcher.ended(process) == 0
        lengths.append(time.monotonic() - started)
        books.advance()
    while seen.total() < KILLS // (len(ENGINES) * 2):
        process = copying(books)
        process.join(chance.uniform(0, 1.2 * sorted(lengths)[1]))
        process.kill()
        status = launcher.ended(process)
        assert status in (0, -signal.SIGKILL)
        _let_the_server_finish(books)
        seen[books.state()] += status != 0  # a run that was over already does not count
        if chance.random() < 0.5:  # or else the next one is killed too
            books.recovers()
        books.advance()
    books.recovers()
    print(dict(seen))


def _let_the_server_finish(books):
    """It may be in the middle of a commit, which holds this row."""
    books.target.sql("update _tieout_control set generation = generation")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_kill_after_any_write_of_an_undo_leaves_the_target_old_or_new(ledger, engine):
    books, seen = ledger(engine, source="sqlite"), set()
    books.recovers()
    for write in count(1):
        status = launcher.ended(launcher.start(launcher.undo, books.target.url, write))
        seen.add(state := books.state())  # which holds the watermark to the rows too
        if status == 0:
            break
        if state == "old":
            books.recovers()
    assert (seen, state) == ({"old", "new"}, "old")
    books.recovers()
