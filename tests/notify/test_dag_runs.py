"""From what Airflow tells a callback to records and alerts."""

import subprocess
import sys

import pytest
from notify.examples import events, good, mismatch, stopped
from support.servers import free_port

from tieout.runner.dag_runs import Callback, on_callback

IN_RUN = {"dag_id": "employees", "dag_run_id": "run-1"}
LOG = "https://airflow.example.com/dags/employees/runs/run-1/tasks/load"


def ends(site, failed, run="run-1", **facts):
    on_callback(site.project, Callback("employees", run, failed, **facts), lambda name: None)


def task_ends(site, task, failed, **facts):
    ends(site, failed, of_dag=False, task_id=task, **facts)


def test_only_the_last_try_counts(site, hook):
    site.store(stopped(**IN_RUN), good(**IN_RUN))
    ends(site, failed=False)
    assert hook.received == []


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"failed": True, "task_id": "stage"}, "the task stage failed or was killed"),
        ({"failed": True, "timed_out": True}, "Could not be checked (timeout)"),
        ({"failed": False}, "the DAG run ended before this run did"),
    ],
)
@pytest.mark.parametrize("done", [[], ["reconcile"]])
def test_an_unfinished_record_is_stored_and_alerted_as_an_error(site, hook, facts, words, done):
    site.store(good(finished_at=None, published=False, done=done, **IN_RUN))
    ends(site, **facts)
    (record,) = site.history.runs()
    assert record.verdict == "error" and record.finished_at
    assert events(hook) == ["failure"] and words in hook.shown[0]
    assert record.errors[0].step == ("publish" if done else "reconcile")
    assert (site.project.state / "reports" / "runs" / f"{record.id}.html").is_file()


def test_a_task_killed_while_publishing_is_not_said_to_have_left_the_target_alone(site, hook):
    site.store(good(finished_at=None, published=False, publishing=True, **IN_RUN))
    ends(site, failed=True, task_id="publish")
    assert "either its old rows or all of the new ones" in hook.shown[0]


def test_a_mismatch_is_not_hidden_behind_the_failed_task(site, hook):
    site.store(mismatch(finished_at=None, **IN_RUN))
    ends(site, failed=True, task_id="reconcile")
    assert hook.received[0]["title"] == "employees: Does not tie out"
    assert site.history.runs()[0].errors == []


@pytest.mark.parametrize("records", [0, 1])
def test_a_failed_dag_run_is_an_error_even_if_no_record_says_so(site, hook, records):
    site.store(*(good(**IN_RUN) for _ in range(records)))
    for _ in range(2):
        ends(site, failed=True, task_id="export")
    assert [run.verdict for run in site.history.summaries()] == ["error", *["pass"] * records]
    ends(site, failed=False)  # after the task was cleared
    assert events(hook) == ["failure", "recovery"]


def test_a_dag_that_checks_nothing_is_not_said_to_tie_out(site, hook):
    ends(site, failed=True)
    ends(site, failed=False, run="run-2")
    assert "Succeeded" in hook.received[1]["title"] and "ies out" not in hook.shown[1]
    assert [run.verdict for run in site.history.summaries()] == ["error"]


def test_a_tasks_success_ends_only_its_own_incident(site, hook):
    task_ends(site, "load", failed=True, exception=KeyError("4711"))
    task_ends(site, "extract", failed=False, run="run-2")
    assert events(hook) == ["failure"]
    task_ends(site, "load", failed=False, run="run-2")
    assert events(hook) == ["failure", "recovery"]


def test_the_text_of_a_users_exception_is_neither_sent_nor_stored(site, hook):
    task_ends(
        site, "load", failed=True, exception=TimeoutError("Row 4712 to https://example.com/hook-secret: timed out")
    )
    (record,) = site.history.runs()
    assert record.errors[0].message == "In Airflow, the task load failed: TimeoutError."
    assert hook.received[0]["title"] == "employees (load): Failed (timeout)"


@pytest.mark.parametrize("dag_reports_too", [False, True])
def test_many_tasks_with_one_error_make_one_message(site, hook, dag_reports_too):
    for number in range(10):
        task_ends(site, f"load_{number}", failed=True, exception=ValueError(number), dag_reports_too=dag_reports_too)
    assert len(hook.received) == (0 if dag_reports_too else 1)
    ends(site, failed=True, task_id="load_9")
    assert events(hook) == ["failure"]


def test_a_tasks_callback_finds_the_record_that_the_task_wrote(site, hook):
    site.store(mismatch(log_url=f"{LOG}?try_number=1", **IN_RUN))
    task_ends(site, "load", failed=True, log_url=f"{LOG}?try_number=2")
    ends(site, failed=True)
    assert [message["title"] for message in hook.received] == ["employees: Does not tie out"]


def test_a_failed_dag_run_alerts_when_the_history_store_is_down(site, hook):
    site.variables("history", url=f"mysql://tieout@127.0.0.1:{free_port()}/history")
    ends(site, failed=True, task_id="stage")
    assert "the task stage failed" in hook.shown[0] and "history store could not be reached" in hook.shown[0]


def test_importing_the_notifier_adds_nothing_to_the_time_to_parse_a_dag(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    script = "import sys, tieout.airflow.notifiers; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    heavy = {"tieout.history", "tieout.notify", "slack_sdk", "telegram", "pyarrow", "great_expectations"}
    assert "tieout.airflow.notifiers" in loaded and not loaded & heavy
