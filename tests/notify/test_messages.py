"""What a message says, and what it must not."""

import pytest
from notify.examples import good, mismatch, stopped
from typer import Typer
from typer.testing import CliRunner

from tieout.cli.alerts import register
from tieout.errors import ConfigError, ErrorKind
from tieout.model.check import Check
from tieout.model.staging import Destination, Staging, TargetState
from tieout.notify.settings import read_settings

STAGING = Staging(Destination("reporting", "t"), "replace", TargetState(), creates=False, columns=())
BY_GROUP = Check("row_count", None, "fail", "5", "4", group="customer = Row 4712", example="id 4711")


def test_a_mismatch_gives_figures_cause_effect_commands_and_links(site, hook, clock):
    site.end(good())
    clock(hours=26)
    docs = {"reconciliation": "https://docs.example.com/r"}
    (record,) = site.end(
        mismatch(staging=STAGING, windowed=True, data_docs=docs, log_url="https://airflow.example.com/l")
    )
    (message,) = hook.received
    assert message["paragraphs"][0].splitlines() == [
        "Run for 2024-05-01. Nothing was published: the target is as it was. "
        "Its data is 26 h old (read 2030-05-02 01:00 UTC).",
        "• row count: source 1,000, target 998",
        "• amount total of bonus_percent: source 5,210.125, target 5,198.48",
        "• rows: 2 missing, 450 changed",
        "• Cause: bonus_percent: rounded from 3 to 2 places (all 450 differences)",
    ]
    assert message["commands"] == [
        "tieout run employees --date 2024-05-01",
        f'tieout publish {record.id} --accept "why this is fine"',
    ]
    assert [link["label"] for link in message["links"]] == ["Report", "Data Docs", "Task log"]


def test_a_failed_verification_says_that_readers_are_affected(site, hook):
    site.end(mismatch(mode="verify"))
    assert "Readers of the target see these differences now." in hook.shown[0]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (ErrorKind.NETWORK, "network fault"),
        (ErrorKind.TIMEOUT, "timeout"),
        (ErrorKind.PERMISSION, "permission denied"),
        (ErrorKind.DISK_FULL, "disk full"),
        (ErrorKind.LOCKED, "locked"),
        (ErrorKind.OUT_OF_MEMORY, "out of memory"),
        (ErrorKind.TRANSIENT, "transient fault"),
    ],
)
def test_a_fault_of_the_infrastructure_is_named_by_its_kind_whatever_its_text(site, hook, kind, name):
    site.end(stopped(message="erp: Verbindung abgelehnt", kind=kind))
    (message,) = hook.received
    assert (message["status"], message["title"]) == ("error", f"employees: Could not be checked ({name})")
    assert "stage: erp: Verbindung abgelehnt" in message["text"] and "not a mismatch" in message["text"]


def test_a_mistake_in_a_name_is_given_in_full(site, hook):
    error = "erp: there is no table 'employes'. Did you mean 'employees'?"
    site.end(stopped(message=error, kind=ErrorKind.SETUP))
    assert error in hook.shown[0] and "infrastructure" not in hook.shown[0]


@pytest.mark.parametrize("publishing", [False, True])
def test_the_datas_age_is_not_given_when_the_commit_may_have_happened(site, hook, publishing):
    site.end(good())
    site.end(stopped(publishing=publishing))
    assert ("Its data is" in hook.shown[0]) != publishing


@pytest.mark.parametrize(
    "error",
    [
        "reporting: duplicate key value violates unique constraint DETAIL: Key (id)=(4711) already exists.",
        "reporting: Incorrect decimal value: 'Row 4712 timed out' for column 'bonus'",
        "reporting: a trigger says that Row 4712 has permission denied",
        "KeyError: 4711",
        "4711: not a number",
    ],
)
def test_row_values_are_left_out_unless_the_channel_allows_them(site, hook, error):
    trusted = site.switch_on("webhook", "trusted")
    site.settings(
        "channels: {webhook: {type: webhook}, trusted: {type: webhook, row_values: true}}\n"
        "routes: [{events: failure, to: [webhook, trusted]}]"
    )
    site.end(mismatch(checks=[BY_GROUP]))
    site.end(stopped(message=error, kind=ErrorKind.OTHER))
    said = " ".join(text for message in hook.received for text in (message["title"], *message["paragraphs"]))
    assert "row count: source 5, target 4, in one group" in said
    assert not any(value in said for value in ("4711", "4712", "6.945", "timed out"))
    assert all(
        value in trusted.shown[0] for value in ("customer = Row 4712", "6.945 became 6.95", "Missing: id = 4712")
    )
    assert error in trusted.shown[1]


def test_a_project_overrides_a_template(site, hook):
    site.write("notifiers/templates/failure.txt", "{{ subject }} ist rot\n\nOwner: {{ run.owner }}\n$ open runbook\n")
    site.end(mismatch(owner="payroll"))
    (message,) = hook.received
    assert (message["title"], message["paragraphs"]) == ("employees ist rot", ["Owner: payroll"])
    assert message["commands"] == ["open runbook"]


@pytest.mark.parametrize(
    ("file", "text", "note"),
    [
        ("templates/failure.txt", "{{ sbject }}", "failure.txt was not used: 'sbject' is undefined"),
        ("templates/failure.txt", "", "failure.txt was not used"),
        ("alerts.yaml", "chanels: {}", "unknown key 'chanels'. Did you mean 'channels'?"),
    ],
)
def test_a_mistake_in_notifiers_does_not_cost_the_alert(site, hook, file, text, note):
    site.write(f"notifiers/{file}", text)
    site.end(mismatch())
    (shown,) = hook.shown
    assert "source 1,000, target 998" in shown and note in shown


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("channels:\n  ops: {type: slack, webhook_url: 'https://example.com/hook-secret'}", "2:3: .*is a secret"),
        ("channels:\n  ops: {type: slack, conection: x}", "unknown key 'conection'.*Did you mean 'connection'"),
        ("channels:\n  ops: {type: teams, to: x}", "a teams channel has no 'to'"),
        ("channels:\n  ops: slack", "expected the keys type"),
        ("channels: {ops: {type: slack}}\nroutes: [{events: failure, to: opss}]", "Did you mean 'ops'"),
        ("channels: {ops: {type: slack}}\nroutes: [{events: failed, to: ops}]", "expected 'failure'"),
        ("channels: {ops: {type: slack}}\nroutes: [{events: failure, to: ops, tag: x}]", "Did you mean 'tags'"),
    ],
)
def test_a_mistake_in_the_settings_is_explained(site, text, words):
    site.settings(text)
    with pytest.raises(ConfigError, match=words) as caught:
        read_settings(site.project)
    assert "hook-secret" not in str(caught.value)


def tieout(*arguments):
    register(app := Typer())
    return CliRunner().invoke(app, arguments)


def test_notify_test_reports_each_channel(site):
    slack, teams = site.switch_on("slack"), site.switch_on("teams")
    assert tieout("notify", "test").exit_code == 0
    teams.script = [(404, "")]
    result = tieout("notify", "test")
    rows = {line.split()[0]: line.split(maxsplit=2)[1:] for line in result.stdout.splitlines()}
    assert result.exit_code == 2
    assert rows["slack"][0] == "sent" and "A test from Tieout" in slack.shown[0]
    assert rows["teams"] == ["failed", "HTTP 404 Not Found"]
    assert rows["telegram"] == ["off", "set TIEOUT_TELEGRAM_TOKEN"]


def test_the_mute_commands(site):
    assert (
        "employees is muted until 2099-01-01 00:00 UTC" in tieout("mute", "employees", "--until", "2099-01-01").stdout
    )
    assert len(site.history.mutes()) == 1
    assert tieout("unmute", "employees").exit_code == 0
    assert site.history.mutes() == []
