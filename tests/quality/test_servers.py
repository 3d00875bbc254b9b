from dataclasses import replace

import pytest

from tieout.config.address import Address
from tieout.history import History
from tieout.model.record import RunRecord, new_run_id
from tieout.model.selection import SqlTable
from tieout.quality import Suites

DRIVERS = {engine: Address(engine, "").sqlalchemy_driver for engine in ("postgres", "mysql")}
OTHER_SESSIONS = {
    "postgres": "select pid from pg_locks where relation = 't'::regclass",
    "mysql": "select trx_id from information_schema.innodb_trx join information_schema.processlist"
    " on id = trx_mysql_thread_id where db = database()",
}
TABLE = """
create table t (id integer, team varchar(20), amount decimal(9, 2));
insert into t values (1, 'a :b 5%', 1.50), (2, 'a :b 5%', 7.25), (2, 'a :b 5%', null), (3, 'other', 9)
"""


@pytest.mark.parametrize("engine", DRIVERS)
def test_a_content_suite_on_a_real_server(project, write_suite, database, engine):
    made = database(engine, TABLE)
    suite = write_suite(
        "orders",
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "id"}},
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "amount", "max_value": 5}},
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": "SELECT nope FROM {batch}"}},
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": "SELECT * FROM {batch}"}},
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "team", "regex": "^a"}},
    )
    table = SqlTable(f"{DRIVERS[engine]}://{made.url.partition('://')[2]}", "SELECT * FROM t WHERE team = 'a :b 5%'")
    record, history = RunRecord(new_run_id("orders")), History(project.history_url)
    record = replace(record, checks=Suites(project).validate(suite, record, table).checks)
    assert [check.status for check in record.checks] == ["fail", "fail", "error", "fail", "pass"]
    assert record.checks[1].summary.endswith("not met by 1 of 3 rows")
    assert (record.checks[1].example, record.checks[3].example) == ("7.25", "observed 3")
    assert made.rows(OTHER_SESSIONS[engine]) == []
    history.add(record)
    assert history.get(record.id).checks == record.checks
