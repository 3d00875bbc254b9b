"""The schema must agree with the loader, on files as an editor reads them."""

import json

import jsonschema
import pytest
import yaml
from support.projects import command

from tieout.config.project import STARTER, pipeline_files, read_pipeline
from tieout.errors import ConfigError

ENDS = {"source": "{connection: a, table: t}", "target": "{connection: b, table: t}"}
RIGHT = [
    "key: id",
    "key: a, b",
    "key: [a, 2024]",
    "key:",
    "window: day",
    "window: {column: day, lookback: 2h}",
    "window: {column: day, lookback: 0}",
    "incremental: updated_at",
    "incremental: {column: id, lookback_ids: '10'}",
    "checks: a, b.sql",
    "checks: [a, {name: b, blocking: no}]",
    "checks: [{name: b, blocking: 'off'}]",
    "expectations: orders",
    "allow: shrink",
    "allow: shrink, cascade",
    "allow: [cascade]",
    "reconcile: {group_by: region, ignore: 'a, b', mask: [c], tolerance: }",
    "reconcile: {group_by: {day: at}}",
    "reconcile: {tolerance: {row_count: 1, amount_total: 0.1%, date_range: 5m}}",
    "reconcile: {tolerance: {rows: {warn: 1, fail: 10}}}",
    "reconcile: {tolerance: {rows: {freight: 0.01, tax: {fail: 1}}}}",
    "values: {a: {to_null: N/A, replace: {1: 2}, if_null: 0}, b: {to_null: [0, '']}, c: {to_null: 0}}",
    "then: {target: {connection: c, table: u}}",
    "then: [{target: {connection: c, table: u}, checks: a}]",
    "start_date: 2027-01-01\ncatchup: true\nretries: '3'\ntimeout: 60m\ntags: a",
    "source: {connection: a, table: 2024, file: {nulls: NA, delimiter: tab}}",
    "source: {connection: a, table: /x, http: {max_reply: 5MB, timeout: 5s, paging: {by: page}}}",
    "source: {connection: a, table: /x, http: {max_reply: 5000}}",
    "target: {connection: a, table: t.csv, file: {replace: true, group_by: a}}",
    "target: {connection: a, table: t.csv, file: {replace: own}}",
]
WRONG = [
    "shedule: '@daily'",
    "mode: merg",
    "retries: many",
    "retries: -1",
    "catchup: perhaps",
    "timeout: 60",
    "allow: [shrunk]",
    "window: {colum: day}",
    "checks: [{name: a, blockng: false}]",
    "reconcile: {tolerance: {row_cont: 1}}",
    "reconcile: {tolerance: {rows: {wran: 1, fail: 2}}}",
    "values: {a: {trimm: true}}",
    "then: {target: {connection: c, tabel: u}}",
    "source: {connection: a, table: t, file: {delimeter: ','}}",
    "target: {table: t}",
]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(command("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def as_an_editor_reads(path):
    return json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))


def written(folder, lines):
    ends = [f"{end}: {settings}" for end, settings in ENDS.items() if not lines.startswith(end)]
    (folder / "t.yaml").write_text("\n".join([*ends, lines]))
    return folder / "t.yaml"


@pytest.mark.parametrize("path", pipeline_files(STARTER / "dags"), ids=lambda path: path.stem)
def test_the_schema_accepts_the_starter(validator, path):
    validator.validate(as_an_editor_reads(path))


@pytest.mark.parametrize("lines", RIGHT)
def test_the_schema_accepts_what_the_loader_does(validator, tmp_path, lines):
    read_pipeline(path := written(tmp_path, lines))
    validator.validate(as_an_editor_reads(path))


@pytest.mark.parametrize("lines", WRONG)
def test_the_schema_flags_what_the_loader_refuses(validator, tmp_path, lines):
    with pytest.raises(ConfigError):
        read_pipeline(path := written(tmp_path, lines))
    assert not validator.is_valid(as_an_editor_reads(path))
