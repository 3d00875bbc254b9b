"""SQL checks and content suites, against what is staged."""

import json

import pytest
from support.databases import ENGINES
from support.planting import OLD_ORDERS, ORDERS
from support.projects import failed

from tieout.errors import TieoutError


@pytest.mark.parametrize("engine", ENGINES)
def test_checks_and_suites_see_staging_and_the_sources_figures(folder, database, engine):
    source, target = database("postgres", ORDERS), database(engine, OLD_ORDERS)
    figures = "sum(amount) = {{ source.total.amount }}, max(placed) = '{{ source.latest.placed }}', '{{ day }}' = '2024-05-09'"
    folder.write("checks/figures.sql", "\ufeffselect " + figures + " from {{ table }} s;\r\n")
    folder.write("checks/each.sql", "select amount > 0 as positive, id as known from {{ table }} s order by id")
    folder.write("checks/word.sql", "select 'false'")
    notes = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "note"}}
    folder.write("expectations/notes.json", json.dumps({"expectations": [notes]}))
    folder.pipeline(
        source, target, checks=["figures", "each", {"name": "word", "blocking": False}], expectations="notes"
    )
    record = folder.run(date="2024-05-09")
    assert failed(record) == {("sql", "each"), ("expectation", "note")}
    assert [(check.status, check.summary) for check in record.checks if check.part in ("each", "word")] == [
        ("fail", "the condition 'positive' is not met in 1 of 4 rows"),
        ("warn", f"the condition '{'false' if engine == 'mysql' else 'value 1'}' is not met"),
    ]
    assert target.rows("select id from t") == [(9,)]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select nothing from {{ table }}", "nothing"),
        ("select {{ tabel }}", "'tabel' is undefined"),
        ("delete from {{ table }} returning 1", "read-only"),
    ],
)
def test_a_check_that_cannot_run_is_never_a_pass(folder, database, sql, words):
    target = database("postgres")
    folder.write("checks/broken.sql", sql)
    folder.pipeline(database("sqlite", ORDERS), target, checks="broken")
    with pytest.raises(TieoutError, match=words):
        folder.run()
    assert (folder.history.runs()[0].verdict, "t" in target.tables()) == ("error", False)


def test_the_default_check_honours_the_row_count_tolerance(folder, database):
    source, target = database("sqlite", ORDERS), database("sqlite", ORDERS + "; delete from t where id = 3")
    folder.pipeline(source, target, mode="verify", reconcile={"tolerance": {"row_count": 1, "rows": 1}})
    assert folder.run().verdict == "pass"


@pytest.mark.parametrize("opening", ["-- deep\n", "/* deep */ with recursive one as (select 1) "])
def test_nested_subqueries_run_on_a_sqlite_window_that_has_rows(folder, database, opening):
    table = "create table t (id integer primary key, placed timestamp); insert into t values ({}, '2024-05-01 08:00');"
    folder.pipeline(
        database("sqlite", table.format(1) + "insert into t values (2, '2024-05-01 09:00')"),
        database("sqlite", table.format(1)),
        window="placed",
        checks=["deep"],
        expectations=["deep"],
    )
    nested = f"{opening}{'select * from (' * 8}select id from ROWS{')' * 8}"
    folder.write("checks/deep.sql", nested.replace("id from ROWS", "id = 1 as first from {{ table }} staged"))
    query = json.dumps({"unexpected_rows_query": nested.replace("ROWS", "{batch}")})
    folder.write(
        "expectations/deep.json", f'{{"expectations": [{{"type": "unexpected_rows_expectation", "kwargs": {query}}}]}}'
    )
    found = {check.name: check for check in folder.run(date="2024-05-01").checks if check.part == "deep"}
    assert found["sql"].summary == "the condition 'first' is not met in 1 of 2 rows"
    assert (found["expectation"].status, found["expectation"].example) == ("fail", "observed 2")
