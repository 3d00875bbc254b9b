"""The file of every differing row: from `compare`, and from a failed run."""

import csv
import json
from collections import Counter
from datetime import timedelta

import pytest
from pyarrow import parquet
from support.projects import command
from support.ranges import NUMBERS, judged, staged

import tieout
from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.model.record import now
from tieout.report import diff_file
from tieout.runner.nightly import prune

TABLE = "id int primary key, n decimal(9,2), v text"
BEFORE, AFTER = "values (1, 1, 'a'), (2, -2.5, 'b'), (3, 3, null)", "values (2, 2, ''), (3, 3, null), (4, 4, null)"


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_differing_row_is_in_the_file(database, tmp_path):
    both = database(
        "postgres",
        """create table a(id int primary key, v int); insert into a select g, g from generate_series(1,20000) g;
        create table b(like a including all); insert into b select id, v + (id % 10 = 0)::int from a where id > 500;
        insert into b select g, g from generate_series(30001,30300) g""",
    )
    done = command("compare", both.url, "a", both.url, "b", "--out", "diff.csv", cwd=tmp_path)
    assert done.returncode == 1 and "diff.csv" in done.stdout
    rows = read(tmp_path / "diff.csv")
    assert Counter(row["difference"] for row in rows) == {"changed": 1950, "extra": 300, "missing": 500}
    assert len({row["id"] for row in rows}) == 2750


def test_each_format_has_both_sides_and_keeps_null_apart_from_empty_text(compared, tmp_path):
    for suffix in ("csv", "jsonl", "parquet"):
        assert compared(TABLE, BEFORE, AFTER, out=tmp_path / f"d.{suffix}").diff_files == (f"{tmp_path}/d.{suffix}",)
    assert (tmp_path / "d.csv").read_text().splitlines() == [
        "difference,id,changed_columns,source_n,target_n,source_v,target_v",
        "missing,1,,1,,a,",
        "extra,4,,,4,,",
        'changed,2,"n,v",-2.5,2,b,""',
    ]
    lines = [list(json.loads(line).values()) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert lines[1:] == [["extra", 4, None, None, 4, None, None], ["changed", 2, "n,v", -2.5, 2, "b", ""]]
    stored = [list(row.values()) for row in parquet.read_table(tmp_path / "d.parquet").to_pylist()]
    assert stored[1:] == [["extra", "4", None, None, "4", None, None], ["changed", "2", "n,v", "-2.5", "2", "b", ""]]


def test_text_stays_text_and_masks_hold(compared, tmp_path):
    texts = ["=1+1", "+31 6", "-1+1", "@x", " =1", "\t1", "\uff1d1", "'a"]
    rows = ", ".join(f"('secret{n}', $${text}$$, 7654321)" for n, text in enumerate([*texts, "a=1", "-7"]))
    columns, out = 'iban text primary key, "=v" text, pay int', tmp_path / "d.csv"
    compared(columns, f"values {rows}", "values ('secret0', '', 1)", out=out, reconcile={"mask": ["iban", "pay"]})
    assert {row["source_=v"] for row in read(out)} == {*(f"'{text}" for text in texts), "a=1", "-7"}
    assert [row["changed_columns"] for row in read(out) if row["changed_columns"]] == ["'=v,pay"]
    assert "secret" not in out.read_text() and "7654321" not in out.read_text()


def test_with_no_key_the_file_has_the_rows_that_were_counted(compared, tmp_path):
    compared("k int, v int", "values (1, 1), (1, 1), (2, 2)", "values (1, 1), (1, 1), (2, 3)", out=tmp_path / "d.csv")
    assert (tmp_path / "d.csv").read_text().splitlines()[1:] == ["missing,,2,,2,", "extra,,,2,,3"]


def test_equal_tables_leave_no_row_of_an_earlier_file_and_an_error_leaves_no_part(compared, tmp_path, monkeypatch):
    compared(TABLE, BEFORE, AFTER, out=(out := tmp_path / "d.csv"))
    assert compared(TABLE, BEFORE, BEFORE, out=out).ties_out
    assert len((empty := out.read_text()).splitlines()) == 1
    monkeypatch.setattr(diff_file.formats, "MAX_ROW_BYTES", 20)  # the last row is longer
    with pytest.raises(TieoutError, match=r"\.parquet"):
        compared(TABLE, BEFORE, AFTER, out=out)
    assert out.read_text() == empty


def test_many_tables_get_a_file_each(database, tmp_path):
    tables = 'create table a(id int); create table "../b"(id int);'
    source, target = database("sqlite", f"{tables} insert into a values (1)"), database("sqlite", tables)
    with pytest.raises(TieoutError, match=r"needs a \*"):
        tieout.compare(source.url, "*", target.url, "*", out=tmp_path / "d.csv")
    tieout.compare(source.url, "*", target.url, "*", out=tmp_path / "d_*.csv")
    assert sorted(len(read(path)) for path in tmp_path.glob("d_*.csv")) == [0, 1]


@pytest.mark.parametrize(
    ("out", "settings", "words"),
    [
        ("d.xlsx", {}, "must end in"),
        ("absent/d.csv", {}, "folder that exists"),
        ("d.csv", {"reconcile": {"rows": False}}, "no rows are compared"),
        ("a.csv", {}, "one of the files to compare"),
        ("b2.csv", {}, "one of the files to compare"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(tmp_path, out, settings, words):
    for name in ("a.csv", "b1.csv"):
        (tmp_path / name).write_text("id\n1\n")
    with pytest.raises(TieoutError, match=words):
        tieout.compare(str(tmp_path), "a.csv", str(tmp_path), "b*.csv", out=tmp_path / out, **settings)


@pytest.mark.parametrize("table", ["**/*.csv", "*/all_?.csv", "in/all.csv"])
def test_a_file_that_is_compared_under_another_name_is_not_overwritten(tmp_path, table):
    (tmp_path / "a.csv").write_text("id\n1\n2\n")
    route = (str(tmp_path), "a.csv", str(tmp_path))
    tieout.copy(*route, "in/all.csv", target_settings={"file": {"max_rows": 1}})
    with pytest.raises(TieoutError, match="one of the files to compare"):
        tieout.compare(*route, table, out=tmp_path / "in/all_0.csv")
    assert (tmp_path / "in/all_0.csv").read_text() == "id\n1\n"


def test_examples_lead_with_the_failure(database, tmp_path):
    both = database(
        "duckdb",
        """create table a(id int primary key, x decimal(9,2)); insert into a select g, 10 from range(1, 201) t(g);
        create table b as select id, case when id in (137, 138) then 500 else 10.01 end x from a""",
    )
    tolerance, out = "reconcile.tolerance.rows.x=0.01", tmp_path / "d.csv"
    done = command("compare", both.url, "a", both.url, "b", "--set", tolerance, "--out", out)
    examples = [line.split()[:3] for line in done.stdout.partition("For example\n")[2].splitlines()]
    assert examples[:3] == [["changed", "id", "137"], ["changed", "id", "138"], ["tolerated", "id", "1"]]
    assert [row["id"] for row in read(out) if row["tolerated"] == "false"] == ["137", "138"]


def test_a_failed_run_stores_and_links_its_file_until_it_is_pruned(folder, database):
    ends = [database("sqlite", f"create table t({TABLE}); insert into t {rows}") for rows in (BEFORE, AFTER)]
    folder.pipeline(*ends, mode="verify")
    record, store = folder.run(), folder.root / ".tieout/reports"
    (path,) = folder.history.get(record.id).diff_files
    assert [row["id"] for row in read(store / path)] == ["1", "4", "2"]
    assert f'href="../{path}"' in (store / f"runs/{record.id}.html").read_text()

    folder.pipeline(*ends, mode="verify", reconcile={"tolerance": {"rows": 3, "null_rate": 3, "amount_total": 9}})
    assert (tolerated := folder.run()).ties_out and not tolerated.diff_files
    assert list(store.glob("runs/*.csv")) == [store / path]
    prune(Project.around(folder.root), now() + timedelta(days=2))
    assert not list(store.glob("runs/*"))


def test_each_key_range_stores_its_own(folder, database):
    source, target = database("postgres", NUMBERS), database("postgres", NUMBERS.replace("9,2", "9,1"))
    folder.pipeline(source, target, split=2)
    files = [read(folder.root / ".tieout/reports" / path) for path in judged(staged(folder)).diff_files]
    assert list(map(len, files)) == [450, 450]
    prune(Project.around(folder.root), now() + timedelta(days=2))
    assert not list(folder.root.glob(".tieout/reports/runs/*"))
