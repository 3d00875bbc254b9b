"""The pages on guarantees, limits and alerts must stay true."""

import ast
import importlib
import re
from collections import defaultdict
from datetime import timedelta
from functools import cache
from pathlib import Path

import pytest

from tieout.notify.events import LABELS

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "tieout"
STATED = re.findall(r"^\| ([^|;]+)[^|]* \| (\d[\d,]*)", (ROOT / "docs/limits.md").read_text(), re.M)

# Each row of docs/limits.md, and its constant or setting. "NAME of X" is the one in a module that mentions X.
LIMITS = {
    "Connecting to a database": "CONNECT_SECONDS",
    "Waiting for another session's lock": "LOCK_SECONDS",
    "One statement, or one batch of rows": "ANSWER_SECONDS",
    "Waiting for another writer of a folder": "LOCK_WAIT_SECONDS",
    "The lock of a killed writer in S3": "LEASE_SECONDS",
    "One reply of an API": "HttpRequest.timeout",
    "The wait before retrying an API": "HttpRequest.max_wait",
    "Keeping the staging of a failed run": "KEEP_SECONDS",
    "Days in one `run --from --to`": "MAX_DAYS",
    "Trying to deliver an alert": "GIVE_UP_AFTER",
    "Size of a YAML file": "MAX_BYTES",
    "Nesting": "MAX_DEPTH",
    "Values, once aliases are expanded": "MAX_VALUES",
    "Columns": "MAX_COLUMNS",
    "A name in PostgreSQL": "NAME_BYTES",
    "A new key in MySQL": "KEY_BYTES of MySQL",
    "A new key in SQL Server": "KEY_BYTES of SQL Server",
    "Groups of `reconcile.group_by`": "MAX_GROUPS",
    "Cells given to a Python transform": "MAX_FRAME_CELLS",
    "Differing rows that `lag` rechecks": "MAX_SUSPECTS",
    "Lines in a dashboard's chart": "MAX_LINES",
    "Points in a dashboard's chart": "MAX_POINTS",
    "Files in one output, or matched by one pattern": "MAX_FILES",
    "A file's name, with its group's values": "MAX_NAME_BYTES",
    "Columns of a file": "MAX_COLUMNS",
    "A CSV row that is read": "MAX_ROW_CHARACTERS",
    "A CSV or JSON row that is written": "MAX_ROW_BYTES",
    "A line of JSON Lines": "MAX_LINE_BYTES",
    "A JSON document": "MAX_DOCUMENT_BYTES",
    "An Excel workbook, unpacked": "MAX_WORKBOOK_BYTES",
    "Cells of a sheet, with the empty ones": "MAX_SHEET_CELLS",
    "Nesting of JSON": "MAX_NESTING",
    "One reply of an API, unpacked": "HttpRequest.max_reply",
    "Pages of an API": "HttpRequest.max_pages",
    "Retries of one request": "HttpRequest.retries",
    "Redirects of one request": "MAX_REDIRECTS",
    "Sample rows in a record": "Reconciliation.samples",
    "Rows named for a clock change": "NAMED_ROWS",
    "Sample rows of each kind on a page": "MAX_SAMPLES",
    "A sample's value in a record": "SHOWN_CHARACTERS",
    "A value on a page": "MAX_CHARACTERS",
    "Differing groups in a record": "GROUPS_KEPT",
    "Unexpected values of an expectation": "SAMPLES of unexpected",
    "Each such value": "MAX_TEXT",
    "Unexpected rows whose values are counted": "MAX_COUNTED",
    "Decimal places of an observed figure, before it is rounded to 13 digits": "MAX_PLACES",
    "Open runs of one table that the nightly report describes": "MAX_OPEN",
    "Pages of open runs that a publish brings up to date": "MAX_REWRITTEN",
    "Values in a set that `suggest` drafts": "MAX_SET",
    "Distinct values on which `suggest` tries uniqueness or a reference": "MAX_DISTINCT",
    "Findings of one run in the nightly report": "MAX_FINDINGS",
    "Runs listed on a trend page": "MAX_RUNS",
    "Totals charted on a trend page": "MAX_TOTALS",
    "Null rates charted on a trend page": "MAX_NULL_RATES",
    "Points that a line marks with dots": "MAX_DOTS",
    "A line of an alert": "LONGEST_LINE",
    "The report attached to a digest": "LARGEST_ATTACHMENT",
}

# Each case of docs/guarantees.md, up to its first comma, full stop or bracket, and the tests that show it.
GUARANTEES = {
    "The process is killed after any statement that writes": [
        "test_a_kill_after_any_write_leaves_the_target_old_or_new"
    ],
    "It is killed between steps": ["test_a_killed_pipeline_leaves_a_record_that_is_no_publication"],
    "200 kills at random moments": ["test_kills_at_random_moments_lose_and_double_nothing"],
    "Ctrl-C or SIGTERM": [
        "test_a_signal_ends_the_wait_for_a_hung_server",
        "test_a_signal_ends_a_long_query",
        "test_a_signal_ends_the_wait_for_a_lock",
    ],
    "The source disconnects mid-stream": ["test_a_source_cut_mid_stream_is_no_short_table"],
    "The target disconnects while loading": ["test_a_target_cut_at_any_step_stays_old"],
    "The commit's acknowledgement is lost": ["test_a_commit_whose_answer_is_lost_is_recorded_as_published"],
    "The target restarts": ["test_a_restarted_target_stays_old"],
    "PostgreSQL crashes between tasks": ["test_staging_that_a_crash_has_emptied_is_not_published"],
    "A server hangs": ["test_a_hung_server_ends_in_a_transient_error"],
    "The target's disk is full": ["test_a_full_server_stays_old", "test_a_full_file_stays_old"],
    "A permission is denied": ["test_a_denied_permission_is_named_and_not_retried"],
    "The target is emptied by hand": ["test_an_emptied_target_loses_its_watermark"],
    "The source is written during a run": ["test_writes_to_the_source_wait_for_the_next_run"],
    "Several runs start on one target at once": [
        "test_runs_at_once_publish_each_row_once",
        "test_a_dag_overtaken_by_the_command_stages_again",
        "test_a_run_that_loses_its_staging_to_a_later_one_stages_again",
    ],
    "A reader polls the target": ["test_a_polling_reader_sees_only_whole_versions"],
    "A reader keeps a transaction open": [
        "test_a_long_reader_does_not_delay_a_change_of_rows",
        "test_a_long_reader_delays_only_up_to_the_lock_timeout",
        "test_a_duckdb_file_in_use_is_waited_for_up_to_the_lock_timeout",
    ],
    "Sources": [
        "test_a_source_is_opened_read_only",
        "test_a_condition_cannot_carry_a_second_statement",
        "test_a_function_in_a_query_cannot_write",
        "test_suites_read_through_a_read_only_connection",
    ],
    "Staging is dropped at the next publish": [
        "test_only_our_own_abandoned_staging_is_dropped",
        "test_our_own_tables_cannot_be_a_target",
    ],
    "A target that is the source is refused": ["test_a_target_that_is_the_source_by_another_route_is_refused"],
    "A target that the source's view or query reads is refused": [
        "test_the_tables_behind_a_view_or_a_query_are_known",
        "test_a_source_that_is_made_from_the_target_is_refused",
    ],
    "Names and values reach SQL only quoted or bound": [
        "test_hostile_names_and_values_are_copied",
        "test_hostile_names_reach_windows_checks_and_suites",
        "test_a_long_name_is_kept_whole_or_refused",
    ],
    "No output": ["test_no_password_is_shown_or_stored"],
    "Every version opens a history store of the first format": ["test_the_first_format_opens_whole"],
}


@cache
def definitions():
    """The source files that define each top-level class or constant."""
    found = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for statement in ast.parse(path.read_text()).body:
            if isinstance(statement, ast.ClassDef):
                found[statement.name].append(path)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        found[node.id].append(path)
    return dict(found)


def values_of(limit):
    qualified, _, mention = limit.partition(" of ")
    name, _, setting = qualified.partition(".")
    for path in definitions()[name]:
        if mention in path.read_text():
            module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
            found = getattr(importlib.import_module(module), name)
            value = found.model_fields[setting].default if setting else found
            yield value.total_seconds() if isinstance(value, timedelta) else value


@pytest.mark.parametrize(("what", "stated"), STATED, ids=[what for what, _ in STATED])
def test_a_stated_limit_is_the_real_one(what, stated):
    assert set(values_of(LIMITS[what])) == {int(stated.replace(",", ""))}


def test_every_maximum_in_the_source_is_stated():
    maximums = {name for name in definitions() if name.startswith("MAX_")}
    assert maximums
    assert maximums - {limit.split()[0] for limit in LIMITS.values()} == set()
    assert set(LIMITS) == {what for what, _ in STATED}


def test_every_guarantee_has_a_test_that_exists():
    page = (ROOT / "docs/guarantees.md").read_text()
    cases = page[page.index("## Faults") : page.index("## What is not guaranteed")]
    stated = re.findall(r"^[|-] (.+?)(?:[,.] | [(|]|\.$)(?!.*\n\|---)", cases, re.M)
    written = {name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert set(stated) == set(GUARANTEES)
    assert {name for names in GUARANTEES.values() for name in names} - written == set()


def test_the_runbook_covers_every_guard_and_every_kind_of_fault():
    runbook, source = (ROOT / "docs/runbook.md").read_text(), "".join(map(Path.read_text, SOURCE.rglob("*.py")))
    guards = {f"`{guard}`" for guard in re.findall(r'\bRefusedError\(\s*"(\w+)",', source)}
    kinds = {label.name for label in LABELS.values()}
    assert guards
    assert {name for name in guards | kinds if f"| {name} |" not in runbook} == set()
