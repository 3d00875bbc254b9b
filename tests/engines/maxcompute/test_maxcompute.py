import json
import threading
import time
from decimal import Decimal

import pytest
from engines.maxcompute.stand_in import StandIn, Table
from support.projects import failed

import tieout
from tieout.engines.maxcompute.target import TableTarget
from tieout.errors import TieoutError, TransientError

ROWS = """create table t("Id" int primary key, big ubigint, amount decimal(38,10), single float, ratio double,
  flag boolean, name text, raw blob, day date, seen timestamp_ns, moment timestamptz, clock time, tag uuid, doc json);
insert into t values
  (1, 18446744073709551615, '9999999999999999999999999999.9999999999', 0.1, '0.30000000000000004', true, 'é🙂 ',
   '\\x00\\xFF', '2024-02-29', '2024-03-31 02:30:00.123456789', '2024-05-01 12:00:00.25+02', '12:42:00',
   'aaaaaaaa-0000-4000-8000-00000000000f', '{"a": 1.10}'),
  (2, 0, '-0.0000000001', 16777215, 'nan', false, '', '', '9999-12-31', '1969-12-31 23:59:59.5',
   '1900-01-01 00:00:00+00', null, null, null);
insert into t("Id") values (3)"""
DAYS = "create table t(id int, day date); insert into t values (1, '2024-05-01'), (2, '2024-05-02'), (3, '2024-05-02')"


@pytest.fixture
def project(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Oslo")
        time.tzset()
        yield
    time.tzset()


def published(record):
    assert (record.verdict, record.published) == ("pass", True), (failed(record), record.rows.samples)


def ids(project, day=None):
    return [row[0] for row in project.tables["t"].parts[day]]


def test_every_kind_survives_there_and_back(database, project, far_from_utc):
    origin, home = database("duckdb", ROWS), database("duckdb", ROWS + "; delete from t")
    for _ in ("creates", "replaces"):
        published(tieout.copy(origin.url, "t", project.url, "t"))
    published(tieout.copy(project.url, "t", home.url, "t"))
    query = "select columns(* exclude doc)::text from t order by 1"
    assert home.rows(query) == origin.rows(query)
    assert project.tables["t"].parts[None][0][:3] == [1, 2**64 - 1, Decimal("9" * 28 + "." + "9" * 10)]
    assert sorted(project.tables) == ["t", "tieout_control"]
    project.tables["t"].parts[None][1][6] = "changed"
    assert tieout.compare(origin.url, "t", project.url, "t").rows.changed == 1


def test_the_year_9999_needs_a_type_that_pyodps_can_read(database, project):
    origin = database("duckdb", "create table t as select timestamp '9999-12-31 23:59:59.999' as valid_to")
    assert failed(tieout.copy(origin.url, "t", project.url, "t")) == {("storable", "valid_to")}
    published(tieout.copy(origin.url, "t", project.url, "t", target_settings={"types": {"valid_to": "datetime"}}))


def test_each_day_overwrites_its_own_partition(database, project, folder):
    settings = {"target_has": {"partition": "pt"}, "window": {"column": "day"}}
    folder.pipeline(origin := database("duckdb", DAYS), project, **settings)
    for day in ("2024-05-01", "2024-05-02", "2024-05-02"):
        published(folder.run(date=day))
    assert (ids(project, "20240501"), ids(project, "20240502")) == ([1], [2, 3])
    assert list(project.tables["t"].columns) == ["id", "day"]
    folder.pipeline(origin, project, mode="verify", **settings)
    assert folder.run(date="2024-05-01").verdict == "pass"
    assert {day for name, day in project.downloads if name == "t"} == {"20240501"}


def test_columns_are_matched_by_name_and_added_on_request(database, project):
    project.tables["t"] = Table({"note": "string", "id": "bigint"})
    origin = database("duckdb", DAYS)
    assert tieout.copy(origin.url, "t", project.url, "t", target_settings={"add_columns": True}).published
    assert [str(cell) for cell in project.tables["t"].parts[None][0]] == ["None", "1", "2024-05-01"]


@pytest.mark.parametrize(
    ("declared", "value", "check"),
    [
        ("bigint", "-9223372036854775808", "storable"),
        ("varchar(2)", "'abc'", "storable"),
        ("boolean", "7", "storable"),
        ("datetime", "timestamptz '2024-05-01 08:00:00.000001+00'", "rows"),
    ],
)
def test_a_value_that_does_not_fit_is_never_published(database, project, declared, value, check):
    project.tables["t"] = Table({"v": declared}, parts={None: []})
    record = tieout.copy(database("duckdb", f"create table t as select {value} as v").url, "t", project.url, "t")
    assert check in {name for name, _ in failed(record)}
    assert project.tables["t"].parts == {None: []}


def test_an_empty_source_does_not_empty_the_target(database, project):
    project.tables["t"] = Table({"id": "bigint"}, parts={None: [[7]]})
    origin = database("duckdb", "create table t(id int)")
    assert failed(tieout.copy(origin.url, "t", project.url, "t")) == {("guard", "shrink")}
    assert ids(project) == [7]
    published(tieout.copy(origin.url, "t", project.url, "t", allow="shrink"))
    assert ids(project) == []


@pytest.mark.parametrize("guard", ["altered", "outdated"])
def test_what_happens_after_the_checks_is_noticed(database, project, monkeypatch, guard):
    origin, publish = database("duckdb", DAYS), TableTarget.publish
    published(tieout.copy(origin.url, "t", project.url, "t", where="id = 1"))

    def meddled(target, staging):
        if guard == "altered":
            project.tables[staging.table].parts[None][0][0] = 99
        else:
            project.tables["tieout_control"].parts["t"] = [[staging.state.generation, "another", True]]
        publish(target, staging)

    monkeypatch.setattr(TableTarget, "publish", meddled)
    if guard == "altered":
        assert failed(tieout.copy(origin.url, "t", project.url, "t")) == {("guard", guard)}
    else:
        with pytest.raises(TieoutError, match="Overtaken: run another"):
            tieout.copy(origin.url, "t", project.url, "t")
    assert ids(project) == [1]


def test_publishing_can_be_resumed_and_repeated(database, project, monkeypatch):
    publish = TableTarget.publish

    def three_times(target, staging):
        project.failing = "INSERT OVERWRITE"
        with pytest.raises(TieoutError, match=r"Denied to \*\*\*"):
            publish(target, staging)
        project.failing = None
        for _ in range(2):
            publish(TableTarget(target._project, staging.destination), staging)

    monkeypatch.setattr(TableTarget, "publish", three_times)
    published(tieout.copy(database("duckdb", DAYS).url, "t", project.url, "t"))
    assert ids(project) == [1, 2, 3]
    assert sum("INSERT OVERWRITE" in statement for statement in project.statements) == 1


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        ("new", {"key": "id", "mode": "merge"}, "cannot merge"),
        ("new", {"window": {"column": "day"}}, "a whole table or one day's partition"),
        ("daily", {}, "is partitioned by ds"),
        ("a`b", {}, "not a name in MaxCompute"),
        ("new", {"target_settings": {"types": {"id": "int) --"}}}, "has no type"),
        ("new", {"target_settings": {"types": {"id": "json"}}}, "cannot be read or written exactly"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_change(database, project, table, settings, words):
    project.tables["daily"] = Table({"id": "bigint"}, "ds")
    with pytest.raises(TieoutError, match=words):
        tieout.copy(database("duckdb", DAYS).url, "t", project.url, table, **settings)
    assert not project.statements


def test_an_airflow_connection_has_its_login_in_the_extras(database, project, monkeypatch):
    extra = {
        "access_key_id": "id",
        "project": "shop",
        "endpoint": project.endpoint,
        "tunnel_endpoint": project.endpoint,
    }
    origin = database("duckdb", DAYS)
    monkeypatch.setenv("AIRFLOW_CONN_MC", json.dumps({"conn_type": "maxcompute", "extra": extra}))
    with pytest.raises(TieoutError, match="give all of"):
        tieout.copy(origin.url, "t", "mc", "t")
    extra["access_key_secret"] = "s3cret"
    monkeypatch.setenv("AIRFLOW_CONN_MC", json.dumps({"conn_type": "maxcompute", "extra": extra}))
    published(tieout.copy(origin.url, "t", "mc", "t"))


def test_a_missing_driver_gives_the_command(database, project, monkeypatch):
    monkeypatch.setattr("tieout.engines.find_spec", lambda name: None)
    with pytest.raises(TieoutError, match="pip install pyodps"):
        tieout.copy(database("duckdb", DAYS).url, "t", project.url, "t")


@pytest.mark.parametrize("code", ["FlowExceeded", "QuotaExceeded", "ODPS-0121096", "NoPermission"])
def test_a_spent_quota_and_a_conflict_of_transactions_are_transient(project, database, code):
    project.failing, project.code = "INSERT OVERWRITE", code
    with pytest.raises(TieoutError) as caught:
        tieout.copy(database("duckdb", DAYS).url, "t", project.url, "t")
    assert isinstance(caught.value, TransientError) == (code != "NoPermission")
