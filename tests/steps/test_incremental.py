"""An incremental load heals itself."""

import pytest
from support.databases import ENGINES

import tieout

ROWS = ", ".join(f"({n}, 'k{n}', {n * 10_000}, 1)" for n in range(1, 10))
TABLE = (
    "create table t(id integer, k varchar(9), version integer, v integer, primary key ({})); insert into t values "
    + ROWS
)


def rows(database):
    return database.rows("select * from t order by id")


@pytest.mark.parametrize("change", ["filter", "column", "rule", "source"])
def test_a_watermark_belongs_to_its_source_filter_columns_and_rules(folder, database, change):
    source, target = database("sqlite", TABLE.format("id")), database("postgres")
    settings = {"incremental": {"column": "version", "sweep": False}, "target_has": {"add_columns": True}}
    folder.pipeline(source, target, **settings, source_has={"where": "id > 1"})
    assert [folder.run().rows.source for _ in range(2)] == [8, 1]
    source = database("sqlite", TABLE.format("id")) if change == "source" else source
    source.sql("alter table t add more integer default 5" * (change == "column"))
    rules = {"v": {"replace": {"1": "2"}}} if change == "rule" else {}
    folder.pipeline(source, target, **settings, values=rules, source_has={"where": f"id > {int(change != 'filter')}"})
    assert [folder.run().rows.source for _ in range(2)] == [9 if change == "filter" else 8, 1]
    assert change != "column" or target.rows("select count(more) from t") == [(8,)]


@pytest.mark.parametrize("key", ["id", "k"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_round_of_sweeps_brings_in_what_the_cursor_missed(database, engine, key):
    source, target = database(engine, TABLE.format(key)), database(engine)

    def run(**more):
        return tieout.copy(source.url, "t", target.url, "t", incremental={"column": "version", "sweep": 4, **more})

    assert run().sweep.is_whole
    source.sql(
        "update t set v = 2 where id in (1, 6); delete from t where id = 5; insert into t values (0, 'k0', 1, 1)"
    )
    sweeps = [run().sweep for _ in range(3)]
    assert [(sweep.rows, sweep.deleted) for sweep in sweeps] == [(4, 0), (4, 1), (1, 0)]
    assert [row for row in rows(target) if row[0] != 5] == rows(source) != rows(target)
    assert sum(run(remove_deleted=True).changes.removed for _ in range(3)) == 1
    assert rows(target) == rows(source)


def test_deletions_are_looked_for_only_inside_the_filter(database):
    source, target = database("sqlite", TABLE.format("id")), database("postgres", TABLE.format("id"))
    source.sql("delete from t where id = 2")
    removing = {"column": "version", "remove_deleted": True}
    assert tieout.copy(source.url, "t", target.url, "t", where="id < 5", incremental=removing).changes.removed == 1
    assert len(rows(target)) == 8


def test_a_repair_reads_everything_and_warns_of_rows_that_it_keeps(folder, database):
    source, target = database("sqlite", TABLE.format("id")), database("sqlite")
    folder.pipeline(source, target, incremental={"column": "version", "sweep": False})
    folder.run()
    source.sql("update t set v = 2 where id = 1; delete from t where id = 2")
    assert folder.run().changes.updated == 0
    record = tieout.run("t", project=folder.root, repair=True)
    assert (record.verdict, record.changes.updated, record.sweep.deleted, len(rows(target))) == ("warn", 1, 1, 9)
