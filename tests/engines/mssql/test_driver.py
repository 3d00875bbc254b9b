"""The real driver against pysqlbridge: logging in, errors, and the T-SQL that pysqlbridge can run itself."""

from contextlib import closing
from dataclasses import replace

import pytest
from pysqlbridge.catalog import Catalog
from pysqlbridge.tds.result import QueryError
from pysqlbridge.tds.rpc import parse_rpc
from support.servers import free_port

import tieout
from tieout.config.connections import Connections
from tieout.engines import connect
from tieout.engines.mssql import rows, types
from tieout.errors import ConfigError, RejectedError, TieoutError, TransientError
from tieout.types.column import Column, Kind


def opened(url):
    return closing(connect(Connections().address(url)))


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("p%3Bw", "wrong", "Login failed for user 'etl'"),
        ("?TrustServerCertificate=yes", "", "Encrypt=strict&ServerCertificate=FILE"),
        ("TrustServerCertificate=yes", "ServerCertificate=own.pem", "only with Encrypt=strict"),
        ("TrustServerCertificate", "TrustServerCertficate", "Did you mean 'TrustServerCertificate'"),
    ],
)
def test_a_login_that_cannot_work_is_explained_and_not_retried(sql_server, before, after, words):
    with pytest.raises(TieoutError, match=words) as caught:
        opened(sql_server.url.replace(before, after))
    assert not isinstance(caught.value, TransientError)
    assert "}d=" not in str(caught.value)


def test_a_server_that_is_down_is_worth_a_retry(monkeypatch):
    monkeypatch.setattr("tieout.engines.mssql.driver.CONNECT_SECONDS", 1)
    with pytest.raises(TransientError):
        opened(f"mssql://etl:secret@127.0.0.1:{free_port()}/erp")


def test_an_airflow_connection_may_have_extras_for_other_drivers(sql_server, monkeypatch):
    url = sql_server.url.replace("TrustServerCertificate=yes", "trust_server_certificate=true&tds_version=7.4")
    monkeypatch.setenv("AIRFLOW_CONN_ERP", url)
    sql_server.sql("create table dbo.t(id int)")
    with opened("erp") as engine:
        assert engine.tables() == ["t"]


def test_a_missing_driver_gives_the_command(monkeypatch):
    monkeypatch.setattr("tieout.engines.find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="pip install mssql-python"):
        opened("mssql://127.0.0.1:1/erp")


@pytest.mark.parametrize(
    ("number", "expected"), [(1205, TransientError), (1222, TransientError), (2628, RejectedError), (229, TieoutError)]
)
def test_errors_are_sorted_by_their_number(sql_server, listening, number, expected):
    def answer(query):
        if query.sql == "SELECT 1":
            raise QueryError("It went wrong.", number=number)
        return sql_server(query)

    said = r"/erp: It went wrong\." + (" Another session held a lock" if number == 1222 else "$")
    with opened(listening(answer)) as engine, pytest.raises(TieoutError, match=said) as caught:
        engine.session.execute("SELECT 1")
    assert type(caught.value) is expected


def test_a_reader_refuses_a_second_query_rather_than_ignore_its_result(sql_server, listening):
    both, own = "SELECT 1 AS fine; SELECT 0 AS broken", Catalog()
    url = listening(lambda query: own.answer(query) if query.sql == both else sql_server(query))
    with opened(url) as engine, pytest.raises(ConfigError, match="give one statement"):
        engine.session.run(both)


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ("bigint", "-9007199254740993", "-9007199254740993"),
        ("bit", "1", "1"),
        ("float", "0.30000000000000004", "0.30000000000000004"),
        ("nchar(5)", " é", " é"),
        ("nvarchar(20)", "it's é ", "it's é "),
        ("datetime", "2024-05-01T08:10:00.250", "2024-05-01 08:10:00.250"),
        ("date", "2024-02-29", "2024-02-29"),
    ],
)
def test_values_are_spelled_by_an_implementation_of_t_sql(sql_server, listening, declared, given, expected):
    column, own = types.column("c", declared), Catalog()
    url = listening(lambda query: own.answer(query) if "CAST(" in query.sql else sql_server(query))
    with opened(url) as engine:
        cell = engine.session.as_text(column, f"CAST({engine.session.literal(given)} AS {declared})")
        (batch,) = engine.session.stream(f"SELECT {cell}", [column])
    assert batch.to_pylist() == [{"c": expected}]


def test_many_rows_and_long_text_go_both_ways(database, sql_server, monkeypatch):
    def with_names(*given):  # the driver sends a long parameter with no name, and pysqlbridge drops those
        call = parse_rpc(*given)
        if call.sql and len(call.parameters) > 2:
            call.parameters[-1] = replace(call.parameters[-1], name="@P1")
        return call

    monkeypatch.setattr("pysqlbridge.tds.connection.parse_rpc", with_names)
    rows = "select range::int id, repeat(case when range = 7 then '🙂' else '' end, 20000) note from range(5000)"
    origin, home = database("duckdb", f"create table t as {rows}"), database("duckdb")
    assert tieout.copy(origin.url, "t", sql_server.url, "t").published
    assert tieout.copy(sql_server.url, "t", home.url, "t").published
    assert home.rows("from t order by id") == origin.rows("from t order by id")


@pytest.mark.parametrize(
    ("source", "is_key", "declared"),
    [
        (Column("c", Kind.INTEGER, size=8), False, "smallint"),  # tinyint has no sign
        (Column("c", Kind.INTEGER, size=64, unsigned=True), False, "decimal(20,0)"),
        (Column("c", Kind.DECIMAL, size=65, scale=30), False, "nvarchar(max)"),
        (Column("c", Kind.TEXT, size=9), False, "nvarchar(18)"),
        (Column("c", Kind.TEXT), True, "nvarchar(450)"),
        (Column("c", Kind.BINARY), True, "varbinary(900)"),
        (Column("c", Kind.TIMESTAMP, scale=9), False, "nvarchar(80)"),
        (Column("c", Kind.INSTANT, scale=6), False, "datetimeoffset(6)"),
        (types.column("c", "money"), False, "money"),
        (types.column("c", "timestamp"), False, "binary(8)"),
    ],
)
def test_a_new_column_holds_every_value(source, is_key, declared):
    new = types.planned(source, is_key)
    assert (new.declared, new.generated) == (declared, False)


def test_a_type_with_no_exact_text_is_refused():
    with pytest.raises(ConfigError, match="'c' is a sql_variant"):
        rows.as_text(types.column("c", "sql_variant"), "[c]")
