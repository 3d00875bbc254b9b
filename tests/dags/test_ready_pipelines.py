"""The shipped pipelines as DAGs on real servers: each catches a planted fault, publishes, and a rerun changes nothing."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.browser import NARROW, WIDE, chromium, fits_the_screen, watched_page
from support.projects import failed

from tieout.config.project import STARTER
from tieout.showcase.samples import traffic_feed

PRELUDE = f"""
import sys; sys.path.append({str(Path(__file__).parents[1])!r})
from support.planting import planted
def state(name, day=None, **conf):
    return run(name, run_conf=conf | ({{"date": day}} if day else {{}}))["state"]
"""


def ship(folder, *names):
    for name in names:
        text = (STARTER / f"dags/{name}.yaml").read_text()
        assert len(text.splitlines()) <= 25  # one screen
        folder.write(f"dags/{name}.yaml", text)


def test_employees_move_from_mysql_to_postgres(airflow, folder, database):
    source = database(
        "mysql",
        """create table employees(first_name varchar(50), gender varchar(9), start_date date, last_login_time time,
          salary decimal(10,2), bonus_percent decimal(6,3), senior_management tinyint(1), team varchar(50));
        insert into employees values ('A', '', '1993-08-06', '12:42', 97308, 6.945, 1, 'Marketing'),
          (null, null, '1996-03-31', null, null, null, null, ''), (null, null, '1996-03-31', null, null, null, null, '')""",
    )
    target = database("postgres")
    airflow.connect(mysql_default=source.url, postgres_default=target.url)
    ship(folder, name := "export_mysql_to_postgres")
    states = airflow.script(f"""{PRELUDE}
with planted("update {{}} set team = null where team = ''"):
    result = [state("{name}")]
result += [state("{name}"), state("{name}")]
""")
    assert states == ["failed", "success", "success"]
    assert ("null_rate", "team") in failed(folder.history.runs()[-1])
    assert target.rows("select first_name, gender, bonus_percent::text, team from employees order by 1") == [
        ("A", "", "6.945", "Marketing"),
        *[(None, None, None, "")] * 2,
    ]


def test_account_data_syncs_by_day_and_by_change_and_verify_finds_deletions(airflow, folder, database):
    columns = "amount decimal(18,2), account_code varchar(9), tran_date date, period int, second_reference varchar(9)"
    source = database(
        "mysql",
        f"""create table account_entries(entry_id int primary key, {columns}, updated_at datetime);
        insert into account_entries values (1, 5.25, '0042', '2024-05-01', 5, null, '2024-05-01 08:00'),
          (2, 5.25, '0042', '2024-05-01', 5, null, '2024-05-01 09:00'), (3, -1, '7', '2024-05-02', 5, '', '2024-05-02');
        create view account_data as select * from account_entries""",
    )
    old = "insert into account_data(amount, tran_date) values (9, '2024-04-30'), (9, '2024-05-01')"
    target = database("postgres", f"create table account_data(id serial primary key, {columns}); {old}")
    airflow.connect(mssql_default=source.url, postgres_default=target.url)
    ship(
        folder,
        *(names := ("sync_account_data_to_postgres", "sync_account_changes_to_postgres", "verify_account_changes")),
    )
    verify = folder.root / "dags/verify_account_changes.yaml"
    verify.write_text(verify.read_text().replace("cutoff: 4h", "cutoff: 4h, recheck: 0s"))
    states = airflow.script(f"""{PRELUDE}
import pymysql
by_day, by_change, verify = {names}
with planted("update {{}} set amount = amount + 0.01"):
    result = [state(by_day, "2024-05-01"), state(by_change)]
result += [state(by_day, "2024-05-01"), state(by_day, "2024-05-01"), state(by_change), state(by_change), state(verify)]
server = pymysql.connect(host="127.0.0.1", port={source.url.split(":")[2].split("/")[0]}, user="root", autocommit=True)
server.query("delete from {source.url.rpartition("/")[2]}.account_entries where entry_id = 1")
result.append(state(verify))
""")
    assert states == ["failed"] * 2 + ["success"] * 5 + ["failed"]
    assert target.rows("select amount::text, tran_date::text from account_data order by id") == [
        ("9.00", "2024-04-30"),
        *[("5.25", "2024-05-01")] * 2,
    ]
    assert target.rows("select count(*) from account_entries") == [(3,)]
    assert folder.history.runs()[0].rows.extra == 1


def test_a_database_migrates_as_mapped_tasks_and_a_rerun_does_what_is_left(airflow, folder, database):
    tables = "".join(
        f"create table {name}(id int primary key, UnitPrice decimal(6,2), gmt_modified datetime);"
        f"insert into {name} values (1, {price}, '2024-05-01 10:00'), (2, 1, '2024-05-02');"
        for name, price in (("Alpha", 1), ("Beta", 2), ("tmp_x", 3))
    )
    source, target = database("mysql", tables), database("postgres")
    airflow.connect(legacy_default=source.url, warehouse_default=target.url)
    ship(folder, "migrate_database")
    first, second, third = airflow.script(f"""{PRELUDE}
day = {{"run_conf": {{"date": "2024-05-01"}}}}
with planted("delete from {{}} where unit_price = 1"):
    result = [run("migrate_database", **day)]
result += [run("migrate_database", **day), run("migrate_database", **day)]
""")
    assert (first["state"], first["table.publish[0]"], first["table.publish[1]"]) == (
        "failed",
        "upstream_failed",
        "success",
    )
    assert (second["state"], "table.stage[0]" in second, "table.stage[1]" in second) == ("success", True, False)
    assert third["state"] == "success"
    assert [record.part for record in folder.history.runs() if record.published][2:] == ["Alpha", "Beta"]
    assert "table.stage[1]" in third  # the second run had finished the day, so the third does all again
    assert target.rows("select id, pt from ods_alpha union all select id, pt from ods_beta") == [(1, "20240501")] * 2


def test_linked_tables_are_published_together_by_the_last_task(airflow, folder, database):
    family = "create table p(id int primary key); create table c(id int primary key, p int references p);"
    source = database("postgres", family + "insert into p values (2); insert into c values (7, 2)")
    target = database("postgres", family + "insert into p values (1); insert into c values (7, 1)")
    folder.pipeline(source, target, source_has={"table": None, "tables": "*"}, target_has={"table": "*"})
    assert set(airflow.script("result = run('t')").values()) == {"success"}
    assert target.rows("select c.p, p.id from c, p") == [(2, 2)]


@pytest.fixture
def feed():
    """TomTom's rolling week, as it stood at the time in the file `clock`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/traffic-index/api/live-traffic.json?city=IDN_jakarta_new" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(traffic_feed(datetime.fromisoformat(clock.read_text()))).encode())

    with TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        clock = Path(folder) / "now"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", clock
        server.shutdown()


def test_traffic_goes_from_the_api_to_a_file_to_a_table_and_a_dashboard(airflow, folder, database, feed):
    (url, clock), target, files = feed, database("postgres"), folder.root / "files"
    airflow.connect(
        tomtom_api=url,
        postgres_default=target.url,
        tomtom_files=json.dumps({"conn_type": "fs", "extra": {"path": "files"}}),
    )
    ship(folder, "tomtom_traffic")
    today = datetime.now(UTC).replace(hour=12)
    recent, unloaded, old = (str(today.date() - timedelta(days=back)) for back in (2, 41, 40))
    states = airflow.script(f"""{PRELUDE}
from pathlib import Path
def on(day, now):
    Path({str(clock)!r}).write_text(now)
    return state("tomtom_traffic", day)
with planted("delete from {{}} where time = '08:00'", "postgres"):
    result = [on("{unloaded}", "{today - timedelta(days=38)}")]
result += [on("{old}", "{today - timedelta(days=38)}"), on("{recent}", "{today}"), on("{recent}", "{today}")]
result += [on("{recent}", "{today + timedelta(days=5)}"), on("{recent}", "{today + timedelta(days=9)}")]
""")
    assert states == ["failed", "success", "success", "success", "failed", "failed"]
    records = folder.history.runs()[::-1]
    assert [(record.part, record.verdict) for record in records[:2]] == [
        ("to_tomtom_files", "pass"),
        ("to_postgres_default", "fail"),
    ]
    leaving = records[8]
    assert ("guard", "shrink") in failed(leaving)
    assert [check.status for check in leaving.checks if check.part == "has_24_hours"] == ["warn"]
    assert target.rows("select date::text, count(distinct time), count(*) from tomtom group by 1 order by 1") == [
        (old, 24, 24),
        (recent, 24, 24),
    ]
    assert target.rows("select count(*) from tomtom where day_name <> trim(to_char(date, 'Day'))") == [(0,)]
    # Of the two old files, only the one that reached the table is purged.
    assert {path.name for path in files.glob("*.csv")} == {f"Tomtom_{unloaded}.csv", f"Tomtom_{recent}.csv"}

    with chromium() as browser:
        for viewport in (WIDE, NARROW):
            with watched_page(browser, viewport) as page:
                page.goto((folder.root / ".tieout/reports/dashboards/traffic.html").as_uri())
                assert (page.locator("figure").count(), fits_the_screen(page)) == (3, True)
                assert page.get_by_role("img", name="The latest day by hour").locator("circle").count() == 48
