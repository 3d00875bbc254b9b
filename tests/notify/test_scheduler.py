"""The callbacks under a real scheduler, DAG processor and LocalExecutor."""

import json
import os
import secrets
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from notify import services

from tieout.config.project import STARTER

DAGS = """
import os, signal, time
from datetime import datetime, timedelta
from pathlib import Path

from airflow.sdk import DAG, task
from tieout.airflow.notifiers import TieoutNotifier

ROOT = Path(__file__).parents[1]
alert = TieoutNotifier()
both = {"on_failure_callback": alert, "on_success_callback": alert}
start = datetime(2024, 5, 1)

with DAG("ledger", schedule="@daily", start_date=start, end_date=start + timedelta(days=1), catchup=True,
         max_active_runs=1, default_args=both, **both):
    @task(retries=1, retry_delay=timedelta(seconds=1))
    def load(ds=None):
        if ds == "2024-05-01":
            raise ConnectionRefusedError("Connection refused while loading Row 4712")
        while not (ROOT / "mended").exists():
            time.sleep(0.2)
    load()

with DAG("killed", schedule="@once", start_date=start, **both):
    @task
    def vanish():
        os.kill(os.getpid(), signal.SIGKILL)
    vanish()

with DAG("mapped", schedule="@once", start_date=start):
    @task(**both)
    def divide(number):
        return 1 / number
    divide.expand(number=[0, 1])

with DAG("overdue", schedule="@once", start_date=start, dagrun_timeout=timedelta(seconds=3), **both):
    @task
    def linger():
        time.sleep(60)
    linger()
"""

SETTINGS = """
channels:
  slack: {type: slack, connection: slack_alerts}
  telegram: {type: telegram}
  email: {type: email}
  teams: {type: teams}
  webhook: {type: webhook}
  others: {type: webhook}
routes:
  - {events: [failure, recovery, success], pipelines: [ledger], to: [slack, telegram, email, teams, webhook]}
  - {events: [failure, recovery, success], pipelines: [killed, mapped, overdue], to: others}
"""
AIRFLOW = str(Path(sys.executable).with_name("airflow"))


@contextmanager
def running(command, environment, log):
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def airflow(home, dags, connections):
    port = services.free_port()
    settings = {
        "core__dags_folder": dags,
        "core__load_examples": False,
        "core__dags_are_paused_at_creation": False,
        "core__parallelism": 3,
        "core__execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
        "api__base_url": f"http://127.0.0.1:{port}",
        "api_auth__jwt_secret": secrets.token_hex(32),
        "logging__logging_level": "DEBUG",
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    environment |= {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}
    environment["AIRFLOW_HOME"] = str(home)
    home.mkdir()
    (home / "connections.json").write_text(json.dumps(connections))
    for command in (["db", "migrate"], ["connections", "import", home / "connections.json"]):
        subprocess.run([AIRFLOW, *command], env=environment, check=True, capture_output=True)
    components = (
        ["api-server", "--apps", "execution", "--host", "127.0.0.1", "--port", str(port)],
        ["dag-processor"],
        ["scheduler", "--skip-serve-logs"],
    )
    with ExitStack() as stack:
        for command in components:
            stack.enter_context(running([AIRFLOW, *command], environment, home / f"{command[0]}.log"))
        yield lambda *words: subprocess.run([AIRFLOW, *words], env=environment, check=True, capture_output=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Airflow did not get there in time. Its logs are in the test's folder."
        time.sleep(0.3)


def test_a_failing_run_then_a_passing_run_deliver_one_failure_and_one_recovery_to_each_channel(site, tmp_path):
    channels = [site.switch_on(kind) for kind in ("slack", "telegram", "email", "teams", "webhook")]
    others = site.switch_on("webhook", "others")
    site.settings(SETTINGS)
    site.write("dags/by_hand.py", DAGS)
    site.write("dags/alert_watch.py", (STARTER / "dags/alert_watch.py").read_text())
    connections = {"slack_alerts": {"conn_type": "slackwebhook", "password": os.environ["TIEOUT_SLACK_WEBHOOK_URL"]}}
    site.monkeypatch.delenv("TIEOUT_SLACK_WEBHOOK_URL")
    home = tmp_path / "airflow"

    def states(dag_id):
        with closing(sqlite3.connect(home / "airflow.db", timeout=30)) as database:
            return [state for (state,) in database.execute("SELECT state FROM dag_run WHERE dag_id = ?", [dag_id])]

    with airflow(home, tmp_path / "dags", connections) as command:
        wait_until(lambda: all(channel.received for channel in channels))
        (tmp_path / "mended").touch()
        command("dags", "trigger", "alert_watch")
        wait_until(lambda: all(len(channel.received) >= 2 for channel in channels) and len(others.received) >= 4)
        wait_until(lambda: {"success", "failed"} & set(states("alert_watch")))

    assert sorted(states("ledger")) == ["failed", "success"]
    assert "failed" not in states("alert_watch")
    for channel in channels:
        failure, recovery = channel.shown
        assert "the task load failed: ConnectionRefusedError (connection refused)." in failure
        assert "/dags/ledger/runs/" in failure and "4712" not in failure
        assert "ledger: Recovered" in recovery
    assert sorted(message["title"] for message in others.received) == [
        "killed: Failed",
        "mapped (divide[0]): Failed",
        "mapped (divide[1]): Succeeded",
        "overdue: Failed (timeout)",
    ]
    assert site.history.undelivered_alerts() == []
    written = [*home.rglob("*.log"), site.project.state / "history.db"]
    assert [path for path in written if services.SECRET.search(path.read_text(errors="replace"))] == []
