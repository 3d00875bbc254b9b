import io
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from support.projects import as_json
from support.servers import free_port

import tieout
from tieout.config.connections import Connections
from tieout.engines import connect
from tieout.engines.hook.rows import ColumnValues
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.model.selection import Selection

TABLE = r"""create table t(id bigint, amount numeric, ratio float8, flag boolean, code text, raw bytea, day date,
  seen timestamp, moment timestamptz, clock time, span interval, tag uuid, doc jsonb, place inet);
insert into t values (9007199254740993, 12345678901234567890.123, 0.30000000000000004, true, '0042', '\x00ff',
  '2024-05-01', '2024-05-01 08:10:00.000001', '2024-05-01 12:00+02', '23:59:59.5', '-130:15:00.25',
  'aaaaaaaa-0000-4000-8000-00000000000f', '{"a": [1, "é"]}', '10.0.0.1');
insert into t(id, amount, ratio, code, day) values (2, 1e-7, 'nan', '', '2024-05-02')"""


@pytest.fixture
def warehouse(database, monkeypatch, tmp_path):
    """The connection `dwh`, whose hook is found without asking Airflow's list of providers."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from engines.hook.warehouse import WarehouseHook

    behind = database("postgres", TABLE)
    monkeypatch.setenv("AIRFLOW_CONN_DWH", behind.url.replace("postgresql", "warehouse"))
    monkeypatch.setattr("airflow.sdk.Connection.get_hook", lambda self: WarehouseHook(self.conn_id))
    return behind


def test_the_command_finds_the_provider_and_keeps_its_json_clean(database, tmp_path):
    behind, copy = database("postgres", TABLE), database("postgres")
    (installed := tmp_path / "warehouse-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: warehouse\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[apache_airflow_provider]\nprovider_info = warehouse_provider:provider\n"
    )
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]),
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW_CONN_DWH": behind.url.replace("postgresql", "warehouse"),
    }
    status, answer = as_json("copy", "dwh", "t", copy.url, "t", env=env, cwd=tmp_path)
    assert (status, answer["verdict"]) == (0, "pass"), answer.get("errors")
    # The engine for PostgreSQL reads the same table by another road.
    assert tieout.compare(behind.url, "t", copy.url, "t", "id").verdict == "pass"
    query = "select id, amount, raw, seen, moment, span, doc from t order by id"
    assert copy.rows(query) == behind.rows(query)


def test_a_window_a_query_and_a_filter_work_in_a_pipeline(warehouse, database, folder):
    copy = database("sqlite")
    query = {"connection": "dwh", "table": None, "query": "select id, day from t;", "where": "id > 0 -- all"}
    folder.pipeline(warehouse, copy, source_has=query, window={"column": "day"})
    assert folder.run(date="2024-05-02").published
    assert copy.rows("select * from t") == [(2, "2024-05-02")]


def test_tables_are_listed_and_nothing_is_committed(warehouse):
    engine = connect(Connections().address("dwh"))
    assert engine.tables("public") == ["public.t"]
    assert engine.source(Selection(query="delete from t returning id")).estimate == 2
    assert warehouse.rows("select count(*) from t") == [(2,)]


def test_errors_say_what_is_wrong(warehouse, monkeypatch):
    for table, words in [("absent", "dwh: UndefinedTable"), ("t; drop table t", "needs quoting")]:
        with pytest.raises(TieoutError, match=words):
            tieout.compare("dwh", table, warehouse.url, "t")
    with pytest.raises(TieoutError, match="cannot write"):
        tieout.copy(warehouse.url, "t", "dwh", "u")
    monkeypatch.setenv("AIRFLOW_CONN_DWH", f"warehouse://u:p@127.0.0.1:{free_port()}/d")
    with pytest.raises(TransientError):
        tieout.compare("dwh", "t", warehouse.url, "t")


def test_a_missing_provider_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_DWH", "nosuchtype://127.0.0.1:1")
    with pytest.raises(ConfigError, match="Install the Airflow provider for 'nosuchtype'"):
        connect(Connections().address("dwh")).source(Selection("t"))


@pytest.mark.parametrize(
    ("given", "kind", "texts"),
    [
        ([9007199254740993, 1e-7], "decimal", ["9007199254740993", "0.0000001"]),
        ([1, 10**30, Decimal("1.50")], "decimal", ["1", "1" + "0" * 30, "1.50"]),
        ([date(2024, 5, 1), datetime(2024, 5, 1, 8)], "timestamp", ["2024-05-01 00:00:00", "2024-05-01 08:00:00"]),
        ([pd.Timestamp("2024-05-01 08:00:00.123456789+07")], "instant", ["2024-05-01 01:00:00.123456789"]),
        ([1, "n/a", None], "text", ["1", "n/a", None]),
        ([io.StringIO("a large object")], "text", ["a large object"]),
        ([None], "date", [None]),
    ],
)
def test_the_kind_holds_every_value_of_every_batch(given, kind, texts):
    values = ColumnValues("c", "DATE_TYPE", "dwh")
    batches = [values.spelled([value]) for value in given]
    assert (values.column.kind, [values.settled(cells)[0].as_py() for cells in batches]) == (kind, texts)


@pytest.mark.parametrize("given", [[object()], [b"a", "a"], [datetime(2024, 5, 1), datetime(2024, 5, 1, tzinfo=UTC)]])
def test_values_that_text_would_change_are_refused(given):
    values = ColumnValues("c", "", "dwh")
    with pytest.raises(ConfigError, match="Cast it in a 'query'"):
        values.settled(values.spelled(given))
