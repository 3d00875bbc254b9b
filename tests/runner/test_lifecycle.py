"""A run's verdict is about this run, and what it says of publishing comes from the target."""

import getpass

import pytest
from support.planting import FAULTS, OLD_ORDERS, ORDERS, planted
from support.projects import command, failed
from support.runs import checked

import tieout
from tieout.engines.sql.publishing.control import Control
from tieout.errors import ErrorKind, TieoutError, TransientError
from tieout.history import History
from tieout.model.wording import outcome
from tieout.runner import publishing

MANY = {"source_has": {"table": None, "tables": "*"}, "target_has": {"table": "*"}}
TWO = "create table a(id int primary key); create table b(id int primary key); insert into a values (1), (2);"
FAMILY = """create table parent(id int primary key, v numeric(5,{0}));
create table child(id int primary key, parent int references parent(id), v numeric(5,{1}));"""


def moved(runs):
    return [record.part for record in runs.records]


def test_a_second_verify_reads_again(folder, database):
    source, target = database("sqlite", TWO), database("sqlite", TWO)
    folder.pipeline(source, target, **MANY, mode="verify")
    assert folder.run().ties_out
    target.sql("delete from a")
    assert folder.run().verdict == "fail"


@pytest.mark.parametrize("change", ["nothing", "emptied", "edited", "repointed", "settings", "again"])
def test_only_an_unfinished_run_is_resumed_and_only_where_nothing_changed(folder, database, change):
    source, target = database("sqlite", TWO), database("sqlite", "create table b(other int)")
    folder.pipeline(source, target, **MANY)
    assert [record.published for record in folder.run().records] == [True, False]
    target.sql("drop table b" + "; delete from a" * (change == "emptied"))
    target.sql("update a set id = -id" * (change == "edited"))
    target = database("sqlite") if change == "repointed" else target
    folder.pipeline(source, target, **MANY, **{"key": "id"} if change == "settings" else {})
    second = tieout.run("t", project=folder.root, again=change == "again")
    assert (moved(second), second.ties_out) == (["b"] if change == "nothing" else ["a", "b"], True)
    assert target.rows("select count(*) from a") == [(2,)]
    assert moved(folder.run()) == ["a", "b"]


@pytest.mark.parametrize("fails_from", ["before the commit", "after the commit"])
def test_a_history_store_that_fails_does_not_change_what_is_said_of_the_target(
    folder, database, monkeypatch, fails_from
):
    source, target = database("sqlite", ORDERS), database("sqlite", OLD_ORDERS)
    folder.pipeline(source, target)
    owner, name = (Control, "write") if fails_from == "after the commit" else (publishing, "_waived")
    original = getattr(owner, name)

    def locked(*arguments):
        raise TransientError("The history store: database is locked", ErrorKind.LOCKED)

    def then_locked(*arguments, **named):
        monkeypatch.setattr(History, "update", locked)
        return original(*arguments, **named)

    monkeypatch.setattr(owner, name, then_locked)
    try:
        record = folder.run()
    except TieoutError as error:
        record = error.record
    is_new = target.rows("select count(*) from t") == [(4,)]
    assert (is_new, record.published) == (fails_from == "after the commit",) * 2
    assert record.verdict == ("warn" if is_new else "error")
    assert outcome(record).startswith("Published" if is_new else "Nothing was published")
    assert outcome(folder.history.get(record.id)).startswith("It may have" if is_new else "Nothing was published")


def test_a_user_with_no_name_can_accept(folder, database, monkeypatch):
    folder.pipeline(database("sqlite", ORDERS), database("sqlite"))
    with planted(FAULTS["one_cent"][0]):
        run = folder.run()
    monkeypatch.setattr(getpass, "getuser", lambda: {}["no such user"])
    tieout.publish(run.id, "a known cent", project=folder.root)
    assert folder.history.get(run.id).accepted.by == "unknown"


def test_an_exception_in_a_transform_is_recorded_and_alerted(folder, database):
    folder.write("tidy.py", "def tidy(frame):\n    return frame['absent']")
    folder.pipeline(database("sqlite", ORDERS), database("sqlite"), transform={"python": "tidy.py:tidy"})
    done = command("run", "t", cwd=folder.root)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "tidy.py:tidy raised KeyError at line 2" in done.stderr
    assert [incident.pipeline for incident in folder.history.alerts.incidents()] == ["t"]


@pytest.mark.parametrize("trouble", ["mismatch", "refusal"])
def test_linked_tables_are_published_together_or_not_at_all(folder, database, trouble):
    source = database(
        "postgres", FAMILY.format(2, 2) + "insert into parent values (1, 1); insert into child values (1, 1, 1.25)"
    )
    constraint = "alter table child add check (v < 1)" if trouble == "refusal" else ""
    target = database("postgres", FAMILY.format(2, 1 if trouble == "mismatch" else 2) + constraint)
    folder.pipeline(source, target, **MANY)
    parent, child = folder.run().records
    assert (failed(parent), child.verdict) == ({("guard", "linked")}, "fail")
    assert ("guard", "linked") not in failed(child)
    assert target.rows("select count(*) from parent") == [(0,)]


def test_a_transient_error_while_publishing_is_raised_and_a_retry_succeeds(folder, database, monkeypatch):
    source, target = database("sqlite", ORDERS), database("postgres", OLD_ORDERS)
    folder.pipeline(source, target)
    run = checked(folder)
    monkeypatch.setenv("TIEOUT_LOCK_TIMEOUT", "1")
    with target.connect() as other, other.transaction():
        other.execute("lock table t in share mode")
        with pytest.raises(TransientError):
            publishing.publish_checked([run.recorder], run.job.target_address, is_masked=False)
    assert outcome(folder.history.get(run.record.id)).startswith("Nothing was published")
    publishing.publish_checked([run.recorder], run.job.target_address, is_masked=False)
    assert (folder.history.get(run.record.id).verdict, run.record.published) == ("pass", True)
