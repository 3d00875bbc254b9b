"""Pages made from the records of real transfers."""

import json
from datetime import timedelta

from support.records import DAY

from tieout.config.project import Project
from tieout.runner.nightly import nightly_report

SOURCE = """
create table t (id integer primary key, email varchar, bonus decimal(6, 3));
insert into t values (4711, 'private-one@example.com', 6.945), (4712, 'private-two@example.com', 1.5)
"""


def stored(folder):
    files = [path for path in (folder.root / ".tieout").rglob("*") if path.is_file()]
    return {path.name: path.read_text(errors="replace") for path in files}


def test_a_stopped_transfer_is_explained_and_masked_values_are_stored_nowhere(folder, database):
    target = database("duckdb", "create table t (id integer primary key, email varchar, bonus decimal(5, 2))")
    known = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": "email", "value_set": ["x"]}}
    folder.write("expectations/people.json", json.dumps({"expectations": [known]}))
    folder.pipeline(database("duckdb", SOURCE), target, expectations=["people"], reconcile={"mask": ["email"]})
    record = folder.run(date=DAY)
    report = nightly_report(Project(folder.root), DAY, send=False)
    (line,) = report.night.lines
    assert (line.standing, line.run_id, line.changed) == ("fail", record.id, 1)
    assert line.causes[0].startswith("bonus: rounded from 3 to 2 places")
    files = stored(folder)
    assert '<mark><span class="value">6.95</span></mark>' in files[f"{record.id}.html"]
    assert "6.945" not in report.html
    assert [name for name, text in files.items() if "private-" in text] == []


def test_a_source_that_lost_half_its_rows_ties_out_with_a_warning(folder, database):
    source = database("duckdb", "create table t as select range as id from range(1000)")
    folder.pipeline(source, database("sqlite"), allow=["shrink"])
    assert [folder.run(date=DAY - timedelta(days=back)).verdict for back in (3, 2, 1)] == ["pass"] * 3
    source.sql("delete from t where id >= 500")
    assert folder.run(date=DAY).published
    (line,) = nightly_report(Project(folder.root), DAY, send=False).night.lines
    assert (line.standing, line.findings) == ("warn", ["volume: the source has 500 rows, and usually has 1,000 (-50%)"])
