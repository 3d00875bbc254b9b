"""Two real engines that Tieout has no code for, on either side of a comparison."""

import os
from decimal import Decimal

import pytest
import sqlalchemy
from support.servers import missing

import tieout
from tieout.engines.hook.database import Database
from tieout.engines.hook.rows import ColumnValues
from tieout.errors import ConfigError
from tieout.types.column import Column, Kind

TABLES = {
    "firebird": "create table t(id int primary key, amount numeric(18,2), sold date, seen timestamp, code char(4), ok boolean)",
    "chdb": "create table t(id Int32, amount Nullable(Decimal(18,2)), sold Date, seen DateTime, code Nullable(String), ok Bool) engine MergeTree order by id",
}
OURS = "create table t(id int primary key, amount decimal(18,2), sold date, seen timestamp, code varchar, ok boolean)"
ROWS = [
    "insert into t values (1, '1234567890123456.78', '2024-05-01', '2024-05-01 23:59:59', 'é', true)",
    "insert into t values (2, null, '2024-05-02', '2024-05-02 00:00:00', null, false)",
]


class Other:
    def __init__(self, url):
        self.url = url

    def sql(self, *statements):
        engine = sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool)
        for statement in statements:
            with engine.begin() as connection:
                connection.exec_driver_sql(statement)
        return self


@pytest.fixture(params=TABLES)
def other(request, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(
        os.environ.get("TIEOUT_TEST_DIALECTS") or missing("Set TIEOUT_TEST_DIALECTS as .ci/run does.")
    )
    if request.param == "chdb":
        return Other(f"chdb:///{tmp_path}/clickhouse").sql(TABLES["chdb"], *ROWS)
    for variable in ("FIREBIRD_LOCK", "FIREBIRD_TMP"):
        monkeypatch.setenv(variable, str(tmp_path.parent))
    from firebird.driver import create_database

    create_database(f"{tmp_path}/t.fdb", user="sysdba", charset="UTF8").close()
    return Other(f"firebird://sysdba@/{tmp_path}/t.fdb?charset=UTF8").sql(TABLES["firebird"], *ROWS)


@pytest.fixture
def ours(database):
    return database("duckdb", "; ".join([OURS, *ROWS]))


@pytest.fixture
def sent(monkeypatch):
    statements, cursor = [], Database.cursor
    monkeypatch.setattr(Database, "cursor", lambda self, sql: statements.append(sql) or cursor(self, sql))
    return statements


def test_it_is_a_source_and_a_target_with_its_own_key(other, ours, database):
    copy = database("duckdb")
    record = tieout.copy(other.url, "t", copy.url, "t")
    assert (record.verdict, [name.lower() for name in record.key]) == ("pass", ["id"])
    assert copy.rows("select * from t order by id") == ours.rows("select * from t order by id")
    assert tieout.compare(other.url, "*", ours.url, "*").verdict == "pass"
    ours.sql("update t set amount = amount + 0.01")
    record = tieout.compare(ours.url, "t", other.url, "t")
    assert (record.verdict, record.rows.by_column) == ("fail", {"amount": 1})
    assert tieout.compare(ours.url, "t", other.url, "t", where="id > 1").verdict == "pass"


@pytest.mark.parametrize("column", ["sold", "seen"])
def test_a_window_runs_in_the_server(column, other, ours, folder, sent):
    ours.sql("delete from t where id = 2")
    folder.pipeline(ours, other, mode="verify", window={"column": column})
    record = folder.run(date="2024-05-01")
    assert (record.verdict, record.rows.target) == ("pass", 1)
    fetches = [sql for sql in sent if "amount" in sql]
    assert fetches and all(f"{column} < " in sql for sql in fetches)


def test_figures_run_in_the_server(other, ours, sent):
    assert tieout.compare(ours.url, "t", other.url, "t", reconcile={"rows": False}).verdict == "pass"
    assert [sql for sql in sent if "amount" in sql and "sum(amount)" not in sql] == []
    assert tieout.compare(ours.url, "t", other.url, "t", where="id > 9", reconcile={"rows": False}).verdict == "pass"
    ours.sql("update t set amount = amount + 0.01")
    assert tieout.compare(ours.url, "t", other.url, "t", reconcile={"rows": False}).verdict == "fail"


@pytest.mark.parametrize("other", ["chdb"], indirect=True)
def test_a_key_that_the_engine_does_not_enforce_is_not_trusted(other, ours, database):
    other.sql(ROWS[0])
    record = tieout.copy(other.url, "t", database("duckdb").url, "t", mode="merge")
    assert not record.published
    assert [check.source for check in record.checks if check.name == "duplicates"] == ["1"]


def test_a_query_on_each_side(other, ours):
    ends = {
        f"{end}_settings": {"table": None, "query": "select ok, sum(amount) as total from t group by ok"}
        for end in ("source", "target")
    }
    assert tieout.compare(ours.url, "", other.url, "", "ok", **ends).verdict == "pass"
    ours.sql("update t set amount = 1 where id = 1")
    assert tieout.compare(other.url, "", ours.url, "", "ok", **ends).rows.changed == 1
    with pytest.raises(tieout.TieoutError, match="target.query is for 'mode: verify'"):
        tieout.copy(other.url, "", ours.url, "", **ends)


def test_a_wide_decimal_that_comes_as_a_float_is_refused():
    values = ColumnValues("c", "", "dwh", Column("c", Kind.DECIMAL, size=18, scale=2))
    assert values.settled(values.spelled([Decimal("0.10")])).to_pylist() == ["0.10"]
    with pytest.raises(ConfigError, match="the driver gives float"):
        values.settled(values.spelled([0.1]))
