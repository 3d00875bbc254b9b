import json
import re

import pytest

from tieout.config.project import STARTER, Project
from tieout.errors import ConfigError
from tieout.model.record import RunRecord
from tieout.quality import Suites, check_suite

NOT_NULL = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "id"}}
ROW_COUNT = {"type": "expect_row_count_to_match_source"}


@pytest.mark.parametrize("path", sorted((STARTER / "expectations").glob("*.json")), ids=lambda path: path.stem)
def test_the_starters_suites_are_valid(path):
    assert check_suite(Project(STARTER), path.stem) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"expectations": [\n  {"type": }]}', "orders.json:2:12: not valid JSON"),
        ('{"expectations": [], "expectations": []}', "'expectations' is given twice"),
        ("[]", "a list of 'expectations'"),
        ('{"expectation": []}', "Did you mean 'expectations'?"),
        ([NOT_NULL, "x"], "expectation 2: expected an object"),
        ([{"type": "expect_column_values_to_be_uniqe"}], "Did you mean 'expect_column_values_to_be_unique'?"),
        ([NOT_NULL | {"kwargs": {"colum": "id"}}], "unknown key 'colum'. Did you mean 'column'?"),
        ([{"type": "expect_column_values_to_be_of_type"}], "whose types Great Expectations cannot see"),
        ([NOT_NULL | {"kwargs": {}}], "column: field required"),
        ([NOT_NULL | {"severity": "low"}], "severity"),
        ([NOT_NULL | {"kwargs": {"column": {"$PARAMETER": "key"}}}], "'suite_parameters' has no 'key'"),
        ([ROW_COUNT | {"kwargs": {"tolerance": 5}}], "unknown key 'tolerance'"),
        ([ROW_COUNT | {"kwargs": {"min_value": "1,000"}}], "min_value: '1,000' is not a number"),
        ([ROW_COUNT | {"kwargs": {"min_value": 5, "max_value": 4}}], "max_value: it is below min_value"),
        ([ROW_COUNT, NOT_NULL], "expectation 2: expect_column_values_to_not_be_null does not belong"),
    ],
)
def test_a_mistake_names_the_file_and_the_place(project, content, message):
    path = project.root / "expectations" / "orders.json"
    path.write_text(content if isinstance(content, str) else json.dumps({"expectations": content}))
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        check_suite(project, "orders")
    assert str(caught.value).startswith(str(path))


def test_a_missing_suite_suggests_the_nearest(project, write_suite):
    write_suite("orders", NOT_NULL)
    with pytest.raises(ConfigError, match="Did you mean 'orders'"):
        check_suite(project, "order")


def test_a_content_suite_cannot_judge(project, write_suite):
    with pytest.raises(ConfigError, match="does not belong in a reconciliation suite"):
        Suites(project).judge(write_suite("orders", NOT_NULL), RunRecord("run"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("data_docs/", "../site/", "give a relative folder"),
        ("name: expectations_store", "name: other", "'stores' needs 'other'"),
        ("TupleFilesystemStoreBackend", "TupleS3StoreBackend", "expected 'TupleFilesystemStoreBackend'"),
    ],
)
def test_a_mistake_in_the_settings_file_is_named(project, old, new, message):
    text = (STARTER / "great_expectations.yml").read_text()
    (project.root / "great_expectations.yml").write_text(text.replace(old, new))
    with pytest.raises(ConfigError, match=f"great_expectations.yml.*{message}"):
        Suites(project)
