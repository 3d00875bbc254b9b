"""What a run leaves in its target, and in the tables around it."""

from dataclasses import astuple

import pytest
from support.databases import ENGINES
from support.projects import as_json, failed
from support.runs import checked, publish

import tieout
from tieout.errors import OvertakenError, TieoutError
from tieout.runner.local import publish_or_restage

every_engine = pytest.mark.parametrize("engine", ENGINES)
SALES = "create table t(id integer primary key, region varchar(2), day date, v integer); insert into t values "
FOUR = "(1, 'eu', '2024-05-01', 1), (2, 'us', '2024-05-01', 1), (3, 'eu', '2024-05-02', 1), (4, 'us', '2024-05-02', 1)"


def copy(source, target, **settings):
    return tieout.copy(source.url, "t", target.url, "t", **settings)


def values(database):
    return database.rows("select id, v from t order by id")


def test_equal_rows_are_not_written_and_a_dry_run_counts_the_same(database):
    source, target = database("mysql", SALES + FOUR), database("postgres", SALES + FOUR)
    versions = set(target.rows("select id, xmin::text from t"))
    source.sql("update t set v = 2 where id = 1; delete from t where id = 2; insert into t(id) values (5)")
    counts = {"added": 1, "updated": 1, "removed": 1, "unchanged": 2}
    assert as_json("copy", source.url, "t", target.url, "t", "--dry-run")[1]["changes"] == counts
    assert target.tables() == ["t"]
    assert as_json("copy", source.url, "t", target.url, "t")[1]["changes"] == counts
    assert {number for number, _ in versions & set(target.rows("select id, xmin::text from t"))} == {3, 4}


def test_a_rounding_that_is_tolerated_is_written_once(database):
    source = database("sqlite", "create table t(id integer primary key, v numeric); insert into t values (1, 1.005)")
    target = database("postgres", "create table t(id int primary key, v numeric(5,2))")
    tolerant = {"reconcile": {"tolerance": {"rows": {"v": "0.01"}, "amount_total": "0.01"}}}
    assert [astuple(copy(source, target, **tolerant).changes) for _ in range(2)] == [(1, 0, 0, 0), (0, 0, 0, 1)]


@pytest.mark.parametrize(
    "settings",
    [
        {"where": "note = 'x'"},
        {"where": "v = 1", "values": {"v": {"replace": {"1": "7"}}}},
        {"where": "id < 3 and day < current_date"},
        {"source_settings": {"table": None, "query": "select * from t where id = 1 and day < '{{ day }}'"}},
    ],
)
def test_a_filter_that_the_target_cannot_apply_removes_nothing(database, settings):
    source = database("sqlite", SALES + FOUR + "; alter table t add note text; delete from t where id > 2")
    target = database("postgres", SALES + FOUR)
    chosen = {"columns": "id, region, day, v"} | settings.get("source_settings", {})
    with pytest.raises(TieoutError, match=r"would be removed.*target\.where"):
        copy(source, target, **settings | {"source_settings": chosen})
    assert len(values(target)) == 4
    assert copy(
        source, target, **settings | {"source_settings": chosen}, target_settings={"where": "id < 3"}, allow="shrink"
    ).published
    assert values(target)[-2:] == [(3, 1), (4, 1)]


def test_a_row_that_would_land_outside_the_filter_stops_the_run(database):
    source = database("mysql", SALES + "(1, 'EU', null, 2)")  # whose collation takes it for 'eu'
    record = copy(source, target := database("postgres", SALES + "(9, 'us', null, 1)"), where="region = 'eu'")
    assert "target.where" in record.checks[-1].summary
    assert (record.published, values(target)) == (False, [(9, 1)])


@every_engine
def test_another_regions_row_is_never_taken_for_this_ones(database, engine):
    source = database("sqlite", SALES + "(2, 'eu', null, 9)")
    narrow = database(engine, SALES + FOUR)
    assert failed(copy(source, narrow, where="region = 'eu'")) == {("storable", "id")}
    wide = database(engine, SALES.replace(" primary key", "").replace(");", ", primary key (region, id));") + FOUR)
    assert astuple(copy(source, wide, mode="merge", key="id").changes) == (1, 0, 0, 0)


@pytest.mark.parametrize("source_has", ["one day", "a file a day"])
def test_a_key_that_restarts_each_day_removes_no_other_day(folder, database, source_has):
    source, target = database("sqlite"), database("postgres", "create table t(line int, day date)")
    files = {"connection": "./in", "table": "{{ day }}.csv"} if source_has == "a file a day" else {}
    folder.pipeline(source, target, window="day", key="line", source_has=files)
    for day in ("2024-05-01", "2024-05-02"):
        source.sql(
            f"drop table if exists t; create table t(line integer primary key, day date); insert into t values (1, '{day}')"
        )
        folder.write(f"in/{day}.csv", f"line,day\n1,{day}\n")
        assert folder.run(date=day).published
    assert target.rows("select count(*) from t") == [(2,)]


def test_a_later_hop_keeps_earlier_days(folder, database):
    target = database("postgres")
    daily = {"connection": "./out", "table": "t_{{ day }}.csv"}
    hop = {"target": {"connection": target.url, "table": "t"}}
    folder.pipeline(
        database("sqlite", SALES + FOUR), target, source_has={"where": "day = '{{ day }}'"}, target_has=daily, then=hop
    )
    assert [folder.run(date=day).ties_out for day in ("2024-05-01", "2024-05-02")] == [True, True]
    assert len(values(target)) == 4


@every_engine
def test_unique_values_can_be_swapped_and_own_columns_survive(database, engine):
    source = database(
        "sqlite", "create table t(id integer primary key, v integer); insert into t values (1, 2), (2, 1)"
    )
    target = database(
        engine, "create table t(id int primary key, v int unique, own int); insert into t values (1, 1, 7), (2, 2, 8)"
    )
    assert astuple(copy(source, target).changes) == (0, 2, 0, 0)
    assert target.rows("select * from t order by id") == [(1, 2, 7), (2, 1, 8)]
    assert tieout.undo(target.url, "t").undoes
    assert target.rows("select * from t order by id") == [(1, 1, 7), (2, 2, 8)]


TRIGGER = "create function f() returns trigger language plpgsql as $$ begin {}; end $$; create trigger f {} on t for each row execute function f()"
AROUND = {
    "a partition's child": "create table t(id int primary key, v int) partition by range (id); create table t1 partition of t default;"
    "create table kid(id int references t1 on delete cascade)",
    "a delete trigger": "create table t(id int primary key, v int); create table kid(id int);"
    + TRIGGER.format("delete from kid where id = old.id; return old", "after delete"),
    "on update set null": "create table t(id int primary key, v int unique); create table kid(id int references t(v) on update set null on delete restrict)",
}


@pytest.mark.parametrize("around", AROUND)
def test_postgres_is_asked_what_else_the_transaction_changed(database, around):
    target = database("postgres", AROUND[around] + "; insert into t values (1, 1), (2, 2); insert into kid values (1)")
    rows = "(1, 5), (2, 2)" if around == "on update set null" else "(2, 2)"
    source = database("sqlite", f"create table t(id integer primary key, v integer); insert into t values {rows}")
    assert failed(copy(source, target)) == {("guard", "cascade")}
    assert (target.rows("table kid"), target.tables(undo=True)) == ([(1,)], ["_tieout_undo_log"])
    assert copy(source, target, allow="cascade").published


@pytest.mark.parametrize("engine", ["mysql", "sqlite"])
def test_an_update_that_would_change_a_child_is_refused(database, engine):
    target = database(
        engine,
        "create table t(id int primary key, v int unique); insert into t values (1, 1); create table kid(v int, "
        "foreign key (v) references t(v) on update set null); insert into kid values (1)",
    )
    source = database("sqlite", "create table t(id integer primary key, v integer); insert into t values (1, 5)")
    assert failed(copy(source, target)) == {("guard", "cascade")}


@pytest.mark.parametrize(
    "reach", ["new.v = 0; return new", "update t set v = 0 where id = 2 and new.id = 1; return new"]
)
def test_a_refusal_names_the_column_that_a_trigger_alters(database, reach):
    target = database("postgres", SALES + FOUR + ";" + TRIGGER.format(reach, "before insert or update"))
    record = copy(database("sqlite", SALES + FOUR + "; update t set v = 2 where id = 1"), target)
    assert (failed(record), "alter v " in record.checks[-1].summary) == ({("guard", "altered")}, True)


@every_engine
@pytest.mark.parametrize(
    "meddling", ["update t set v = 9 where id = 4", "delete from t where id = 1", "insert into t(id) values (7)"]
)
def test_a_row_that_someone_changes_after_the_checks_is_never_passed(folder, database, engine, meddling):
    source, target = (
        database("sqlite", SALES + FOUR + "; update t set v = 2 where id = 1"),
        database(engine, SALES + FOUR),
    )
    folder.pipeline(source, target)
    run = checked(folder)
    target.sql(meddling)
    with pytest.raises(OvertakenError):
        publish(run)
    publish_or_restage([run])
    assert (run.record.verdict, values(target)) == ("pass", values(source))


@every_engine
def test_days_and_regions_do_not_collide(folder, database, engine):
    source, target = database("sqlite", SALES + FOUR + "; update t set v = 2"), database(engine, SALES + FOUR)
    for region in ("eu", "us"):
        folder.pipeline(source, target, region, window="day", source_has={"where": f"region = '{region}'"})
    runs = [checked(folder, day, region) for region in ("eu", "us") for day in ("2024-05-01", "2024-05-02")]
    assert [publish(run).verdict for run in reversed(runs)] == ["pass"] * 4
    assert (values(target), target.staging_tables()) == (values(source), [])


def test_a_range_of_days_runs_each(folder, database):
    folder.pipeline(database("sqlite", SALES + FOUR), target := database("duckdb"), window="day")
    status, result = as_json("run", "t", "--from", "2024-05-01", "--to", "2024-05-02", cwd=folder.root)
    assert (status, [part["day"] for part in result["parts"]]) == (0, ["2024-05-01", "2024-05-02"])
    assert (result["changes"]["added"], len(values(target))) == (4, 4)


@every_engine
def test_checks_see_the_whole_table_with_or_without_an_alias(folder, database, engine):
    folder.write("checks/bare.sql", "select count(*) = 4, sum({{ table }}.v) = 5 from {{ table }} where id > 0")
    folder.write("checks/aliased.sql", "select count(*) = 4 from {{ table }} as a join {{ table }} b on a.id = b.id")
    source = database("sqlite", SALES + FOUR + "; update t set v = 2 where id = 1")
    folder.pipeline(source, database(engine, SALES + FOUR), checks="bare, aliased")
    assert folder.run().verdict == "pass"


def test_repair_keeps_the_pipelines_filter_and_rules(folder, database):
    source = database("mysql", SALES + FOUR)
    target = database("postgres", SALES + "(1, 'eu', '2024-05-01', 1), (5, 'eu', null, 7), (6, 'us', null, 0)")
    folder.pipeline(
        source, target, mode="verify", source_has={"where": "region = 'eu'"}, values={"v": {"replace": {"1": "7"}}}
    )
    assert folder.run().verdict == "fail"
    counts = {"added": 1, "updated": 1, "removed": 1, "unchanged": 0}
    assert as_json("run", "t", "--repair", "--dry-run", cwd=folder.root)[1]["changes"] == counts
    assert astuple(tieout.run("t", project=folder.root, repair=True).changes) == tuple(counts.values())
    assert (folder.run().verdict, values(target)) == ("pass", [(1, 7), (3, 7), (6, 0)])


@pytest.mark.parametrize(
    ("where", "settings"),
    [
        ("region = 'eu'", {}),  # which also finds 'EU' in the target
        ("\"region\" <> 'us'", {}),  # a string there
        ("id > (select max(id) - 3 from t)", {}),
        ("v = 1", {"source_settings": {"columns": ["id", "region", "day"]}}),
    ],
)
def test_a_filter_that_means_something_else_in_the_target_removes_nothing(database, where, settings):
    rows = SALES + FOUR + ", (5, 'EU', null, 1)"
    source = database("postgres", rows + "; update t set v = 2 where id = 4; insert into t(id, v) values (7, 1)")
    target = database("mysql", rows)
    with pytest.raises(TieoutError, match=r"would be removed.*target\.where"):
        copy(source, target, where=where, **settings)
    assert len(values(target)) == 5


def test_a_deleted_row_goes_under_a_filter_that_no_other_row_vouches_for(database):
    source, target = database("postgres", SALES + FOUR), database("mysql", SALES + FOUR + ", (5, 'de', null, 1)")
    assert copy(source, target, where="region < 'us'").changes.removed == 1


def test_a_merge_by_part_of_the_primary_key_must_name_its_rows(database):
    source = database("sqlite", "create table t(id integer primary key, v integer); insert into t values (1, 2)")
    keyed = "create table t(region text default 'eu', id integer, v integer, primary key(region, id))"
    target = database("sqlite", keyed + "; insert into t values ('us', 1, 1)")
    with pytest.raises(TieoutError, match="includes region"):
        copy(source, target, mode="merge")
    assert copy(source, target, mode="merge", target_settings={"where": "region = 'eu'"}).published
    assert target.rows("select region, v from t order by 1") == [("eu", 2), ("us", 1)]


def test_a_trigger_cannot_remove_the_targets_rows_outside_the_scope(database):
    source = database("sqlite", SALES + FOUR + "; update t set v = 2 where id = 1")
    target = database(
        "postgres", SALES + FOUR + ";" + TRIGGER.format("delete from t where id = 2; return new", "after update")
    )
    assert failed(copy(source, target, where="region = 'eu'")) == {("guard", "cascade")}
    assert len(values(target)) == 4


def test_a_row_is_inserted_again_where_a_trigger_would_stamp_its_update(database):
    source = database("sqlite", SALES + FOUR + "; update t set v = 2 where id = 1")
    target = database("postgres", SALES + FOUR + ";" + TRIGGER.format("new.day = now(); return new", "before update"))
    assert copy(source, target).published
    assert target.rows("select day::text, v from t where id = 1") == [("2024-05-01", 2)]
