from dataclasses import replace

import pytest
from support.databases import ENGINES
from support.planting import FAULTS, OLD_ORDERS, ORDERS, planted
from support.projects import failed
from support.runs import checked, publish

import tieout
from tieout.errors import OvertakenError, TieoutError

every_engine = pytest.mark.parametrize("engine", ENGINES)


@every_engine
@pytest.mark.parametrize("exists", [True, False])
def test_a_fault_planted_after_the_checks_stops_publishing(folder, database, engine, exists):
    source, target = database("sqlite", ORDERS), database(engine, OLD_ORDERS if exists else None)
    folder.pipeline(source, target)
    for statement, _ in FAULTS.values():
        run = checked(folder)
        target.sql(statement.format(run.record.staging.table))
        record = publish(run)
        assert (record.verdict, record.published) == ("fail", False)
        assert target.rows("select id from t") == [(9,)] if exists else "t" not in target.tables()


@every_engine
def test_older_data_never_overwrites_newer_and_publishing_twice_is_harmless(folder, database, engine):
    source, target = database("sqlite", ORDERS), database(engine, OLD_ORDERS)
    folder.pipeline(source, target)
    older = checked(folder)
    source.sql("delete from t where id = 1")
    newer = checked(folder)
    assert publish(newer).published
    # As if the task had died just after its commit.
    folder.history.update(newer.record.id, lambda record: replace(record, published=False))
    assert publish(newer).published
    with pytest.raises(OvertakenError):
        publish(older)
    assert target.rows("select count(*) from t") == [(3,)]
    assert not target.staging_tables()


def test_a_trigger_that_alters_rows_rolls_publishing_back(database):
    trigger = "; create trigger shout before insert on t for each row set new.note = upper(new.note)"
    source, target = database("sqlite", ORDERS), database("mysql", OLD_ORDERS + trigger)
    assert failed(tieout.copy(source.url, "t", target.url, "t")) == {("guard", "altered")}
    assert target.rows("select id from t") == [(9,)]


def test_accepting_a_failure_publishes_it_and_is_never_a_pass(folder, database):
    source, target = database("sqlite", ORDERS), database("postgres", OLD_ORDERS)
    folder.pipeline(source, target)
    with planted(FAULTS["one_cent"][0]):
        run = folder.run()
    with pytest.raises(TieoutError, match="Give a reason"):
        tieout.publish(run.id, " ", project=folder.root)
    tieout.publish(run.id, "a known cent", project=folder.root)
    record = folder.history.get(run.id)
    assert (record.published, record.ties_out, record.verdict, record.accepted.reason) == (
        True,
        False,
        "warn",
        "a known cent",
    )
    assert target.rows("select sum(amount)::text from t") == [("35.76",)]


def test_accepting_waives_only_what_was_seen(folder, database):
    many = "create table t(id int, amount numeric(9,2), placed date, note text); insert into t select generate_series(1, 100)"
    source, target = database("sqlite", ORDERS), database("postgres", many)
    folder.pipeline(source, target)
    with planted(FAULTS["one_cent"][0]):
        run = folder.run()
    assert ("guard", "shrink") in failed(tieout.publish(run.id, "a known cent", project=folder.root))
    assert tieout.publish(run.id, "and it may shrink", project=folder.root).published


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_a_replace_changes_referenced_rows_in_place_and_stops_before_a_cascade(database, engine):
    lines = "; create table line(t int, foreign key (t) references t(id) on delete cascade); insert into line values (1), (2)"
    source, target = database("sqlite", ORDERS + "; update t set note = 'new'"), database(engine, ORDERS + lines)
    assert tieout.copy(source.url, "t", target.url, "t").published
    source.sql("delete from t where id = 2")
    assert failed(tieout.copy(source.url, "t", target.url, "t")) == {("guard", "cascade")}
    assert target.rows("select note from line join t on t.id = line.t") == [("new",), ("new",)]
    assert tieout.copy(source.url, "t", target.url, "t", allow="cascade").published
    assert target.rows("select * from line") == [(1,)]


@every_engine
def test_a_merge_updates_inserts_keeps_and_refuses_repeated_keys(database, engine):
    table = "create table t(a int, b int, v text); insert into t values "
    source = database("sqlite", table + "(1, null, 'new'), (null, null, 'new'), (3, 3, 'added')")
    target = database(engine, table + "(1, null, 'old'), (null, null, 'old'), (2, 2, 'kept')")
    for _ in range(2):
        assert tieout.copy(source.url, "t", target.url, "t", "a, b", "merge").published
        assert target.rows("select v from t order by v") == [("added",), ("kept",), ("new",), ("new",)]
    source.sql("insert into t values (3, 3, 'again')")
    assert failed(tieout.copy(source.url, "t", target.url, "t", "a, b", "merge")) == {("duplicates", None)}


@every_engine
def test_a_table_is_copied_within_one_database_but_not_onto_itself(database, engine):
    both = database(engine, ORDERS)
    assert tieout.copy(both.url, "t", both.url, "u").rows.target == 4
    with pytest.raises(TieoutError, match="the source itself"):
        tieout.copy(both.url, "t", both.url, "t")


def test_staging_can_live_in_a_schema_of_its_own(folder, database):
    source, target = database("sqlite", ORDERS), database("postgres", "create schema loading")
    folder.pipeline(source, target, target_has={"staging_schema": "loading"})
    assert folder.run().published
    assert target.tables() == ["t"]
