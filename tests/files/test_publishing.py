import json
import socket
from dataclasses import replace
from datetime import date
from functools import partial

import pytest
from support.projects import failed
from support.runs import publish

import tieout
from tieout.config.connections import Connections
from tieout.config.pipeline import Pipeline
from tieout.engines import connect, s3
from tieout.engines.files import formats, splitting
from tieout.errors import ConfigError, OvertakenError, TieoutError, TransientError
from tieout.model.job import Job
from tieout.model.period import Period
from tieout.model.selection import Selection
from tieout.runner.local import stage_and_judge
from tieout.runner.recorder import Origin
from tieout.runner.table_run import TableRun

ORDERS = """
create table t(id integer primary key, region text, shop text, day date);
insert into t values (1, 'EU', 'a', '2024-05-01'), (2, 'EU', 'b', '2024-05-01'), (3, 'US', 'a', '2024-05-02'),
  (4, null, 'a', '2024-05-02'), (5, 'EU', 'a', '2024-05-02')
"""


@pytest.fixture
def orders(database):
    return database("sqlite", ORDERS)


def ids(place, name):
    return [int(line.split(b",")[0]) for line in place.read(name).splitlines()[1:]]


def staged(source, place, name="t.csv", day="2024-05-01", window=None, **file):
    """A run that has passed its checks, and a function that publishes it."""
    target = {"connection": place.url, "table": name, "file": file}
    pipeline = Pipeline(name="t", source={"connection": source.url, "table": "t"}, target=target, window=window)
    job = Job(pipeline, Period.day(date.fromisoformat(day), "UTC"))
    stage_and_judge(run := TableRun.start(job.for_part(None), None, Origin()))
    return partial(publish, run)


def test_nothing_shows_before_publishing_and_a_rerun_gives_the_same_bytes(orders, place):
    publishing = staged(orders, place, "t.csv.gz")
    assert place.names() == []
    assert publishing().published
    before = place.read("t.csv.gz")
    assert place.receive(orders, "t.csv.gz").published
    assert (place.read("t.csv.gz"), place.staged()) == (before, [])


def test_someone_elses_file_is_overwritten_only_on_request(orders, place):
    place.write("t.csv", "id\n9\n")
    assert failed(place.receive(orders, "t.csv")) == {("guard", "exists")}
    assert (place.read("t.csv"), place.staged()) == (b"id\n9\n", [])
    assert place.receive(orders, "t.csv", replace=True).published
    assert failed(place.receive(orders, "t.csv", replace=False)) == {("guard", "exists")}
    place.write("t.csv", place.read("t.csv").replace(b"US", b"UK"))
    assert failed(place.receive(orders, "t.csv")) == {("guard", "exists")}


def test_an_empty_source_wipes_no_file(orders, database, disk):
    empty = database("sqlite", ORDERS + "; delete from t")
    disk.write("theirs.csv", "id\n9\n").receive(orders, "t.csv")
    for name in ("t.csv", "theirs.csv"):
        assert failed(disk.receive(empty, name, replace=True)) == {("guard", "shrink")}
    assert (ids(disk, "t.csv"), ids(disk, "theirs.csv")) == ([1, 2, 3, 4, 5], [9])
    assert disk.receive(empty, "t.csv", {"allow": "shrink"}).published
    assert ids(disk, "t.csv") == []


def test_a_day_can_be_rewritten_but_takes_no_other_days_rows(orders, disk):
    assert staged(orders, disk, window="day")().published
    assert staged(orders.sql("delete from t where id = 2"), disk, window="day")().published
    assert failed(staged(orders, disk, day="2024-05-02", window="day")()) == {("guard", "window")}
    assert ids(disk, "t.csv") == [1]
    disk.write("theirs.csv", "id,day\n1,2024-05-01\n9,2024-04-30\n")
    assert failed(staged(orders, disk, "theirs.csv", window="day", replace=True)()) == {("guard", "window")}
    with pytest.raises(TieoutError, match="cannot be merged into"):
        disk.receive(orders, "t.csv", {"mode": "merge"})


def test_groups_and_pages_and_the_parts_of_an_earlier_run(orders, place):
    place.write("t_notes.csv", "mine")
    assert place.receive(orders, "t.csv", group_by="region", max_rows=2).published
    parts = {name: ids(place, name) for name in place.names() if name != "t_notes.csv"}
    assert parts == {"t_EU_0.csv": [1, 2], "t_EU_1.csv": [5], "t_US_0.csv": [3], "t_@null_0.csv": [4]}
    listed = json.loads(place.read("_t.csv.manifest.json"))["files"]
    assert [(one["group"]["region"], one["rows"]) for one in listed] == [("EU", 2), ("EU", 1), ("US", 1), (None, 1)]
    assert tieout.compare(orders.url, "t", place.url, "t.csv").verdict == "pass"

    place.write("t_US_0.csv", "edited")
    with pytest.raises(ConfigError, match=r"t_US_0.csv is missing, or is not what the manifest"):
        place.table("t.csv")
    assert place.receive(orders, "t.csv", max_rows=3).published
    assert place.names() == ["t_0.csv", "t_1.csv", "t_US_0.csv", "t_notes.csv"]
    assert place.table("t_?.csv") == place.table("t.csv")

    place.engine().remove("t.csv")
    place.engine().remove("t_notes.csv")
    assert [name for name in place.all_names() if name != "_tieout/lock"] == ["t_US_0.csv", "t_notes.csv"]


def test_no_group_leaves_the_folder_or_shares_a_file(database, place):
    groups = "('a_b', 'c'), ('a', 'b_c'), ('/../../x', ''), (null, 'é +&'), ('@null', 'é +&'), ('%40null', 'é +&')"
    source = database("sqlite", f"create table t(x text, y text); insert into t values {groups}")
    assert place.receive(source, "d/t.csv", group_by="x, y").published
    assert len(place.names()) == 6
    assert {name.rpartition("/")[0] for name in place.names()} == {"d"}
    assert tieout.compare(source.url, "t", place.url, "d/t_*.csv").verdict == "pass"


def test_limits_are_refused_and_leave_nothing(orders, disk, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_FILES", 3)
    for setting in ({"group_by": "id"}, {"max_rows": 1}, {"group_by": "region", "max_rows": 2}):
        with pytest.raises(TieoutError, match="limited to 3 files"):
            disk.receive(orders, "t.csv", **setting)
    orders.sql(f"update t set region = '{'x' * 300}' where id = 3")
    with pytest.raises(TieoutError, match="limited to 230 bytes"):
        disk.receive(orders, "t.csv", group_by="region")
    monkeypatch.setattr(formats, "MAX_ROW_BYTES", 200)
    assert failed(disk.receive(orders, "t.jsonl")) == {("storable", None)}
    assert disk.all_names() == []


def test_a_fault_in_the_writer_is_caught_by_reading_back(orders, disk, monkeypatch):
    monkeypatch.setattr(formats, "_shown", lambda column, cells: cells.fill_null(""))
    record = disk.receive(orders, "t.csv")
    assert ("null_rate", "region") in failed(record)
    assert disk.all_names() == []


def test_staging_that_was_changed_after_the_checks_is_refused(orders, place):
    publishing = staged(orders, place)
    name = next(name for name in place.staged() if name.endswith("/0"))
    place.write(name, place.read(name).replace(b"US", b"UK"))
    assert failed(publishing()) == {("guard", "altered")}
    assert place.names() == []


def test_an_older_run_never_overwrites_a_newer(orders, place):
    older = staged(orders, place)
    assert place.receive(orders.sql("delete from t where id = 5"), "t.csv").published
    with pytest.raises(OvertakenError):
        older()
    assert ids(place, "t.csv") == [1, 2, 3, 4]


def test_a_run_that_dies_between_two_files_is_made_good_by_the_next(orders, place, monkeypatch):
    store = type(place.engine().store)
    real = store.place

    def dying(self, source, name):
        if name == "t_2.csv":
            raise TransientError("the network went")
        return real(self, source, name)

    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setattr(store, "place", dying)
        place.receive(orders, "t.csv", max_rows=2, replace=False)
    assert "_t.csv.manifest.json" not in place.all_names()
    assert place.receive(orders, "t.csv", max_rows=5, replace=False).published
    assert (place.names(), place.staged()) == (["t_0.csv"], [])


def test_a_manifest_cannot_name_a_file_outside_its_folder(orders, disk):
    disk.receive(orders, "d/t.csv")
    disk.write("kept.csv", disk.read("d/t.csv"))
    disk.write("d/_t.csv.manifest.json", disk.read("d/_t.csv.manifest.json").replace(b'"t.csv"', b'"../kept.csv"'))
    with pytest.raises(ConfigError, match="damaged"):
        disk.engine().remove("d/t.csv")
    assert disk.names() == ["d/t.csv", "kept.csv"]


def test_the_lock_on_s3_holds_until_its_lease_runs_out(orders, bucket, monkeypatch):
    publishing = staged(orders, bucket)
    bucket.write("_tieout/t.csv.lock", "another run\n")
    with pytest.raises(TransientError, match="another run is publishing"):
        publishing()
    monkeypatch.setattr(s3, "LEASE_SECONDS", -1)
    assert publishing().published
    assert bucket.staged() == []


def test_faults_of_s3_are_sorted_and_show_no_secret(orders, bucket, minio):
    with pytest.raises(TieoutError, match="Check the keys") as wrong:
        replace(bucket, url=bucket.url.replace(minio.secret_key, "hunter2-wrong")).receive(orders, "t.csv")
    assert not isinstance(wrong.value, TransientError)
    assert "hunter2" not in f"{wrong.value} {wrong.value.record}"
    with pytest.raises(TieoutError, match="bucket does not exist"):
        replace(bucket, url=bucket.url.replace("@bucket-", "@absent-")).receive(orders, "t.csv")

    address = Connections().address(bucket.url)
    with socket.socket() as closed, pytest.raises(TransientError, match="Could not connect"):
        closed.bind(("127.0.0.1", 0))
        down = {"endpoint_url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        once = {"config_kwargs": {"retries": {"total_max_attempts": 1}}}
        connect(replace(address, options=address.options | down | once)).source(Selection("t.csv"))
