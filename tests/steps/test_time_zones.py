"""A time with no zone is in the pipeline's zone when it meets an instant."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ranges
from support.projects import failed

import tieout
from tieout.errors import TieoutError
from tieout.model.wording import finding
from tieout.steps import lag
from tieout.types.zones import to_utc, to_wall_clock

JAKARTA, BERLIN = {"timezone": "Asia/Jakarta"}, {"timezone": "Europe/Berlin"}
WALL, INSTANT = "timestamp", "timestamptz"
DIRECTIONS = pytest.mark.parametrize("kinds", [(WALL, INSTANT), (INSTANT, WALL)], ids=["to instants", "to wall clock"])


def ends(database, kinds, zone, times, key="id"):
    """The source has these readings of the zone's clocks, and the target is empty."""
    rows = ", ".join(f"({place}, '{time}')" for place, time in enumerate(times, 1))
    source, target = (database("postgres", f"create table t(id int, at {kind}, primary key ({key}))") for kind in kinds)
    return source.sql(f"set timezone = '{zone['timezone']}'; insert into t values {rows}"), target


def readings(table, kind, zone):
    reading = f"at at time zone '{zone['timezone']}'" if kind == INSTANT else "at"
    return [text for (text,) in table.rows(f"select ({reading})::text from t order by id")]


def test_a_wall_clock_time_is_in_the_pipelines_zone(database):
    source = database(
        "mysql", "create table t(id int primary key, at datetime); insert into t values (1, '2024-05-01 08:00')"
    )
    target, types = database("postgres"), {"types": {"datetime": INSTANT}}
    assert tieout.copy(source.url, "t", target.url, "t", target_settings=types, **JAKARTA).ties_out
    assert readings(target, INSTANT, JAKARTA) == ["2024-05-01 08:00:00"]
    assert tieout.compare(target.url, "t", source.url, "t", reconcile={"rows": False}, **JAKARTA).ties_out
    assert not tieout.compare(source.url, "t", target.url, "t").ties_out
    assert not tieout.compare(source.url, "t", target.url, "t", naive_timezone="UTC", **JAKARTA).ties_out


@DIRECTIONS
@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_time_as_the_key_is_copied_changed_compared_and_undone(database, kinds, mode):
    times = ["2024-05-01 00:00:00", "2024-05-01 02:00:00", "2090-07-01 08:10:00.25", "9999-12-31 23:59:59", "infinity"]
    source, target = ends(database, kinds, BERLIN, times, key="at")
    route = (source.url, "t", target.url, "t")
    assert tieout.copy(*route, mode=mode, **BERLIN).verdict == "pass"
    assert readings(target, kinds[1], BERLIN) == times
    source.sql("update t set id = 0 where id = 1")
    changes = tieout.copy(*route, mode=mode, **BERLIN).changes
    assert (changes.added, changes.updated, changes.removed) == (0, 1, 0)
    assert tieout.compare(*route, **BERLIN).verdict == "pass"
    tieout.undo(target.url, "t")
    assert (readings(target, kinds[1], BERLIN), target.rows("select min(id) from t")) == (times, [(1,)])


@DIRECTIONS
def test_a_window_covers_the_same_day_on_both_sides(database, folder, kinds):
    times = ["2024-04-30 23:30:00", "2024-05-01 00:00:00", "2024-05-01 23:30:00", "2024-05-02 00:30:00"]
    source, target = ends(database, kinds, JAKARTA, times)
    folder.pipeline(source, target, window="at", **JAKARTA)
    assert [folder.run(date=day).changes.added for day in ("2024-04-30", "2024-05-02", "2024-05-01")] == [1, 1, 2]
    assert readings(target, kinds[1], JAKARTA) == times
    folder.pipeline(source, target, window="at", mode="verify", **JAKARTA)
    assert (record := folder.run(date="2024-05-01")).ties_out and record.rows.target == 2


def test_a_windows_own_zone_holds_for_its_column(database, folder):
    source, target = ends(database, (WALL, INSTANT), JAKARTA, ["2024-04-30 18:00:00"])
    folder.pipeline(source, target, window={"column": "at", "timezone": "UTC"}, **JAKARTA)
    assert folder.run(date="2024-05-01").published
    assert readings(target, INSTANT, JAKARTA) == ["2024-05-01 01:00:00"]


@DIRECTIONS
def test_a_watermark_skips_no_row(database, kinds):
    source, target = ends(database, kinds, JAKARTA, ["2024-05-01 08:00:00"])
    for _ in range(2):
        record = tieout.copy(source.url, "t", target.url, "t", incremental={"column": "at", "sweep": 0}, **JAKARTA)
        source.sql("insert into t select max(id) + 1, max(at) + interval '1 min' from t")
    assert record.published and len(readings(target, kinds[1], JAKARTA)) == 2


HOURS = [f"2024-05-01 {hour:02}:00:00" for hour in range(12)]
AROUND_A_CHANGE = [f"2024-10-27 {time}:00" for time in ("01:00", "01:30", "02:15", "02:45", "03:00", "03:30")]
ZONES = pytest.mark.parametrize(("zone", "times"), [(JAKARTA, HOURS), (BERLIN, AROUND_A_CHANGE)], ids=["plain", "dst"])


@DIRECTIONS
@pytest.mark.parametrize(
    ("zone", "times", "now", "due"),
    [(JAKARTA, HOURS, "2024-05-01 01:35Z", 9), (BERLIN, AROUND_A_CHANGE, "2024-10-27 00:40Z", 2)],
    ids=["plain", "dst"],
)
def test_a_lags_cutoff_is_the_same_moment_on_both_sides(database, monkeypatch, kinds, zone, times, now, due):
    source, target = ends(database, kinds, zone, times)
    tieout.copy(source.url, "t", target.url, "t", **zone)
    monkeypatch.setattr(lag, "now", lambda: datetime.fromisoformat(now))
    monkeypatch.setattr(lag, "sleep", lambda _: None)
    route, settings = (source.url, "t", target.url, "t"), {"lag": {"column": "at", "cutoff": "5m"}, **zone}
    target.sql(f"delete from t where id = {len(times)}")
    assert (record := tieout.compare(*route, **settings)).ties_out
    assert (record.rows.source, record.rows.target, record.rows.late) == (due, due, 0)
    target.sql(f"delete from t where id = {due}")
    samples = tieout.compare(*route, **settings).rows.samples
    assert [(one.kind, one.key) for one in samples] == [("missing", {"id": str(due)})]


@DIRECTIONS
@ZONES
def test_a_sweep_by_time_removes_only_what_the_source_deleted(database, kinds, zone, times):
    source, target = ends(database, kinds, zone, times, key="at")
    incremental = {"column": "id", "sweep": len(times) // 3, "remove_deleted": True}
    assert tieout.copy(source.url, "t", target.url, "t", incremental=incremental, **zone).published
    source.sql("delete from t where id = 1")
    runs = [tieout.copy(source.url, "t", target.url, "t", incremental=incremental, **zone) for _ in range(3)]
    assert all(run.ties_out and not run.sweep.is_whole for run in runs)
    assert readings(target, kinds[1], zone) == times[1:]


@DIRECTIONS
@ZONES
def test_key_ranges_by_time_cover_the_same_rows_on_both_sides(database, folder, kinds, zone, times):
    source, target = ends(database, kinds, zone, times, key="at")
    folder.pipeline(source, target, split=2, **zone)
    for added in (len(times), 0):
        run = ranges.staged(folder)
        assert len(run.record.split.ranges) == 2
        changes = ranges.finish(run).changes
        assert (changes.added, changes.updated, changes.removed) == (added, 0, 0)
        assert readings(target, kinds[1], zone) == times


def test_rows_in_a_clock_change_are_named(database):
    source, target = ends(
        database, (WALL, INSTANT), BERLIN, ["2024-10-27 02:30", "2024-03-31 02:30", "2024-10-27 03:00"]
    )
    route = (source.url, "t", target.url, "t")
    refused = tieout.copy(*route, **BERLIN)
    named = {check.part: check.example for check in refused.checks if check.name == "clock_change"}
    assert named == {"repeated": "id = 1, at = 2024-10-27 02:30:00", "skipped": "id = 2, at = 2024-03-31 02:30:00"}
    assert ("rows", None) in failed(refused) and not refused.published

    source.sql("delete from t where id = 2")
    assert (record := tieout.copy(*route, **BERLIN)).published and record.verdict == "warn"
    assert "clock change in at, 1 row" in finding(next(check for check in record.checks if check.status == "warn"))
    assert target.rows("select at from t where id = 1") == [(datetime(2024, 10, 27, 0, 30, tzinfo=UTC),)]
    target.sql("update t set at = at + interval '1 h' where id = 1")  # which the source may as well have meant
    assert tieout.compare(*route, **BERLIN).verdict == "warn"


def test_two_instants_with_one_reading_are_not_one_key(database):
    source, target = ends(database, (INSTANT, WALL), BERLIN, ["2024-10-27 02:30+02", "2024-10-27 02:30+01"], key="at")
    for mode in ("replace", "merge"):
        assert not tieout.copy(source.url, "t", target.url, "t", mode=mode, **BERLIN).published


def test_a_window_cannot_end_inside_a_repeated_hour(database, folder):
    source, target = ends(database, (INSTANT, WALL), BERLIN, ["2024-10-27 02:30"])
    folder.pipeline(source, target, window={"column": "at", "lookback": "22h"}, **BERLIN)
    with pytest.raises(TieoutError, match="inside a clock change"):
        folder.run(date="2024-10-28")


def test_text_keeps_its_own_offset_and_is_never_placed_by_a_guess(database):
    rows = "(1, '2024-05-01 08:00'), (2, '2024-10-27T02:30:00+01:00'), (3, '2024-05-01')"
    source = database(
        "duckdb", f"create table t(id int primary key, at text); insert into t values {rows}".replace(" at ", ' "at" ')
    )
    target = database("postgres", "create table t(id int primary key, at timestamptz)")
    assert tieout.copy(source.url, "t", target.url, "t", **BERLIN).verdict == "pass"
    assert readings(target, INSTANT, {"timezone": "UTC"}) == [
        "2024-05-01 06:00:00",
        "2024-10-27 01:30:00",
        "2024-04-30 22:00:00",
    ]
    source.sql("insert into t values (4, '2024-10-27 02:30')")
    record = tieout.copy(source.url, "t", target.url, "t", **BERLIN)
    assert not record.published
    assert [check.example[:6] for check in record.checks if check.name == "clock_change"] == ["id = 4"]


@given(
    st.lists(st.datetimes(datetime(1850, 1, 1), datetime(2100, 1, 1)), max_size=50),
    st.sampled_from(["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]),
)
def test_whole_columns_shift_as_python_shifts_one_value(moments, zone):
    cells, local = pa.array([*map(str, moments), None, "0000-00-00"], pa.string()), ZoneInfo(zone)
    for shift, start, end in ((to_wall_clock, UTC, local), (to_utc, local, UTC)):
        want = [str(moment.replace(tzinfo=start).astimezone(end).replace(tzinfo=None)) for moment in moments]
        assert shift(cells, zone).to_pylist() == [*want, None, "0000-00-00"]


@pytest.mark.parametrize(("name", "content"), [("t.csv", "id,at\n1,{}\n"), ("t.jsonl", '{{"id": 1, "at": "{}"}}')])
def test_times_that_a_file_names_as_instants_are_in_the_pipelines_zone(database, tmp_path, name, content):
    target, named = database("postgres"), {"file": {"types": {"at": "instant"}}}

    def copy(time):
        (tmp_path / name).write_text(content.format(time))
        assert tieout.copy(str(tmp_path), name, target.url, "t", source_settings=named, **BERLIN).published
        return readings(target, INSTANT, BERLIN)

    assert copy("2024-05-01T08:00") == copy("2024-05-01T06:00Z") == ["2024-05-01 08:00:00"]
    assert copy("2024-05-01") == ["2024-05-01 00:00:00"]
    assert tieout.compare(target.url, "t", str(tmp_path), name, target_settings=named, **BERLIN).ties_out
    with pytest.raises(TieoutError, match="falls in a clock change"):
        copy("2024-10-27 02:30:00")
