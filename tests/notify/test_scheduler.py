"""The callbacks under a real scheduler, DAG processor and LocalExecutor."""

import json
import os

from notify import services
from support.airflow import Airflow
from support.servers import wait_until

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


def test_a_failing_run_then_a_passing_run_deliver_one_failure_and_one_recovery_to_each_channel(site, tmp_path):
    channels = [site.switch_on(kind) for kind in ("slack", "telegram", "email", "teams", "webhook")]
    others = site.switch_on("webhook", "others")
    site.settings(SETTINGS)
    site.write("dags/by_hand.py", DAGS)
    site.write("dags/alert_watch.py", (STARTER / "dags/alert_watch.py").read_text())
    connections = {"slack_alerts": {"conn_type": "slackwebhook", "password": os.environ["TIEOUT_SLACK_WEBHOOK_URL"]}}
    site.monkeypatch.delenv("TIEOUT_SLACK_WEBHOOK_URL")
    airflow = Airflow(tmp_path / "airflow", tmp_path / "dags", {"logging__logging_level": "DEBUG"}).prepared()
    (airflow.home / "connections.json").write_text(json.dumps(connections))
    airflow.command("connections", "import", airflow.home / "connections.json")

    def wait_for(what, is_ready):
        wait_until(is_ready, f"{what}. Airflow's logs are in {airflow.home}", 180)

    with airflow.scheduling():
        wait_for("the failure", lambda: all(channel.received for channel in channels))
        (tmp_path / "mended").touch()
        airflow.command("dags", "trigger", "alert_watch")
        wait_for("the recovery", lambda: all(len(channel.received) >= 2 for channel in channels))
        wait_for("the other DAGs", lambda: len(others.received) >= 4)
        wait_for("the watch", lambda: {"success", "failed"} & set(airflow.states("alert_watch")))

    assert sorted(airflow.states("ledger")) == ["failed", "success"]
    assert "failed" not in airflow.states("alert_watch")
    for channel in channels:
        failure, recovery = channel.shown
        assert "the task load failed: ConnectionRefusedError." in failure and "(network fault)" in failure
        assert "/dags/ledger/runs/" in failure and "4712" not in failure
        assert "ledger: Recovered" in recovery
    assert sorted(message["title"] for message in others.received) == [
        "killed: Failed",
        "mapped (divide[0]): Failed",
        "mapped (divide[1]): Succeeded",
        "overdue: Failed (timeout)",
    ]
    assert site.history.undelivered_alerts() == []
    written = [*airflow.home.rglob("*.log"), site.project.state / "history.db"]
    assert [path for path in written if services.SECRET.search(path.read_text(errors="replace"))] == []
