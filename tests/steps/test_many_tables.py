import pytest
from support.projects import as_json, command

import tieout
from tieout.errors import TieoutError

TABLES = "".join(
    f"create table {name}(id int primary key, UnitPrice decimal(6,3), gmt_modified datetime);"
    f"insert into {name} values (1, 6.945, '2024-05-01 23:59:59'), (2, 1, '2024-05-02');"
    for name in ("Alpha", "BetaGamma", "tmp_x")
)
FAMILY = """create table parent(id int primary key);
create table child(id int primary key, parent int, foreign key (parent) references parent(id));"""


def many(folder, source, target, **settings):
    chosen = {"table": None, "tables": "*", "exclude": "tmp_*"} | settings.pop("source_has", {})
    into = {"table": "ods_*"} | settings.pop("target_has", {})
    folder.pipeline(source, target, source_has=chosen, target_has=into, **{"names": {"case": "snake"}} | settings)


def test_one_failure_stops_no_other_table_and_a_rerun_does_only_what_is_left(folder, database):
    target = database("postgres", "create table ods_alpha(id int, unit_price numeric(5,2), gmt_modified timestamp)")
    many(folder, database("mysql", TABLES), target)
    assert [(record.part, record.published) for record in folder.run().records] == [
        ("Alpha", False),
        ("BetaGamma", True),
    ]
    status = command("status", "t", cwd=folder.root)
    assert (status.returncode, "1 of 2 tie out" in status.stdout) == (1, True)
    target.sql("alter table ods_alpha alter unit_price type numeric(6,3)")
    second = folder.run()
    assert ([record.part for record in second.records], second.ties_out) == (["Alpha"], True)
    assert len(folder.run().records) == 2  # that run had finished, so this is a new one
    assert target.tables() == ["_tieout_control", "ods_alpha", "ods_beta_gamma"]


@pytest.mark.parametrize(
    "chosen",
    [
        {"window": "gmt_modified"},
        {"source_has": {"where": "date_format(gmt_modified, '%Y%m%d') = '${bdp.system.bizdate}'"}},
    ],
)
def test_each_business_day_fills_its_own_partition(folder, database, chosen):
    target = database("postgres")
    many(folder, database("mysql", TABLES), target, target_has={"partition": "pt"}, **chosen)
    for day in ("2024-05-02", "2024-05-01", "2024-05-02"):
        assert tieout.run("t", day, project=folder.root, again=True).ties_out
    assert target.rows("select pt, id from ods_alpha order by pt") == [("20240501", 1), ("20240502", 2)]


def test_names_that_collide_are_refused_before_anything_moves(folder, database):
    target = database("postgres")
    many(folder, database("mysql", TABLES + "create table beta_gamma(id int)"), target)
    assert "would both become 'ods_beta_gamma'" in folder.run().records[0].errors[0].message
    assert not target.tables()


def test_a_dry_run_shows_the_ddl_and_changes_nothing(folder, database):
    target = database("postgres")
    many(
        folder,
        database("mysql", TABLES),
        target,
        target_has={"types": {"datetime": "timestamp(0)"}},
        limits={"batch": {"tables": 1, "every": "1h"}},
    )
    plan = command("run", "t", "--dry-run", cwd=folder.root).stdout
    assert '"unit_price" numeric(6,3),\n  "gmt_modified" timestamp(0) without time zone' in plan
    assert "ods_beta_gamma, after 1:00:00" in plan
    assert not target.tables()


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_foreign_keys_do_not_break_a_reload(folder, database, engine):
    # Parent 2 is new and parent 1 is gone, so neither table can be loaded before the other.
    source = database("sqlite", FAMILY + "insert into parent values (2); insert into child values (7, 2), (8, 2)")
    target = database(engine, FAMILY + "insert into parent values (1); insert into child values (7, 1)")
    many(folder, source, target, target_has={"table": "*"})
    assert all(record.published for record in folder.run().records)
    source.sql("insert into parent values (3); update child set parent = 3; delete from parent where id = 2")
    assert tieout.copy(source.url, "*", target.url, "*").ties_out
    assert target.rows("select child.id, parent.id from child, parent order by 1") == [(7, 3), (8, 3)]


def test_the_command_copies_and_compares_a_whole_database(database):
    source, target = database("mysql", TABLES), database("duckdb")
    ends = (source.url, "*", target.url, "ods_*", "--exclude", "tmp_*")
    status, result = as_json("copy", *ends)
    assert (status, [part["part"] for part in result["parts"]]) == (0, ["Alpha", "BetaGamma"])
    target.sql("delete from ods_alpha where id = 1")
    status, result = as_json("compare", *ends)
    assert (status, [part["verdict"] for part in result["parts"]]) == (1, ["fail", "pass"])
    with pytest.raises(TieoutError, match="No table matches"):
        tieout.compare(source.url, "z*", target.url, "*")
