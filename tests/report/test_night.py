from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from support.records import DAY, failing, passing

from tieout.history import Mute
from tieout.model.check import Check
from tieout.model.period import Period
from tieout.model.record import Acceptance, Fault, now
from tieout.report.night.summarise import summarise_night

MORNING = datetime(2024, 5, 2, 6, tzinfo=UTC)


@pytest.fixture
def night(project):
    return lambda day=DAY, at=MORNING: summarise_night(project, day, at).night


def standings(night):
    return [(line.subject, line.standing) for line in night.lines]


def later(record, minutes=30):
    return replace(record, started_at=record.started_at + timedelta(minutes=minutes))


def hour_of(record, hour):
    start = Period.day(DAY, "UTC").start + timedelta(hours=hour)
    end = start + timedelta(hours=1)
    return replace(record, period=Period(start, end, "UTC"), started_at=end, windowed=True, dag_run_id=f"at {hour}")


def test_a_night_when_nothing_ran_is_not_green(night, add):
    add(passing(day=DAY - timedelta(days=1)))
    assert (night().headline, night().verdict) == ("Nothing ran", "error")


def test_a_clean_night(night, add, schedule):
    schedule("orders")
    add(passing("orders"), passing("customers", left_out=["the column synced_at"]))
    assert (night().headline, night().verdict) == ("All 2 tables tie out", "pass")
    assert night().lines[0].skipped == ["the column synced_at"]


def test_the_worst_comes_first(night, add, schedule):
    schedule("absent")
    schedule("later", "0 9 * * *")
    accepted = failing("accepted", published=True, accepted=Acceptance("known rounding", "finance", MORNING))
    add(
        passing("a_pass"),
        passing("a_warning", checks=[Check("volume", status="warn")]),
        accepted,
        passing("running", finished_at=None, done=[], published=False),
        passing("unreachable", errors=[Fault("stage", "refused")], done=[], published=False),
        failing("wrong"),
    )
    assert [standing for _, standing in standings(night())] == [
        "fail", "error", "missing", "unfinished", "accepted", "warn", "pass", "idle",
    ]  # fmt: skip
    assert (night().headline, night().verdict) == ("5 of 7 tables need attention", "fail")
    assert night().lines[1].skipped == ["not done: judging the figures"]


def test_an_accepted_run_is_never_a_pass(night, add):
    add(failing(published=True, accepted=Acceptance("known rounding", "finance", MORNING)))
    assert (night().headline, night().verdict) == ("1 of 1 table needs attention", "warn")
    assert night().lines[0].findings[0] == "accepted by finance: known rounding"


def test_the_newest_try_counts_and_parts_stand_apart(night, add):
    run = {"dag_run_id": "scheduled", "windowed": True}
    add(failing("shop", part="orders", **run), later(passing("shop", part="orders", **run)))
    add(passing("shop", part="items", **run), later(failing("shop", part="items", **run)))
    assert standings(night()) == [("shop (items)", "fail"), ("shop (orders)", "pass")]
    assert night().lines[1].findings == ["1 other run of this day did not tie out"]


def test_a_failed_hour_stands_until_its_rows_are_covered_again(night, add):
    add(hour_of(failing("clicks"), 3), hour_of(passing("clicks"), 4))
    assert standings(night()) == [("clicks", "fail")]
    add(later(passing("clicks", windowed=True), minutes=20 * 24 * 60))
    assert standings(night()) == [("clicks", "pass")]


def test_an_increment_makes_up_for_the_hours_before_it(night, add, schedule):
    schedule("clicks", "@hourly", "incremental: {column: updated_at}")
    add(hour_of(failing("clicks"), 3), hour_of(passing("clicks"), 23))
    assert standings(night()) == [("clicks", "pass")]


def test_hours_that_did_not_run_are_counted(night, add, schedule):
    schedule("clicks", "@hourly")
    add(*(hour_of(passing("clicks"), hour) for hour in range(24) if hour not in (5, 6)))
    (line,) = night().lines
    assert line.standing == "missing"
    assert line.findings == ["2 of 24 runs did not start; the first was due at 2024-05-01 06:00 UTC"]


def test_a_hop_that_was_not_reached_is_missed(night, add, schedule):
    schedule("shop", more="then: {target: {connection: lake, table: t}}")
    add(failing("shop", part="to_reporting"))
    assert standings(night()) == [("shop (to_reporting)", "fail"), ("shop (to_lake)", "missing")]


def test_a_fault_of_a_whole_pipeline_stands_until_a_later_run(night, add):
    add(passing("shop", part="list_tables", required=[], errors=[Fault("list_tables", "refused")]))
    assert standings(night()) == [("shop (list_tables)", "error")]
    add(later(passing("shop", part="orders")))
    assert standings(night()) == [("shop (orders)", "pass")]


def test_a_table_that_drops_out_of_its_pipeline_is_missed(night, add, project):
    ends = "source: {connection: erp, tables: '*'}\ntarget: {connection: reporting, table: '*'}"
    (project.root / "dags" / "shop.yaml").write_text(f"{ends}\nschedule: 0 1 * * *")
    add(passing("shop", DAY - timedelta(days=1), part="items"), passing("shop", part="orders"))
    assert standings(night()) == [("shop (items)", "missing"), ("shop (orders)", "pass")]


@pytest.mark.parametrize(
    ("cron", "more", "expected"),
    [
        ("0 1 * * *", "", ["missing"]),
        ("55 5 * * *", "", ["idle"]),
        ("0 1 * * *", "timezone: America/Los_Angeles", ["idle"]),
        ("0 9 * * *", "timezone: Asia/Phnom_Penh", ["missing"]),
        ("0 1 * * 4", "", ["missing"]),  # the morning is a Thursday's
        ("0 1 * * 1", "", []),
        ("0 1 * * *", "start_date: 2024-06-01", []),
        ("0 1 30 2 *", "", ["error"]),  # its file is refused
        ("@once", "", []),
    ],
)
def test_only_what_was_due_is_missed(night, schedule, cron, more, expected):
    schedule("orders", cron, more)
    assert [line.standing for line in night().lines] == expected


@pytest.mark.parametrize(("day", "hours"), [(date(2024, 3, 31), 23), (date(2024, 10, 27), 25)])
def test_a_clock_change_is_counted_right(night, schedule, day, hours):
    schedule("clicks", "@hourly", "timezone: Europe/Paris")
    schedule("orders", "30 2 * * *", "timezone: Europe/Paris")
    clicks, orders = night(day, datetime(2025, 1, 1, tzinfo=UTC)).lines
    assert clicks.findings[0].startswith(f"{hours} of {hours} runs")
    assert orders.findings[0].startswith(f"was due at {day + timedelta(days=1)} 02:30")


def test_a_file_that_cannot_be_read_is_listed_without_its_text(night, add, project):
    (project.root / "dags" / "orders.yaml").write_text("postgresql://app:hunter2@db/shop: 1")
    add(passing("orders"))
    assert standings(night()) == [("orders", "error")]
    assert "hunter2" not in repr(night())


def test_backfills_and_mutes_are_listed(night, add, history):
    backfill = add(passing(), failing(day=date(2023, 1, 1), started_at=MORNING))
    history.alerts.mute(Mute("employees", now() + timedelta(days=1), "known", "finance", now()))
    assert [run.id for run in night().backfills] == [backfill.id]
    assert [mute.pipeline for mute in night().mutes] == ["employees"]


def window(record):
    return replace(record, windowed=True, reads="period")


def test_a_failed_day_stays_open_past_the_thirty_days_until_it_is_run_again(night, add, schedule):
    schedule("orders")
    old = DAY - timedelta(days=90)
    failed = add(window(passing(day=old + timedelta(days=1))), window(passing()), window(failing("orders", old)))
    assert [(line.standing, line.run_id, line.since) for line in night().lines] == [("fail", failed.id, old)]
    add(later(window(passing(day=old))))
    assert night().verdict == "pass"


@pytest.mark.parametrize("back", [1, 31, 90])
def test_a_rerun_that_met_an_error_leaves_nothing_open(night, add, back):
    good = window(passing(day=DAY - timedelta(days=back)))
    unreached = later(replace(good, id="rerun", published=False, errors=[Fault("stage", "refused")]), 24 * 60)
    add(good, unreached, window(passing()))
    assert night().verdict == "pass"


def test_the_runs_of_single_days_together_cover_a_failed_week(night, add):
    week = Period.days(DAY - timedelta(days=7), DAY, "UTC")
    add(window(failing("orders", DAY - timedelta(days=1), period=week)), window(passing()))
    for back in range(1, 8):
        assert night().verdict == "fail"
        add(window(passing(day=DAY - timedelta(days=back), started_at=MORNING)))
    assert night().verdict == "pass"


def test_an_old_failure_of_a_retired_pipeline_or_table_is_dropped(night, add, schedule):
    schedule("orders")
    add(
        failing("retired", DAY - timedelta(days=90)),
        failing("orders", DAY - timedelta(days=90), part="gone"),
        passing(),
    )
    assert standings(night()) == [("orders", "pass")]


@pytest.mark.parametrize(
    ("answer", "words"), [(True, "is paused"), (None, "may be paused"), (False, "no earlier run in 30 days")]
)
def test_a_paused_schedule_is_named(project, schedule, answer, words):
    schedule("orders")
    (line,) = summarise_night(project, DAY, MORNING, {"orders": answer}.get).night.lines
    assert words in line.findings[-1]


def test_a_window_that_skipped_a_day_says_so_until_a_run_covers_it(night, add, project):
    ends = "source: {connection: a, table: t}\ntarget: {connection: b, table: t}\nschedule: 0 1 * * *\n"
    for name, reading in (("window", "window"), ("increment", "incremental")):
        (project.root / "dags").mkdir(exist_ok=True)
        (project.root / "dags" / f"{name}.yaml").write_text(f"{ends}{reading}: placed")
        add(*(passing(name, DAY - timedelta(days=back), reads="period") for back in (3, 1, 0)))
    assert standings(night()) == [("window", "missing"), ("increment", "pass")]
    assert night().lines[0].findings == ["no run has covered all of 1 earlier day: 2024-04-29"]
    add(passing("window", DAY - timedelta(days=2), reads="period", started_at=MORNING))
    assert night().headline == "All 2 tables tie out"


def test_an_older_record_of_a_dated_filter_is_settled_only_for_its_day(night, add, project):
    source = "source: {connection: a, table: t, where: \"placed = '{{ day }}'\"}"
    (project.root / "dags").mkdir(exist_ok=True)
    (project.root / "dags" / "dated.yaml").write_text(f"{source}\ntarget: {{connection: b, table: t}}")
    for name in ("dated", "whole"):
        add(failing(name, DAY - timedelta(days=2)), passing(name))
    assert standings(night()) == [("dated", "fail"), ("whole", "pass")]
