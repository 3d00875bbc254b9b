import time

import pytest
import time_machine
from support.databases import ENGINES
from support.projects import command, failed

import tieout
from tieout.errors import TieoutError

TABLE = "create table t(id integer primary key, day date, v integer); insert into t values (1, '2024-05-01', 1), (2, '2024-05-02', 1)"


def rows(database):
    return database.rows("select id, v from t order by id")


def changed(source, target, statement, **settings):
    source.sql(statement)
    assert tieout.copy(source.url, "t", target.url, "t", **settings).published


@pytest.mark.parametrize("engine", ENGINES)
def test_each_undo_takes_back_one_more_publish_until_the_table_is_gone(database, engine):
    source, target = database("sqlite", TABLE), database(engine)
    for statement in (
        "",
        "update t set v = 2 where id = 1",
        "delete from t where id = 2; insert into t(id) values (3)",
    ):
        changed(source, target, statement)
    for before in ([(1, 2), (2, 1)], [(1, 1), (2, 1)]):
        assert tieout.undo(target.url, "t").undoes
        assert rows(target) == before
    assert tieout.undo(target.url, "t").changes.removed == 2
    assert (target.tables(), target.tables(undo=True)) == (["_tieout_control"], ["_tieout_undo_log"])


@pytest.mark.parametrize("engine", ENGINES)
def test_undo_refuses_rows_that_have_changed_and_leaves_other_rows_changes(database, engine):
    source, target = database("sqlite", TABLE), database(engine, TABLE)
    changed(source, target, "update t set v = 2 where id = 1")
    target.sql("update t set v = 9")
    assert failed(tieout.undo(target.url, "t")) == {("guard", "changed")}
    target.sql("update t set v = 2 where id = 1")
    assert tieout.undo(target.url, "t").undoes
    assert rows(target) == [(1, 1), (2, 9)]
    with pytest.raises(TieoutError, match="no publish to take back"):
        tieout.undo(target.url, "t")


def test_a_pipelines_undo_is_recorded_and_announced_and_a_moved_row_goes_back(folder, database):
    source, target = (
        database(
            "sqlite", TABLE + "; update t set day = '2024-05-02', v = 2 where id = 1; insert into t(id) values (9)"
        ),
        database("postgres", TABLE),
    )
    folder.pipeline(source, target, window="day")
    run = folder.run(date="2024-05-02")
    done = command("undo", target.url, "t", cwd=folder.root)
    assert (done.returncode, "0 added, 1 updated, 0 removed" in done.stdout) == (0, True)
    assert target.rows("select day::text, v from t where id = 1") == [("2024-05-01", 1)]
    undo, undone = folder.history.runs("t")
    assert (undo.undoes, undone.undone_by, undo.ties_out) == (run.id, undo.id, False)
    assert "Taken back" in done.stderr  # the console's alert


def test_old_values_expire_or_are_never_kept(database):
    source, target = database("sqlite", TABLE), database("sqlite", TABLE)
    changed(source, target, "update t set v = 2")
    with time_machine.travel(time.time() + 4 * 86400):
        with pytest.raises(TieoutError, match="are not kept"):
            tieout.undo(target.url, "t")
        changed(source, target, "update t set v = 3", target_settings={"undo": "off"})
        assert target.tables(undo=True) == ["_tieout_undo_log"]
        with pytest.raises(TieoutError, match="are not kept"):
            tieout.undo(target.url, "t")


def test_old_values_are_private_whatever_the_default_rights(database):
    source = database("sqlite", TABLE)
    target = database("postgres", TABLE + "; alter default privileges grant select on tables to public")
    changed(source, target, "update t set v = 2")
    (old,) = set(target.tables(undo=True)) - {"_tieout_undo_log"}
    assert target.rows(f"select has_table_privilege('public', '{old}', 'select')") == [(False,)]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_edit_to_the_targets_own_column_stops_an_undo(database, engine):
    source, target = database("sqlite", TABLE), database(engine, TABLE + "; alter table t add opted_out integer")
    changed(source, target, "insert into t(id) values (3)")
    target.sql("update t set opted_out = 1 where id = 3")
    assert failed(tieout.undo(target.url, "t")) == {("guard", "changed")}
    assert tieout.undo(target.url, "t", ignore_edits=True).changes.removed == 1


def test_a_removed_key_that_is_back_is_not_doubled(database):
    source, target = database("sqlite", TABLE), database("duckdb", TABLE.replace(" primary key", ""))
    changed(source, target, "delete from t where id = 2")
    target.sql("insert into t(id, v) values (2, 9)")
    assert failed(tieout.undo(target.url, "t", ignore_edits=True)) == {("guard", "changed")}


def test_a_table_that_has_gained_children_is_not_dropped(database):
    source, target = database("sqlite", TABLE), database("sqlite")
    changed(source, target, "")
    target.sql("create table c(p integer references t(id) on delete cascade); insert into c values (1)")
    assert failed(tieout.undo(target.url, "t")) == {("guard", "changed")}
    assert target.rows("select p from c") == [(1,)]


def test_values_that_would_come_back_as_another_type_stop_an_undo(database):
    source = database("sqlite", TABLE)
    target = database("sqlite", TABLE + "; alter table t add photo; update t set photo = iif(id = 1, x'00ff', 7)")
    changed(source, target, "delete from t; insert into t(id) values (3)")
    with pytest.raises(TieoutError, match="mixes types"):
        tieout.undo(target.url, "t")


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_linked_tables_are_taken_back_together(database, engine):
    linked = (
        "create table p(id integer primary key);"
        "create table c(id integer primary key, p integer, foreign key(p) references p(id));"
        "insert into p values (1), ({0}); insert into c values (1, 1), ({0}, {0})"
    )
    source, target = database("sqlite", linked.format(3)), database(engine, linked.format(2))
    assert tieout.copy(source.url, "*", target.url, "*").ties_out
    assert tieout.undo(target.url, "c").covered == ["p too, which was published with it"]
    assert target.rows("select c.id, p.id from p left join c on c.p = p.id order by 1") == [(1, 1), (2, 2)]
