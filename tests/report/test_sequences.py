"""After reruns, publishes by hand and undos, the report describes the table that readers have. All runs are real."""

import csv
import json
import re
import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from support.runs import started

import tieout
from tieout.config.project import Project
from tieout.model.record import now
from tieout.runner.nightly import nightly_report

DAY = now().date() - timedelta(days=1)
EARLIER = DAY - timedelta(days=3)
TABLE = "create table t (id integer primary key, amount decimal(9, {}), at timestamp);"
INCREMENTAL = {"column": "at", "sweep": 0, "lookback": "1s"}


def rows(first, last, amount, day):
    return (
        f"insert into t select range, {amount}, '{day}'::timestamp + to_minutes(range) from range({first}, {last + 1});"
    )


@pytest.fixture
def ends(database):
    """The target rounds 90 of the source's 100 rows."""
    source = database(
        "duckdb", TABLE.replace(" at ", ' "at" ').format(3) + rows(1, 90, 1.005, EARLIER) + rows(91, 100, 2, DAY)
    )
    return source, database("duckdb", TABLE.replace(" at ", ' "at" ').format(2))


def report(folder, day=DAY):
    return nightly_report(Project(folder.root), day, send=False)


def line_of(folder, day=DAY):
    (line,) = report(folder, day).night.lines
    return line


def page(folder, path):
    return (folder.root / ".tieout" / "reports" / path).read_text()


def accept(folder, record):
    return tieout.publish(record.id, "known rounding", project=folder.root)


def fix(source):
    source.sql("update t set amount = round(amount, 2) + 1")


def unreachable(folder, database, **run):
    path = Path(database.url.partition(":///")[2])
    shutil.move(path, f"{path}.away")
    with suppress(tieout.TieoutError):
        folder.run(**run)
    shutil.move(f"{path}.away", path)


def test_an_accepted_increment_stays_open_until_a_repair(folder, ends):
    folder.pipeline(*ends, incremental=INCREMENTAL)
    accepted = accept(folder, folder.run())
    ends[0].sql(rows(101, 105, 3, DAY))
    assert folder.run().ties_out
    for day in (DAY, DAY + timedelta(days=1)):
        line = line_of(folder, day)
        assert (line.standing, line.run_id, line.changed) == ("accepted", accepted.id, 90)
        assert line.findings[0].endswith(": known rounding")
    made = report(folder)
    (row,) = csv.DictReader(made.path.with_suffix(".csv").read_text("utf-8-sig").splitlines())
    (exported,) = json.loads(made.path.with_suffix(".json").read_text())["lines"]
    assert (row["added"], exported["changes"]["added"], made.night.verdict) == ("5", 5, "warn")
    assert "Still open" in page(folder, "trends/t.html")
    assert "tieout run t --repair" in page(folder, f"runs/{accepted.id}.html")
    fix(ends[0])
    repaired = tieout.run("t", project=folder.root, repair=True)
    assert (line_of(folder).standing, "0 added, 105 updated" in report(folder).html) == ("pass", True)
    assert f"runs/{repaired.id}.html" in page(folder, f"runs/{accepted.id}.html")


def test_only_a_whole_round_of_the_sweep_closes_an_acceptance(folder, ends):
    folder.pipeline(*ends, incremental=INCREMENTAL | {"sweep": 40})
    accept(folder, folder.run())
    fix(ends[0])
    time.sleep(1)  # a round's start is kept to the second
    seen = []
    while not seen or seen[-1] != ("pass", 0):
        assert folder.run().ties_out
        assert len(seen) < 5
        seen.append((line_of(folder).standing, ends[1].rows("select count(*) from t where amount < 2")[0][0]))
    assert seen[0][1] > 0
    assert {standing for standing, wrong in seen if wrong} == {"accepted"}
    assert "the last full round ended" in line_of(folder).sweep


def test_a_run_for_one_day_does_not_make_up_for_a_failed_increment(folder, ends):
    folder.pipeline(*ends, incremental=INCREMENTAL)
    failed = folder.run()
    assert folder.run(date=DAY).rows.target == 10
    assert (line_of(folder).standing, line_of(folder).run_id) == ("fail", failed.id)
    assert f"readers lack its rows. The last publish was of {DAY} alone" in line_of(folder).outcome
    fix(ends[0])
    folder.run()
    assert line_of(folder).standing == "pass"


def test_a_failure_after_an_acceptance_says_what_readers_have(folder, ends):
    folder.pipeline(*ends)
    accepted = accept(folder, folder.run())
    again = folder.run()
    line = line_of(folder)
    assert (line.standing, line.run_id, [one.run_id for one in line.open]) == ("fail", again.id, [accepted.id])
    assert re.search("Readers have the rows that were published by hand at ", line.outcome)
    assert ("known rounding" in report(folder).html, "Nothing was published" in report(folder).html) == (True, False)


def test_a_rerun_that_cannot_connect_does_not_lose_the_good_publish(folder, ends):
    fix(ends[0])
    folder.pipeline(*ends)
    good = folder.run()
    unreachable(folder, ends[0])
    line = line_of(folder)
    assert (line.standing, line.run_id, line.published, line.target_rows) == ("warn", good.id, True, 100)
    assert line.open[0].summary.startswith("reading and comparing the rows stopped, because ")
    assert re.search(rf'<a class="warn troubled" href="../runs/{good.id}', page(folder, "trends/t.html"))
    unreachable(folder, ends[0], date=DAY + timedelta(days=1))
    assert line_of(folder, DAY + timedelta(days=1)).standing == "error"


def test_a_failed_verify_says_that_readers_see_it(folder, ends):
    folder.pipeline(*ends, mode="verify")
    failed = folder.run()
    for text in (line_of(folder).outcome, page(folder, f"runs/{failed.id}.html")):
        assert "Readers see these differences now." in text
    fix(ends[0])
    repaired = tieout.run("t", DAY + timedelta(days=1), project=folder.root, repair=True)
    assert line_of(folder).outcome == f"Nothing was moved. The run for {repaired.day} has since replaced this one."


def test_a_failed_backfill_is_in_the_headline_and_passing_ones_fold_away(folder, ends):
    folder.pipeline(*ends, window="at")
    _, _, failed = (folder.run(date=day) for day in (DAY, DAY - timedelta(days=1), EARLIER))
    made = report(folder)
    assert (made.night.headline, made.night.verdict) == ("1 of 1 table needs attention", "fail")
    assert (made.night.lines[0].run_id, made.night.lines[0].since) == (failed.id, EARLIER)
    assert "<summary>1 run tied out</summary>" in made.html
    fix(ends[0])
    folder.run(date=EARLIER)
    assert report(folder).night.headline == "1 table ties out"


def test_a_superseded_page_says_so_and_offers_no_command(folder, ends):
    folder.pipeline(*ends)
    failed = folder.run()
    assert f"tieout publish {failed.id}" in page(folder, f"runs/{failed.id}.html")
    assert f'href="../nightly/{DAY}.html"' in page(folder, f"runs/{failed.id}.html")
    fix(ends[0])
    fixed = folder.run()
    text = page(folder, f"runs/{failed.id}.html")
    assert ("This run is superseded" in text, f"runs/{fixed.id}.html" in text) == (True, True)
    assert ("Fix the cause" in text, "tieout publish" in text) == (False, False)


def test_an_undo_says_that_readers_have_the_older_rows(folder, ends):
    fix(ends[0])
    folder.pipeline(*ends)
    folder.run()
    fix(ends[0])
    undone = folder.run()
    undo = tieout.undo(ends[1].url, "t", project=folder.root)
    line = line_of(folder)
    assert (line.standing, line.run_id, report(folder).night.verdict) == ("undone", undo.id, "warn")
    assert "readers have the older rows" in line.outcome
    assert "This publish was taken back" in page(folder, f"runs/{undone.id}.html")
    folder.run()
    assert line_of(folder).standing == "pass"


def test_a_database_that_cannot_be_reached_counts_each_table_once(folder, database):
    source = database(
        "sqlite", "".join(f"create table {name} (id int); insert into {name} values (1);" for name in "abc")
    )
    many = {"source_has": {"table": None, "tables": "*"}, "target_has": {"table": "*"}}
    folder.pipeline(source, database("sqlite"), schedule="0 0 * * *", **many)
    folder.run(date=DAY - timedelta(days=1))
    unreachable(folder, source)
    night = report(folder).night
    assert (night.headline, night.counts, len(night.lines)) == ("3 of 3 tables need attention", {"error": 3}, 3)
    assert night.lines[0].findings[0].startswith("listing the tables stopped")
    folder.run()
    assert report(folder).night.headline == "All 3 tables tie out"


def test_a_dashboard_is_redrawn_after_an_acceptance_and_its_error_is_no_table(folder, ends):
    board = "title: Sums\ncharts: [{{title: Amounts, query: 'select id, {} from published'}}]"
    folder.write("dashboards/sums.yaml", board.format("amount"))
    folder.pipeline(*ends, dashboard="sums")
    accept(folder, folder.run())
    assert "Published by hand" in page(folder, "dashboards/sums.html")
    assert 'dashboards/sums.html">sums<' in report(folder).html
    folder.write("dashboards/sums.yaml", board.format("absent"))
    fix(ends[0])
    folder.run()
    night = report(folder).night
    assert (night.headline, night.counts, night.verdict) == (
        "1 table ties out, but 1 other step failed",
        {"pass": 1},
        "error",
    )


def test_a_killed_run_has_one_standing(folder, ends):
    folder.pipeline(*ends)
    (run := started(folder)).stage()  # and no more, as when its process is killed
    line = line_of(folder)
    assert (line.standing, line.month[-1]) == ("unfinished", "unfinished")
    text = page(folder, f"runs/{run.record.id}.html")
    assert ("<h1>Not finished</h1>" in text, "Could not be checked" in text) == (True, False)


def test_a_hop_that_was_held_back_says_so(folder, ends, database):
    folder.pipeline(*ends, then={"target": {"connection": database("sqlite").url, "table": "t"}})
    folder.run()
    _, held = report(folder).night.lines
    assert (held.part, held.findings) == ("hop_2", ["held back, because the hop before it, hop_1, did not tie out"])
