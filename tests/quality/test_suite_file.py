import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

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
        ([{"type": "expect_column_values_to_be_increasing"}], "a table's rows have no order"),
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


OWN_CLASSES = """
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations import ExpectColumnValuesToBeBetween
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metrics import ColumnMapMetricProvider, column_condition_partial

class ExpectValidPercentage(ExpectColumnValuesToBeBetween):
    min_value: int = 0
    max_value: int = 100

class Even(ColumnMapMetricProvider):
    condition_metric_name = "column_values.even"

    @column_condition_partial(engine=SqlAlchemyExecutionEngine)
    def _sqlalchemy(cls, column, **kwargs):
        return column % 2 == 0

class Odd(ColumnMapMetricProvider):
    condition_metric_name = "column_values.odd"

    @column_condition_partial(engine=PandasExecutionEngine)
    def _pandas(cls, column, **kwargs):
        return column % 2 == 1

class ExpectColumnValuesToBeEven(ColumnMapExpectation):
    map_metric = "column_values.even"

class ExpectColumnValuesToBeOdd(ColumnMapExpectation):
    map_metric = "column_values.odd"
"""


@pytest.mark.parametrize("file", ["t.strict.json", "t/strict.json"])
def test_a_projects_own_classes_run_in_a_suite_with_a_dot_in_its_name(folder, database, file):
    kinds = ("expect_valid_percentage", "expect_column_values_to_be_even")
    suite = {"expectations": [{"type": kind, "kwargs": {"column": "id"}} for kind in kinds]}
    folder.write("expectations/own.py", OWN_CLASSES)
    folder.write(f"expectations/{file}", json.dumps(suite))
    source = database("sqlite", "create table t (id integer primary key); insert into t values (7), (102)")
    folder.pipeline(source, database("sqlite"), expectations=["t.strict"])
    record = folder.run()
    assert [(one.status, one.example) for one in record.checks if one.part == "t.strict"] == [
        ("fail", "102"),
        ("fail", "7"),
    ]
    assert "t.strict" in record.data_docs
    assert not list(folder.root.rglob("*.pyc"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (OWN_CLASSES, "suites run in SQL"),
        ("\nimport absent_module", "own.py:2: importing it raised ModuleNotFoundError"),
    ],
)
def test_a_class_that_cannot_run_is_refused(project, write_suite, code, message):
    (project.root / "expectations" / "own.py").write_text(code)
    with pytest.raises(ConfigError, match=message):
        check_suite(project, write_suite("t", {"type": "expect_column_values_to_be_odd", "kwargs": {"column": "id"}}))


def test_plain_great_expectations_opens_the_reconciliation_suite_as_the_manual_says(project):
    shutil.copy(STARTER / "great_expectations.yml", project.root)
    shutil.copy(STARTER / "expectations" / "reconciliation.json", project.root / "expectations")
    manual = (Path(__file__).parents[2] / "docs" / "expectations.md").read_text()
    script = re.search(r"```python\n(import great_expectations as gx.*?)```", manual, re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert done.stdout == "8\n", done.stderr
