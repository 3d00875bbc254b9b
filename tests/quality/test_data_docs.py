"""Data Docs of real runs, as their readers see them."""

import html
import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from support.records import DAY

STATES = ["paid"] * 7 + ["lost"] * 25 + ["paid "] * 4 + [""] * 3 + ["NULL"] + [None] * 2
IN_SET = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": "state", "value_set": ["paid"]}}
NOT_NULL = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "state"}, "severity": "warning"}


@pytest.fixture
def run(folder, database):
    rows = ", ".join(
        f"({n}, {'null' if state is None else repr(state)}, 123456789012345)" for n, state in enumerate(STATES)
    )
    source = database(
        "sqlite", f"create table t (id integer primary key, state text, big bigint); insert into t values {rows}"
    )

    def run(*expectations, engine="sqlite"):
        folder.write("expectations/rules.json", json.dumps({"expectations": expectations}))
        folder.pipeline(source, database(engine), expectations=["rules"])
        record = folder.run(date=DAY)
        return record, Path(unquote(urlsplit(record.data_docs["rules"]).path))

    return run


def words(path):
    body = path.read_text().partition("<main>")[2]
    return re.sub(r"\s+", " ", html.unescape(re.sub(r"<[^>]+>", " ", body)))


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_each_unexpected_value_is_counted_and_shown_for_what_it_is(run, engine):
    record, page = run(
        IN_SET, NOT_NULL, {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "state"}}, engine=engine
    )
    text = words(page)
    assert 'Unexpected value Rows lost 25 "paid " 4 "" 3 "NULL" 1 33 unexpected in 42 rows' in text
    assert "Unexpected value Rows NULL 2 2 unexpected" in text
    assert 'Unexpected value Rows lost 25 paid 7 "paid " 4 "" 3 39 unexpected' in text
    example = next(check.example for check in record.checks if check.name == "expectation")
    assert example == 'lost (25 rows), "paid " (4 rows), "" (3 rows), "NULL"'


def test_a_warning_is_shown_as_one_and_the_day_and_all_digits_are_shown(run):
    largest = {"type": "expect_column_max_to_be_between", "kwargs": {"column": "big", "max_value": 2.5e16}}
    record, page = run(NOT_NULL, largest)
    text = words(page)
    assert (record.verdict, '<section class="verdict warn">' in page.read_text()) == ("warn", True)
    assert "Wednesday 1 May 2024 t 2 expectations: 1 gave a warning, 1 met." in text
    assert re.search(r"25000000000000000 ?\. 123,456,789,012,345", text)
    assert not re.search(r"(?i)fail|≈|e\+", text)


def test_a_result_leads_to_the_suite_as_it_was(run):
    pages = [run(IN_SET | {"description": rule})[1] for rule in ("The rule of May", "The rule of June")]
    may, june = (page.parent / re.search(r'href="([^"]+)">rules<', page.read_text())[1] for page in pages)
    assert ("of May" in words(may), "of June" in words(may), "of June" in words(june)) == (True, False, True)


def test_a_result_with_no_observed_value_is_not_shown_as_null(run):
    _, page = run(IN_SET | {"type": "expect_column_distinct_values_to_be_in_set"})
    assert " 4 unexpected" in words(page)
