"""What someone on call does in Airflow's UI, against one real scheduler and API server."""

import json
import shutil
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from types import SimpleNamespace

import httpx
import pytest
from support import databases
from support.airflow import Airflow
from support.browser import chromium
from support.projects import Folder
from support.servers import wait_until

from tieout.config.project import GX_FILE, STARTER

PASSWORD = "admin-password"
ROWS = "create table t(id int primary key, day date, amount decimal(5,2)); insert into t values (1, '2024-05-01', {0}), (2, '2024-04-01', {0}), (3, '2024-04-01', {0})"
FLAKY_BACKEND = """
from airflow.secrets import BaseSecretsBackend

class Vault(BaseSecretsBackend):
    def get_conn_value(self, conn_id, *more, **named):
        if conn_id == "in_the_vault":
            raise TimeoutError
"""


class Ui(SimpleNamespace):
    def call(self, method, path, **body):
        answer = self.client.request(method, f"/api/v2/{path}", json=body or None, headers=self.token)
        assert answer.is_success, answer.text
        return answer.json()

    def ended(self, dag, runs=1):
        def states():
            found = self.airflow.states(dag)
            return len(found) == runs and set(found) <= {"success", "failed"} and found

        return wait_until(states, f"{dag}. Airflow's logs are in {self.airflow.home}", 240)[-1]

    def clear(self, dag, task):
        self.call("POST", f"dags/{dag}/clearTaskInstances", task_ids=[task], dry_run=False, only_failed=False)
        return self.ended(dag)

    def log(self, dag, task, attempt=1):
        (path,) = self.airflow.home.glob(f"logs/dag_id={dag}/*/task_id={task}/attempt={attempt}.log")
        return [json.loads(line) for line in path.read_text().splitlines()]

    def errors(self, dag, task, attempt=1):
        entries = self.log(dag, task, attempt)
        assert not [entry for entry in entries if entry.get("error_detail") or "Traceback" in entry["event"]]
        return "\n".join(entry["event"] for entry in entries if entry["level"] == "error")

    def alerts(self):
        """The console channel's, in the logs of the DAG processor's callbacks."""
        return "".join(path.read_text() for path in self.airflow.home.glob("logs/dag_processor/**/*.log"))


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    root = tmp_path_factory.mktemp("ui")
    folder = Folder(root / "project")
    for name in ("dags/tieout_dags.py", GX_FILE):
        folder.write(name, (STARTER / name).read_text())
    shutil.copytree(STARTER / "expectations", folder.root / "expectations")
    (root / "passwords.json").write_text(json.dumps({"admin": PASSWORD}))
    settings = {"core__simple_auth_manager_passwords_file": root / "passwords.json", "secrets__backend": "vault.Vault"}
    airflow = Airflow(root / "airflow", folder.root / "dags", settings).prepared().installed()
    (airflow.home / "site/vault.py").write_text(FLAKY_BACKEND)
    with databases.embedded("sqlite", root) as source, databases.embedded("sqlite", root) as target:
        source.sql(ROWS.format(1.26)), target.sql(ROWS.format(1.3))
        once = {"schedule": "@once", "retries": 0}
        folder.pipeline(source, target, "red", mode="verify", **once)
        folder.pipeline(source, target, "pooled", pool="erp", mode="verify", **once)
        folder.pipeline(source, target, "typo", timezone="Europe/Berln", **once)
        folder.pipeline(source, target, "vaulted", source_has={"connection": "in_the_vault"}, **once)
        folder.pipeline(source, target, "unknown", source_has={"connection": "nowhere"}, **once)
        folder.pipeline(source, target, "green", target_has={"table": "copy"}, window="day")
        with (
            airflow.scheduling("all"),
            httpx.Client(base_url=(url := airflow.settings["api__base_url"]), trust_env=False, timeout=60) as client,
        ):

            def log_in():
                with suppress(httpx.TransportError):
                    return client.post("/auth/token", json={"username": "admin", "password": PASSWORD}).json()

            token = {"Authorization": f"Bearer {wait_until(log_in, 'the API server', 180)['access_token']}"}
            client.cookies.clear()
            yield Ui(airflow=airflow, folder=folder, client=client, token=token, url=url, target=target)


def test_a_red_task_gives_the_cause_the_rows_and_what_to_clear(ui):
    assert ui.ended("red") == "failed"
    (record,) = ui.folder.history.runs("red")
    page, said = f"{ui.url}/tieout/runs/{record.id}.html", ui.errors("red", "reconcile")
    assert "Likely cause: amount: rounded" in said and f"The rows: {page}" in said and "clear `stage`" in said
    for task in ("stage", "reconcile", "check_staged_row_count"):
        assert any(
            entry["event"].startswith(f"Business day {record.day} ") and record.target in entry["event"]
            for entry in ui.log("red", task)
        )
        links = ui.call("GET", f"dags/red/dagRuns/{record.dag_run_id}/taskInstances/{task}/links")
        assert links["extra_links"]["Run page"] == page
    wait_until(lambda: page in ui.alerts(), "the alert, with a link to the plugin's page")
    assert "Nothing was read again" not in said
    ui.target.sql("update t set amount = 1.26")
    assert ui.clear("red", "reconcile") == "failed"
    assert ui.errors("red", "reconcile", attempt=2).startswith("Nothing was read again: this repeats what `stage`")


def test_a_typed_interval_is_loaded_and_clearing_publish_emits_no_second_event(ui):
    wait_until(lambda: ui.airflow.rows("select 1 from serialized_dag where dag_id = 'green'"), "the DAG")
    interval = {"data_interval_start": "2024-05-01T00:00:00Z", "data_interval_end": "2024-05-02T00:00:00Z"}
    ui.call("POST", "dags/green/dagRuns", logical_date="2024-06-01T00:00:00Z", **interval)
    assert ui.ended("green") == "success"
    assert (ui.folder.history.runs("green")[0].day, ui.target.rows("select id from copy")) == (date(2024, 5, 1), [(1,)])
    assert ui.clear("green", "publish") == "success"
    assert ui.airflow.rows("select max(try_number) from task_instance where dag_id = 'green'") == [(2,)]
    assert ui.airflow.rows("select count(*) from asset_event") == [(1,)]


def test_a_missing_pool_and_a_broken_file_fail_and_alert_with_the_mistake(ui):
    assert (ui.ended("pooled"), ui.ended("typo")) == ("failed", "failed")
    assert "The pool 'erp' does not exist" in ui.errors("pooled", "stage")
    assert "Did you mean 'Europe/Berlin'" in ui.errors("typo", "mistake_in_the_file")
    wait_until(lambda: "pool 'erp' does not exist" in ui.alerts() and "Europe/Berlin" in ui.alerts(), "the alerts")
    ui.call("POST", "pools", name="erp", slots=1)
    ui.clear("pooled", "stage")
    assert ui.airflow.rows(
        "select state, pool from task_instance where dag_id = 'pooled' and task_id = 'stage' and try_number = 2"
    ) == [("success", "erp")]


def test_a_failed_look_up_is_not_a_missing_connection(ui):
    assert (ui.ended("vaulted"), ui.ended("unknown")) == ("failed", "failed")
    assert "could not be looked up: Vault raised TimeoutError" in ui.folder.history.runs("vaulted")[0].errors[0].message
    assert "There is no connection 'nowhere'" in ui.errors("unknown", "stage")


def test_the_connection_form_has_a_type_for_every_engine(ui):
    offered = {hook["connection_type"] for hook in ui.client.get("/ui/connections/hook_meta", headers=ui.token).json()}
    assert offered >= {
        "postgres",
        "mysql",
        "mssql",
        "sqlite",
        "duckdb",
        "maxcompute",
        "aws",
        "http",
        "fs",
        "slack",
        "smtp",
    }


def log_in(page):
    page.locator("input[name=username]").fill("admin")
    page.locator("input[name=password]").fill(PASSWORD)
    page.locator("button[type=submit]").click()


def test_an_alerts_link_leads_through_the_login_and_on_to_the_task_log(ui):
    ui.ended("red")
    (record,) = ui.folder.history.runs("red")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(url := f"{ui.url}/tieout/runs/{record.id}.html")
        log_in(page)
        page.get_by_role("link", name="Task log").wait_for()
        assert page.url == url
        page.goto(f"{ui.url}/plugin/tieout")
        page.locator("iframe").evaluate("(frame, url) => { frame.src = url }", url)
        frame = page.frame_locator("iframe")
        if version("apache-airflow-core") == "3.1.0":  # its UI takes the token out of the cookie
            log_in(frame)
        frame.get_by_role("link", name="Task log").click()
        frame.get_by_text("Likely cause").first.wait_for(timeout=60_000)
