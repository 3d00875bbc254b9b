import random
from datetime import timedelta

import pytest
from support.records import DAY, passing

from tieout.history import RunSummary
from tieout.model.period import Period
from tieout.report.volume import unusual_volume

SATURDAY, MONDAY = DAY + timedelta(days=3), DAY + timedelta(days=5)


def summary(day, rows, verdict="pass", hour=1, part=None):
    started = passing(day=day, hour=hour).started_at
    return RunSummary("id", "orders", part, day, started, started, verdict, True, False, rows, rows, 1, {}, {})


def past(until, rows_on, days=35, **rest):
    return [summary(day, rows_on(day), **rest) for day in (until - timedelta(days=back + 1) for back in range(days))]


def warns(day, rows, earlier, **changes):
    return unusual_volume(passing(day=day, rows=rows, **{"windowed": True, **changes}), earlier) is not None


def weekly(day):
    return 10_000 if day.weekday() < 5 else 4_000


def test_half_the_rows_is_a_warning_that_says_what_is_usual():
    check = unusual_volume(passing(day=MONDAY, rows=5000, windowed=True), past(MONDAY, weekly))
    assert (check.name, check.status) == ("volume", "warn")
    assert check.summary == "the source has 5,000 rows, and usually has about 10,000 on a Monday (-50%)"


@pytest.mark.parametrize(
    ("day", "rows", "expected"),
    [(SATURDAY, 4000, False), (SATURDAY, 10_000, True), (MONDAY, 4000, True), (MONDAY, 9000, False), (MONDAY, 0, True)],
)
def test_weekdays_are_considered(day, rows, expected):
    assert warns(day, rows, past(day, weekly)) is expected


def test_steady_growth_is_not_news_and_does_not_hide_a_loss():
    earlier = past(DAY, lambda day: round(100_000 * 1.03 ** (day - DAY).days), days=56)
    assert (warns(DAY, 100_000, earlier), warns(DAY, 50_000, earlier)) == (False, True)


def test_a_lasting_step_stops_warning():
    def after(days):
        return warns(DAY, 5000, past(DAY, lambda day: 5000 if (DAY - day).days <= days else 10_000))

    assert (after(1), after(7)) == (True, False)


def test_a_short_history_is_trusted_only_for_whole_tables():
    earlier = past(DAY, lambda _: 1000, days=3)
    assert (warns(DAY, 500, earlier), warns(DAY, 500, earlier, windowed=False)) == (False, True)
    assert not warns(DAY, 500, earlier[:2], windowed=False)


def test_failed_runs_other_tables_and_small_counts_are_no_yardstick():
    assert not warns(DAY, 500, past(DAY, weekly, verdict="fail") + past(DAY, weekly, part="items"))
    assert not warns(DAY, 3, past(DAY, lambda _: 9))


def test_a_days_second_increment_may_be_empty():
    earlier = past(DAY, weekly)
    assert warns(DAY, 0, earlier, mode="merge")
    assert not warns(DAY, 0, [*earlier, summary(DAY, 10_000)], mode="merge")


def test_an_hour_is_compared_with_the_same_hour():
    earlier = past(DAY, lambda _: 100, hour=3) + past(DAY, lambda _: 9000, hour=14)
    start = Period.day(DAY, "UTC").start
    hour = Period(start, start + timedelta(hours=1), "UTC")
    assert [warns(DAY, 100, earlier, period=hour, hour=at) for at in (3, 14)] == [False, True]


def test_ordinary_noise_rarely_warns_and_a_halving_nearly_always_does():
    noise, days = random.Random(1), [DAY + timedelta(days=ahead) for ahead in range(260)]
    runs = [summary(day, round(weekly(day) * noise.gauss(1, 0.07))) for day in days]
    assert sum(warns(run.day, run.source_rows, runs) for run in runs[60:]) <= 2
    assert sum(warns(run.day, run.source_rows // 2, runs) for run in runs[60:]) >= 180
