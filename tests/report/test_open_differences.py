"""A later run that ties out settles only the rows that it covered. All runs are real."""

from datetime import timedelta

import pytest
from report.test_sequences import DAY, accept, line_of, page, report, unreachable

import tieout

TABLE = "create table t (id integer primary key, amount int, placed timestamp);"
LOOKS_BACK = {"column": "placed", "lookback": "1d"}


def before(days):
    return DAY - timedelta(days=days)


@pytest.fixture
def ends(database):
    """Each row's id is the number of days by which it comes before DAY."""
    rows = "".join(f"insert into t values ({n}, {n}, '{before(n)} 08:00:00');" for n in range(4))
    return database("sqlite", TABLE + rows), database("sqlite", TABLE)


def test_a_difference_in_the_lookback_outlasts_the_next_night(folder, ends):
    ends[1].sql("".join(f"insert into t values ({n}, {n % 2}, '{before(n)} 08:00:00');" for n in range(3)))
    folder.pipeline(*ends, mode="verify", window=LOOKS_BACK)
    failed, passed = folder.run(date=before(1)), folder.run(date=DAY)
    assert (failed.verdict, passed.verdict) == ("fail", "pass")
    assert (line_of(folder).standing, line_of(folder).run_id) == ("fail", failed.id)
    assert f"runs/{failed.id}.html" in page(folder, f"runs/{passed.id}.html").partition("not of the whole table")[2]
    ends[1].sql("update t set amount = id")
    again = folder.run(date=before(1))
    assert line_of(folder).standing == "pass"
    assert "not of the whole table" not in page(folder, f"runs/{again.id}.html")


def test_an_outage_longer_than_the_lookback_leaves_its_first_day_open(folder, ends):
    folder.pipeline(*ends, window=LOOKS_BACK)
    for days in (2, 1):
        unreachable(folder, ends[0], date=before(days))
    folder.run(date=DAY)
    assert ends[1].rows("select id from t order by id") == [(0,), (1,)]
    line = line_of(folder)
    assert (line.standing, line.since, line.open) == ("error", before(2), [])


def test_a_lookback_does_not_fill_another_days_table(folder, ends):
    folder.pipeline(*ends, window=LOOKS_BACK, target_has={"table": "t_{{ day_nodash }}"})
    unreachable(folder, ends[0], date=before(1))
    folder.run(date=DAY)
    assert (line_of(folder).standing, line_of(folder).since) == ("error", before(1))


def test_an_increment_that_cannot_connect_is_no_rerun_of_a_chosen_day(folder, ends):
    folder.pipeline(*ends, incremental="placed")
    folder.run(date=DAY)
    unreachable(folder, ends[0])
    assert (line_of(folder).standing, ends[1].rows("select id from t")) == ("error", [(0,)])


@pytest.mark.parametrize(("settings", "standing"), [({}, "accepted"), ({"window": "placed"}, "pass")])
def test_a_later_days_publish_by_hand_counts_where_it_covers_the_days_rows(folder, ends, settings, standing):
    folder.pipeline(*ends, checks=["gate"], **settings)
    folder.write("checks/gate.sql", f"select '{{{{ day }}}}' = '{DAY}'")
    assert folder.run().ties_out
    accept(folder, folder.run(date=before(-1)))
    assert line_of(folder).standing == standing


def test_a_day_whose_tables_could_not_be_listed_stays_open(folder, ends):
    many = {"source_has": {"table": None, "tables": "*"}, "target_has": {"table": "*"}}
    folder.pipeline(*ends, window="placed", **many)
    unreachable(folder, ends[0], date=before(1))
    folder.run(date=DAY)
    line = line_of(folder)
    assert (line.part, line.standing, line.since) == ("t", "error", before(1))
    folder.run(date=before(1))
    assert report(folder).night.headline == "1 table ties out"


def test_an_undo_stays_open_for_its_lookback_too(folder, ends):
    folder.pipeline(*ends, window=LOOKS_BACK)
    folder.run(date=before(1))
    undo = tieout.undo(ends[1].url, "t", project=folder.root)
    folder.run(date=DAY)
    assert (line_of(folder).run_id, ends[1].rows("select id from t order by id")) == (undo.id, [(0,), (1,)])


def test_a_dashboard_says_that_an_earlier_hop_was_published_by_hand(folder, ends, database):
    hop = {"target": {"connection": database("sqlite").url, "table": "t"}, "checks": []}
    folder.pipeline(*ends, window="placed", checks=["gate"], dashboard="sums", then=hop)
    folder.write("checks/gate.sql", f"select '{{{{ day }}}}' = '{DAY}'")
    folder.write("dashboards/sums.yaml", "title: Sums\ncharts: [{title: A, query: 'select id, amount from published'}]")
    accept(folder, folder.run(date=before(1)).records[0])
    folder.run(date=DAY)
    assert "Published by hand" in page(folder, "dashboards/sums.html")
