"""The nightly DAG, the tasks' links and the plugin's page, against Airflow's real API server."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest
from support.browser import chromium
from support.records import DAY, failing
from support.servers import free_port, wait_until

from tieout.config.project import STARTER, Project
from tieout.history import History
from tieout.quality import Suites

PASSWORDS = {"viewer": "viewer-password", "roleless": "roleless-password"}
LINKED_DAG = """
from airflow.sdk import DAG, BaseOperator, task_group
from tieout.airflow.links import DataDocsLink, RunPageLink

class Stage(BaseOperator):
    template_fields = ("run",)

    def __init__(self, run, **kwargs):
        super().__init__(**kwargs)
        self.run = run
        self.operator_extra_links = (RunPageLink(self.task_id), DataDocsLink(self.task_id, "reconciliation"))

    def execute(self, context):
        return self.run

@task_group
def table(run):
    Stage(task_id="stage", run=run)

with DAG("linked") as dag:
    Stage(task_id="stage", run={run_id!r})
    table.expand(run=["another", {run_id!r}])
"""
RUN_DAGS = """
import runpy, sys
from datetime import UTC, datetime
dags = [runpy.run_path(f"dags/{name}.py")["dag"] for name in ("nightly_reconciliation", "linked")]
import tieout.airflow.plugin
heavy = {"great_expectations", "pyarrow", "psycopg", "duckdb", "pandas", "tieout.report.web"} & set(sys.modules)
assert not heavy, heavy
from airflow.utils.db import upgradedb
upgradedb()
from airflow.models import DagModel
from airflow.utils.session import create_session
assert dags.pop().test(logical_date=datetime(2024, 5, 2, 6, tzinfo=UTC)).state == "success"
with create_session() as session:
    session.get(DagModel, "linked").is_paused = True
for dag in dags:
    assert dag.test(logical_date=datetime(2024, 5, 2, 6, tzinfo=UTC)).state == "success"
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    root, home = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("airflow")
    project, run = Project(root), failing()
    run.data_docs["reconciliation"] = Suites(project).judge("reconciliation", run).page
    History(project.history_url).add(run)
    for folder in (root / "dags", home / "plugins"):
        folder.mkdir()
    shutil.copy(STARTER / "dags" / "nightly_reconciliation.py", root / "dags")
    (root / "dags" / "linked.py").write_text(LINKED_DAG.format(run_id=run.id))
    ends = "source: {connection: a, table: t}\ntarget: {connection: b, table: t}\n"
    (root / "dags" / "linked.yaml").write_text(f"{ends}schedule: 0 1 * * *")
    # For a checkout that is on the path but not installed, and so has no entry point.
    (home / "plugins" / "reports.py").write_text("from tieout.airflow.plugin import TieoutPlugin")
    (home / "passwords.json").write_text(json.dumps(PASSWORDS))
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "TIEOUT"))}
    environment |= {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(root / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "viewer:viewer,roleless:",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__API__BASE_URL": url,
    }
    ran = subprocess.run([sys.executable, "-c", RUN_DAGS], cwd=root, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]
    command = [sys.executable, "-m", "airflow", "api-server", "--host=127.0.0.1", f"--port={port}", "--apps=core"]
    with (
        subprocess.Popen(command, cwd=home, env=environment, start_new_session=True) as server,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        try:
            wait_until(lambda: answers(client, server), "the API server", 180)
            yield SimpleNamespace(url=url, client=client, run=run)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def answers(client, server):
    assert server.poll() is None, "Airflow's API server did not start."
    with suppress(httpx.TransportError):
        return client.get("/api/v2/version")
    return None


def as_user(airflow, name):
    token = airflow.client.post("/auth/token", json={"username": name, "password": PASSWORDS[name]}).json()
    airflow.client.cookies.clear()
    return {"Authorization": f"Bearer {token['access_token']}"}


def test_an_anonymous_request_and_a_user_with_no_right_are_refused(airflow):
    for path in ("/tieout/", "/tieout/index.json", f"/tieout/runs/{airflow.run.id}.html", "/tieout/docs"):
        assert airflow.client.get(path).status_code == 401
        assert airflow.client.get(path, headers=as_user(airflow, "roleless")).status_code == 403


@pytest.mark.parametrize(("stage", "index"), [("stage", -1), ("table.stage", 1)], ids=["plain", "mapped"])
def test_the_tasks_links_open_their_pages(airflow, stage, index):
    viewer, texts = as_user(airflow, "viewer"), {}
    for dag, task, at in (("nightly_reconciliation", "report", -1), ("linked", stage, index)):
        (run,) = airflow.client.get(f"/api/v2/dags/{dag}/dagRuns", headers=viewer).json()["dag_runs"]
        place = f"/api/v2/dags/{dag}/dagRuns/{run['dag_run_id']}/taskInstances/{task}/links?map_index={at}"
        for name, url in airflow.client.get(place, headers=viewer).json()["extra_links"].items():
            assert url.startswith(f"{airflow.url}/tieout/")
            texts[name] = airflow.client.get(url, headers=viewer).text
    assert f"{DAY}: 2 of 2 tables need attention" in texts["Nightly report"]
    assert "its schedule is paused in Airflow" in texts["Nightly report"]
    assert "4711" in texts["Run page"]
    assert "Rendered by Great Expectations" in texts["Data Docs"]


def test_the_report_opens_inside_the_ui_after_a_login(airflow):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(airflow.url)
        page.fill("input[name=username]", "viewer")
        page.fill("input[name=password]", PASSWORDS["viewer"])
        page.click("button[type=submit]")
        page.get_by_role("link", name="Reconciliation", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="See the rows").click()
        assert frame.locator("mark").inner_text() == "6.95"
