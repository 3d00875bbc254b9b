"""Generated data for the sample pipelines, and stand-ins for the servers that the others name."""

import math
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
_SHOP = f"""
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, region TEXT, status TEXT, amount DECIMAL(12,2),
  ordered_at DATETIME, updated_at DATETIME);
{_NUMBERS.format(20000)} INSERT INTO orders SELECT i, 'Customer ' || (i * 7 % 400),
  CASE i % 9 WHEN 0 THEN NULL WHEN 1 THEN 'north' WHEN 2 THEN 'east' WHEN 3 THEN 'west' ELSE 'south' END,
  CASE i % 11 WHEN 0 THEN 'open' WHEN 1 THEN 'refunded' WHEN 2 THEN 'paid' ELSE 'shipped' END,
  (i * 7919 % 50000 + 99) / 100.0, datetime('now', -(i * 2 + 60) || ' minutes'),
  datetime('now', -i || ' minutes') FROM n;

CREATE TABLE employees(first_name TEXT, gender TEXT, start_date DATE, last_login_time TIME, salary DECIMAL(10,2),
  bonus_percent DECIMAL(6,3), senior_management BOOLEAN, team TEXT);
{_NUMBERS.format(1000)} INSERT INTO employees SELECT CASE WHEN i % 15 THEN 'Employee ' || i END,
  CASE i % 7 WHEN 0 THEN NULL WHEN 1 THEN '' WHEN 2 THEN 'Male' WHEN 3 THEN 'Male' ELSE 'Female' END,
  date('1993-08-06', (i * 11) || ' days'), time(i * 4567, 'unixepoch'), 35000 + i * 7919 % 115000,
  CASE WHEN i % 20 BETWEEN 1 AND 9 THEN (6945 + (i - 1) * 130 % 12000) / 1000.0 ELSE (100 + i * 37 % 1900) / 100.0 END,
  i % 2, CASE i % 23 WHEN 0 THEN NULL WHEN 1 THEN 'Marketing' WHEN 2 THEN 'Legal' ELSE 'Engineering' END FROM n;

CREATE TABLE account_entries(entry_id INTEGER PRIMARY KEY, amount DECIMAL(18,2), account_code TEXT, tran_date DATE,
  period INTEGER, second_reference TEXT, updated_at DATETIME);
{_NUMBERS.format(3000)} INSERT INTO account_entries SELECT i, (i * 7919 % 900000 - 300000) / 100.0,
  printf('%04d', i % 60), date('now', '+1 day', -(i % 12) || ' days'), strftime('%Y%m', 'now'),
  CASE WHEN i % 4 THEN 'INV-' || i END, datetime('now', -(i * 5) || ' minutes') FROM n;
CREATE VIEW account_data AS SELECT * FROM account_entries;
"""
_LEGACY = "".join(
    f"""CREATE TABLE {table}(id INTEGER PRIMARY KEY, DisplayName TEXT, UnitPrice DECIMAL(10,2), gmt_modified DATETIME);
    {_NUMBERS.format(rows)} INSERT INTO {table}
    SELECT i, '{table} ' || i, (i * 613 % 9000) / 100.0, datetime('now', '+1 day', -(i % 96) || ' hours') FROM n;"""
    for table, rows in (("Products", 400), ("PriceLists", 900), ("tmp_import", 5))
)
_REPORTING = """CREATE TABLE account_data(id INTEGER PRIMARY KEY, amount DECIMAL(18,2), account_code TEXT,
  tran_date DATE, period INTEGER, second_reference TEXT)"""
_WAREHOUSE = """
CREATE TABLE employees(first_name TEXT, gender TEXT, start_date DATE, last_login_time TIME, salary DECIMAL(10,2),
  bonus_percent DECIMAL(5,2), senior_management BOOLEAN, team TEXT);
INSERT INTO employees SELECT 'Employee ' || i, NULL, '1993-08-06', '12:42', 50000, 4.17, false, 'Legal'
FROM range(3) n(i)
"""


def write_samples(folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    scripts = {"shop.db": _SHOP, "legacy.db": _LEGACY, "reporting.db": _REPORTING, "warehouse.duckdb": _WAREHOUSE}
    paths = [folder / name for name in scripts if not (folder / name).exists()]
    for path in paths:
        if path.suffix == ".duckdb":
            with closing(duckdb.connect(path)) as warehouse:
                warehouse.execute(scripts[path.name])
        else:
            with closing(sqlite3.connect(path)) as database:
                database.executescript(scripts[path.name])
    return paths


def traffic_feed(until: datetime, hours: int = 7 * 24 + 1) -> dict[str, object]:
    """Generated figures in the shape of TomTom's rolling feed."""
    last, records = until.astimezone(UTC).replace(minute=0, second=0, microsecond=0), []
    for moment in (last - timedelta(hours=ago) for ago in reversed(range(hours))):
        local = moment + timedelta(hours=7)
        rush = sum(math.exp(-(((local.hour - peak) / 2.6) ** 2)) * height for peak, height in ((8, 45), (17.5, 62)))
        usual = round(4 + rush * (0.5 if local.weekday() > 4 else 1))
        live = round(usual * (1 + math.sin(moment.timestamp() / 20000) / 5))
        indices = {"trafficIndexLive": live, "trafficIndexHistoric": usual}
        jams = {"jamsDelay": round(live * 31.7, 1), "jamsLength": round(live * 6.3, 1), "jamsCount": live * 9}
        when = {"updateTime": int(moment.timestamp()) * 1000, "date": str(local.date()), "hour": local.hour}
        records.append(when | indices | jams)
    return {"region": {"id": "IDN_jakarta_new", "timezone": "Asia/Jakarta"}, "data": records}
