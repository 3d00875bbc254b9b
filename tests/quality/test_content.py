import logging
import socket
import sqlite3
from contextlib import closing

import pytest

from tieout.model.record import RunRecord, new_run_id
from tieout.model.selection import SqlTable
from tieout.quality import Suites

ROWS = [(1, "open", "ann@example.com", 10), (2, "<script>x()</script>", "secret-one", 20), (3, None, "secret-two", 7)]
RECORD = RunRecord(new_run_id("orders"), "orders", target="reporting: orders")


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "staged $HOME.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE staged (id INTEGER, state TEXT, email TEXT, amount INTEGER)")
        database.executemany("INSERT INTO staged VALUES (?, ?, ?, ?)", ROWS)
    return SqlTable(f"sqlite:///{path}", "SELECT * FROM staged")


def expect(kind, severity="critical", **kwargs):
    return {"type": f"expect_column_{kind}", "kwargs": kwargs, "severity": severity}


def rows_where(condition):
    query = f"SELECT * FROM {{batch}} WHERE {condition}"
    return {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": query}}


def test_each_expectation_gives_a_check_in_the_files_order(project, write_suite, table, stored, capfd, caplog):
    suite = write_suite(
        "orders",
        expect("values_to_be_unique", column="id"),
        expect("values_to_be_in_set", column="state", value_set=["open"]),
        expect("values_to_not_be_null", column="absent"),
        expect("values_to_not_be_null", "warning", column="state"),
        expect("max_to_be_between", column="amount", max_value={"$PARAMETER": "most"}),
        rows_where("amount > 15"),
        suite_parameters={"most": 15},
    )
    checks = Suites(project).validate(suite, RECORD, table).checks
    assert [(check.column, check.status) for check in checks] == [
        ("id", "pass"), ("state", "fail"), ("absent", "error"), ("state", "warn"), ("amount", "fail"), (None, "fail"),
    ]  # fmt: skip
    assert {(check.name, check.part) for check in checks} == {("expectation", "orders")}
    assert checks[1].summary == "values must be in set: not met by 1 of 3 rows"
    assert (checks[1].example, checks[4].example) == ("<script>x()</script>", "observed 20")
    assert "absent" in checks[2].example
    assert "Traceback" not in stored()
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


def test_only_the_querys_rows_are_checked_and_a_context_serves_again(project, write_suite, table):
    suites, suite = Suites(project), write_suite("orders", expect("values_to_not_be_null", column="state"))
    narrow = SqlTable(table.url, "SELECT * FROM staged WHERE id < 3")
    assert [suites.validate(suite, RECORD, one).checks[0].status for one in (narrow, table)] == ["pass", "fail"]


def test_a_colon_in_the_querys_text_is_not_a_parameter(project, write_suite, table):
    suite = write_suite("orders", expect("values_to_not_be_null", column="state"), rows_where("id = 3"))
    query = "SELECT * FROM staged WHERE length('a :b 5%') = 7 AND length('::c \\:d') = 7"
    checks = Suites(project).validate(suite, RECORD, SqlTable(table.url, query)).checks
    assert [check.status for check in checks] == ["fail", "fail"]


def test_a_suite_with_no_expectations_is_an_error(project, write_suite, table):
    (check,) = Suites(project).validate(write_suite("empty"), RECORD, table).checks
    assert (check.status, check.summary) == ("error", "the suite has no expectations")


def test_masked_values_are_kept_nowhere(project, write_suite, table, stored, caplog):
    caplog.set_level(logging.DEBUG)
    whole_rows = {"result_format": "COMPLETE", "include_unexpected_rows": True}
    suite = write_suite(
        "orders",
        expect("values_to_match_regex", column="email", regex="@"),
        expect("distinct_values_to_be_in_set", column="email", value_set=["x"]),
        expect("pair_values_to_be_equal", column_A="state", column_B="email"),
        expect("values_to_be_between", column="amount", max_value=15, result_format=whole_rows),
        rows_where("id > 1"),
        rows_where("json_extract('[]', email)"),  # SQLite's error quotes the value
    )
    checks = Suites(project).validate(suite, RECORD, table, mask=["EMAIL"]).checks
    assert [check.status for check in checks] == ["fail"] * 5 + ["error"]
    assert (checks[0].faults, checks[3].example) == (2, "20")
    for value in ("secret-", "ann@"):
        assert value not in f"{checks}{stored()}{caplog.text}"


def test_an_unreachable_server_is_an_error_without_the_password(project, write_suite, stored, caplog):
    caplog.set_level(logging.DEBUG)
    suite = write_suite("orders", expect("values_to_not_be_null", column="id"))
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"postgresql+psycopg://app:hunter$two@127.0.0.1:{unanswered.getsockname()[1]}/shop"
        (check,) = Suites(project).validate(suite, RECORD, SqlTable(url, "SELECT 1 AS id")).checks
    assert (check.status, "refused" in check.example) == ("error", True)
    assert "hunter" not in f"{check}{stored()}{caplog.text}"
