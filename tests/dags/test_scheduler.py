"""Pipelines under a real scheduler with LocalExecutor."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from support.planting import ORDERS
from support.servers import wait_until


def test_scheduled_runs_cover_the_day_before_in_the_pipelines_zone(airflow, folder, database):
    zone = "Asia/Phnom_Penh"
    last_run = (datetime.now(UTC) - timedelta(hours=1)).astimezone(ZoneInfo(zone)).date()
    days = [last_run - timedelta(days=back) for back in (2, 1, 0)]
    rows = ", ".join(f"({number}, '{day} 00:30')" for number, day in enumerate(days))
    source = database(
        "mysql", f"{ORDERS}; create table e(id int primary key, at datetime); insert into e values {rows}"
    )
    target = database("postgres", "create table narrow(id int, amount numeric(5,1), placed date, note text)")
    airflow.connect(erp=source.url, reporting=target.url)

    def pipeline(name, table, into, **settings):
        ends = {"source_has": {"connection": "erp", **table}, "target_has": {"connection": "reporting", "table": into}}
        folder.pipeline(source, target, name, **ends, **settings)

    daily = {"schedule": "0 1 * * *", "timezone": zone, "start_date": str(days[0]), "catchup": True}
    pipeline("daily", {"table": "e"}, "e", window="at", **daily)
    pipeline("rounding", {}, "narrow", schedule="@once")
    batches = {"batch": {"tables": 1, "every": "2s"}}
    pipeline("whole", {"table": None, "tables": "*"}, "ods_*", schedule="@once", limits=batches)

    with airflow.scheduling():
        wanted = {"daily": ["success"] * 2, "rounding": ["failed"], "whole": ["success"]}
        wait_until(
            lambda: {name: airflow.states(name) for name in wanted} == wanted, f"DAG runs in {airflow.home}", 300
        )
        wait_until(lambda: folder.history.runs("rounding")[0].finished_at, "the failure callback")

    assert [record.day for record in folder.history.runs("daily")] == days[1::-1]
    assert target.rows("select id from e order by id") == [(0,), (1,)]
    assert target.rows("select count(*) from narrow") == [(0,)]
    assert target.rows("select (select count(*) from ods_t), count(*) from ods_e") == [(4, 3)]
