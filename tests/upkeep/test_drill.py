import json
import os
from types import SimpleNamespace

import pytest
from support.servers import free_port

from tieout.errors import ConfigError

ORDERS = """create table t (id integer primary key, note text, amount decimal(4,2), freight decimal(9,2), day date);
insert into t values (1, 'a', 99.99, 1.50, '2024-05-01'), (2, 'b', 5, 2, '2024-05-01'), (3, 'c', 1, 3, '2024-05-02')"""
NOWHERE = SimpleNamespace(url="no_such_connection")


def drilled(cli, *words):
    status, output = cli("drill", "t", "--json", *words)
    found = json.loads(output)
    return status, {(one["fault"], one["column"]): one["result"] for one in found["outcomes"]}, found


def test_the_defaults_stop_every_fault_and_nothing_is_touched(cli, folder, database, monkeypatch, tmp_path):
    monkeypatch.setenv("TIEOUT_HISTORY_URL", history := f"sqlite:///{tmp_path}/history.db")
    folder.pipeline(database("postgres", ORDERS), NOWHERE, incremental="day")
    status, results, found = drilled(cli)
    kinds = [("lost row", None), ("duplicate", None), ("NULL", "note"), ("shifted date", "day"), ("one cent", "amount")]
    assert (status, results) == (0, dict.fromkeys(kinds, "stopped"))
    assert [(trial["channel"], trial["result"]) for trial in found["alerts"]] == [("console", "sent")]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["t.yaml"]
    assert (os.environ["TIEOUT_HISTORY_URL"], os.environ.get("TIEOUT_STATE_DIR")) == (history, None)


def test_what_the_settings_let_through_is_reported(cli, folder, database):
    tolerance = {"rows": {"freight": 0.05}, "amount_total": {"freight": {"warn": 0, "fail": 1}}}
    folder.write("checks/elsewhere.sql", "select count(*) > 0 from a_table_of_the_target")
    settings = {"reconcile": {"ignore": "note", "tolerance": tolerance}, "checks": "elsewhere", "window": "day"}
    folder.pipeline(database("sqlite", ORDERS), NOWHERE, **settings)
    status, results, found = drilled(cli, "--date", "2024-05-01", "--no-alert")
    assert (status, found["rows"], found["alerts"]) == (1, 2, [])
    assert {fault: result for fault, result in results.items() if result != "stopped"} == {
        ("NULL", "note"): "missed",
        ("one cent", "freight"): "warned",
    }
    assert found["left_out"] == ["check_elsewhere, which cannot run on the scratch copy"]


def test_an_alert_that_does_not_arrive_fails_the_drill(cli, folder, database, monkeypatch):
    source = database("sqlite", "create table a (x text); create table b (x text); insert into b values ('x')")
    folder.pipeline(source, NOWHERE, source_has={"table": None, "tables": "*"}, target_has={"table": "*"})
    channels = "channels: {pager: {type: webhook}, other: {type: console}}\n"
    folder.write("notifiers/alerts.yaml", channels + "routes: [{events: failure, to: pager}]")
    monkeypatch.setenv("TIEOUT_PAGER_WEBHOOK_URL", f"http://127.0.0.1:{free_port()}/hook")
    status, output = cli("drill", "t", "--table", "b")
    assert (status, "missed" in output, "other" in output) == (1, False, False)
    assert "shifted date  not planted" in output
    assert "Test alert to pager: failed" in output


def test_a_day_with_no_rows_is_no_drill(cli, folder, database):
    folder.pipeline(database("sqlite", ORDERS), NOWHERE, window="day")
    with pytest.raises(ConfigError, match="no rows to plant a fault in"):
        cli("drill", "t")
