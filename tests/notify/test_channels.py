"""Each channel through its real client, against a local server."""

import json
import logging
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notify import services
from notify.examples import good, mismatch, stopped
from notify.services import HANG, SECRET

from tieout.model.check import Check
from tieout.notify import Message, announce, send_samples, watch
from tieout.notify.channels import slack, teams, telegram
from tieout.notify.channels.message import Link, clip, one_line

OVER_HTTP = ["slack", "slack_bot", "telegram", "teams", "webhook"]
pytestmark = pytest.mark.filterwarnings("ignore:.*retry_after.*")  # either type of it is read
ALL = [*OVER_HTTP, "email"]
HOSTILE = "<!channel> <@U1> *b* [x](http://example.com) <b>&amp;</b> @all 😀\r\nBcc: x@example.com\n$ rm\x1b[2J"


def only(site, kind, more="", top=""):
    name = kind.removesuffix("_bot")
    site.settings(f"channels:\n  {name}: {{type: {name}{more}}}\nroutes: [{{events: failure, to: {name}}}]\n{top}")
    return site.switch_on(kind)


def too_many(kind, seconds):
    if kind == "telegram":
        return 429, {"ok": False, "description": "Too Many Requests", "parameters": {"retry_after": seconds}}
    return 429, {"ok": False, "error": "ratelimited"}, {"Retry-After": seconds}


@pytest.mark.parametrize("kind", ALL)
def test_variables_alone_switch_a_channel_on_in_a_new_project(site, kind):
    service = site.switch_on(kind)
    site.variables("report", url="https://reports.example.com")
    site.end(mismatch(log_url="https://airflow.example.com/log?try_number=1"))
    site.end(good())
    failure, recovery = service.shown
    for words in ("employees: Does not tie out", "row count: source 1,000, target 998", "tieout run employees"):
        assert words in failure
    assert "https://reports.example.com/runs/employees-" in failure
    assert "https://airflow.example.com/log?try_number=1" in failure
    assert "Recovered" in recovery
    assert site.history.undelivered_alerts() == []


@pytest.mark.parametrize("kind", ALL)
def test_hostile_names_and_errors_arrive_as_plain_text(site, kind):
    service = only(site, kind, ", row_values: true")
    checks = [Check("sql", f"{HOSTILE}{n}" + "😀&" * 9000, "fail", summary="<" * 100_000) for n in range(40)]
    tables = [mismatch(part=f"{HOSTILE}{n}", checks=checks) for n in range(8)]
    site.end(stopped(part=HOSTILE, message=HOSTILE + "é<" * 50_000))
    site.end(*tables)
    first, _ = service.shown
    assert f"stage: {one_line(HOSTILE)}é<" in first
    assert "\x1b" not in first and "\n$ rm" not in first
    raw = service.received[0]
    if kind.startswith("slack"):
        assert "<!channel>" not in json.dumps(raw) and "<@U1>" not in json.dumps(raw)
        assert not any("channel" in one["text"] for one in services.texts(raw["blocks"]) if one["type"] == "mrkdwn")
    elif kind == "telegram":
        assert "<code>@all</code>" in raw["text"]
    elif kind == "teams":
        assert {one["type"] for one in services.texts(raw)} == {"TextRun"}
    elif kind == "email":
        assert "Bcc" not in raw
        assert "<b>" not in raw.get_body(["html"]).get_content()


lines = st.tuples(st.text("a<&\"'😀é@/ ", min_size=1, max_size=5), st.integers(1, 2000)).map(
    lambda p: f"x{p[0] * p[1]}"
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(lines, st.lists(lines, max_size=60), st.lists(lines, max_size=4), st.lists(lines, max_size=12))
def test_any_message_fits_every_service(title, paragraphs, commands, labels):
    links = [
        Link(label[:60], ("https://example.com/" if n % 3 else "file:///") + "a&" * 400)
        for n, label in enumerate(labels)
    ]
    message = Message("1", "failure", "fail", title, tuple(paragraphs), tuple(commands), tuple(links))
    assert services.SlackService.valid(None, slack.payload(message))
    shown = "".join(services.TelegramService.parsed(None, {"text": telegram.html(message)}).itertext())
    assert services.units(shown) <= 4096
    assert len(json.dumps(teams.card(message))) < 24_000
    cut = clip(title, 150, services.units)
    assert title.startswith(cut.removesuffix("…")) and services.units(cut) <= 150


@pytest.mark.parametrize("kind", OVER_HTTP)
def test_a_server_error_is_tried_again(site, kind):
    service = only(site, kind)
    service.script = [(500, "<html>oops</html>"), (503, {"ok": False})]
    site.end(mismatch())
    assert (service.requests, len(service.received)) == (3, 1)


@pytest.mark.parametrize("kind", ["slack_bot", "telegram", "teams"])
def test_a_short_rate_limit_is_waited_out(site, kind):
    service = only(site, kind)
    service.script = [too_many(kind, 1)]
    started = time.monotonic()
    site.end(mismatch())
    assert time.monotonic() - started >= 1
    assert len(service.received) == 1


@pytest.mark.parametrize("kind", OVER_HTTP)
def test_a_long_rate_limit_is_left_for_later(site, kind, clock):
    service = only(site, kind)
    service.script = [too_many(kind, 600)]
    site.end(mismatch())
    clock(minutes=9)
    watch(site.project)
    assert service.requests == 1
    clock(minutes=2)
    watch(site.project)
    (message,) = service.shown
    assert "Delivered late" in message


@pytest.mark.parametrize("kind", OVER_HTTP)
def test_a_hang_is_cut_short_and_the_alert_kept(site, kind):
    service = only(site, kind, top="timeout: 300ms")
    service.script = [HANG] * 3
    started = time.monotonic()
    site.end(mismatch())
    assert time.monotonic() - started < 5
    (waiting,) = site.history.undelivered_alerts()
    assert "time" in waiting.error.lower() and not waiting.given_up


@pytest.mark.parametrize(
    ("kind", "answer", "given_up"),
    [
        ("slack_bot", (200, {"ok": False, "error": "channel_not_found"}), False),
        ("slack_bot", (200, {"ok": False, "error": "invalid_blocks"}), True),
        ("slack", (410, "channel_is_archived"), False),
        ("slack", (200, "<html>a web page</html>"), False),
        ("telegram", (400, {"ok": False, "description": "Bad Request: chat not found"}), False),
        ("telegram", (400, {"ok": False, "description": "Bad Request: message is too long"}), True),
        ("telegram", (403, {"ok": False, "description": "Forbidden: bot was kicked"}), False),
        ("teams", (413, ""), True),
        ("webhook", (302, "", {"Location": "/elsewhere"}), False),
        ("email", "554 Refused as spam", True),
    ],
)
def test_a_lasting_refusal_is_reported_and_not_tried_again_at_once(site, kind, answer, given_up):
    service = only(site, kind)
    service.script = [answer]
    site.end(mismatch())
    (alert,) = site.history.undelivered_alerts()
    assert (service.requests, alert.given_up) == (1, given_up)
    assert alert.error and alert.title == "employees: Does not tie out"


def test_telegram_follows_a_group_that_moved_and_posts_in_its_topic(site):
    service = only(site, "telegram", ", topic: 7")
    service.script = [(400, {"ok": False, "description": "migrated", "parameters": {"migrate_to_chat_id": -2002}})]
    site.end(mismatch())
    (message,) = service.received
    assert (message["chat_id"], message["message_thread_id"]) == ("-2002", "7")


def test_teams_gets_no_more_than_25_posts_in_five_minutes(site, clock):
    service = only(site, "teams")
    for number in range(27):
        site.end(mismatch(f"pipeline_{number}"))
    assert (service.requests, len(site.history.undelivered_alerts())) == (25, 2)
    clock(minutes=5)
    service.received.clear()
    watch(site.project)
    assert len(service.received) == 2


def test_reminders_and_the_recovery_go_in_the_failures_thread(site, clock):
    chat, bot, mail, hook = (site.switch_on(kind) for kind in ("slack_bot", "telegram", "email", "webhook"))
    for record in (mismatch(), mismatch(), good()):
        site.end(record)
        clock(days=1)
    replies = [(one.get("thread_ts"), one.get("reply_broadcast")) for one in chat.received]
    assert replies == [(None, None), ("1700000000.000001", False), ("1700000000.000001", True)]
    assert [json.loads(one["reply_parameters"])["message_id"] for one in bot.received[1:]] == [1, 1]
    assert [one["In-Reply-To"] for one in mail.received[1:]] == [mail.received[0]["Message-ID"]] * 2
    assert {one["incident"] for one in hook.received} == {hook.received[0]["id"]}


@pytest.mark.parametrize("kind", ALL)
def test_no_secret_reaches_a_log_the_store_or_the_terminal(site, kind, caplog, capsys, clock):
    service = site.switch_on(kind)
    for name in ("", "httpx", "httpcore", "telegram", "slack_sdk"):
        caplog.set_level(logging.DEBUG, name)
    caplog.set_level(logging.ERROR, "mail.log")  # the server's own
    own = {"telegram": services.TELEGRAM_TOKEN, "slack": services.SLACK_PATH, "slack_bot": services.SLACK_TOKEN}
    refusals = [(500, f"cannot serve {own.get(kind)}"), (401, {"ok": False, "description": "Unauthorized"})]
    service.script = [f"451 {services.SMTP_PASSWORD}"] * 3 if kind == "email" else refusals
    site.end(mismatch())
    assert site.history.undelivered_alerts()
    stored = (site.project.state / "history.db").read_text(errors="replace")
    clock(minutes=2)
    site.end(good())
    assert len(service.received) == 2
    assert not SECRET.search(stored + caplog.text + "".join(capsys.readouterr()) + "".join(service.shown))


@pytest.mark.parametrize(
    "url", ["127.0.0.1/a-hook-secret", "http://127.0.0.1:x/a-hook-secret", "http://127.0.0.1\nhook-secret"]
)
@pytest.mark.parametrize("kind", ["slack", "teams"])
def test_a_mistyped_url_is_reported_without_showing_it(site, kind, url):
    site.variables(kind, webhook_url=url)
    (trial,) = send_samples(site.project, [kind])
    assert trial.result == "failed" and not SECRET.search(trial.detail)


@pytest.mark.parametrize("kind", ALL)
def test_secrets_come_from_an_airflow_connection(site, kind):
    service = only(site, kind, ", connection: alerts")
    name = kind.removesuffix("_bot")
    for key in ("WEBHOOK_URL", "TOKEN", "PASSWORD", "HOST", "PORT", "USER", "SENDER"):
        site.monkeypatch.delenv(f"TIEOUT_{name.upper()}_{key}", raising=False)
    url = getattr(service, "url", "")
    connection = {
        "slack": {"conn_type": "slackwebhook", "host": url, "password": services.SLACK_PATH},
        "slack_bot": {"conn_type": "slack", "password": services.SLACK_TOKEN},
        "telegram": {"conn_type": "telegram", "password": services.TELEGRAM_TOKEN},
        "teams": {"conn_type": "http", "password": url + services.TEAMS_PATH},
        "webhook": {"conn_type": "http", "host": url + services.WEBHOOK_PATH, "password": services.WEBHOOK_TOKEN},
        "email": {"conn_type": "smtp", "host": "127.0.0.1", "port": getattr(service, "port", 0), "login": "tieout"},
    }[kind]
    if kind == "email":
        connection |= {"password": services.SMTP_PASSWORD, "extra": {"from_email": "tieout@example.com"}}
    site.monkeypatch.setenv("AIRFLOW_CONN_ALERTS", json.dumps(connection))
    site.end(mismatch())
    assert len(service.received) == 1


def test_a_missing_connection_keeps_the_alert(site):
    only(site, "teams", ", connection: alerts")
    announce(site.project, [mismatch()], lookup=lambda name: None)
    (alert,) = site.history.undelivered_alerts()
    assert alert.error == "there is no Airflow connection 'alerts'"


def test_a_users_own_class_gets_its_options_its_secret_and_the_message(site):
    site.write(
        "notifiers/pager.py",
        "from pathlib import Path\n"
        "class Pager:\n"
        "    def __init__(self, file, token):\n"
        "        self.file, self.token = Path(file), token\n"
        "    def send(self, message, thread):\n"
        "        with self.file.open('a') as file:\n"
        "            print(message.event, self.token, thread, file=file)\n"
        "        return 'page-1'\n",
    )
    site.settings(
        "channels: {pager: {type: python, class_name: pager.Pager, options: {file: pages.txt}}}\n"
        "routes: [{events: [failure, recovery], to: pager}]"
    )
    site.variables("pager", token="pager-token")
    site.end(mismatch())
    site.end(good())
    pages = (site.project.root / "pages.txt").read_text().splitlines()
    assert pages == ["failure pager-token None", "recovery pager-token page-1"]


@pytest.mark.parametrize("form", ["path in the password", "whole in the host", "uri"])
def test_a_slack_webhook_in_an_http_connection_is_no_token(site, form):
    service = only(site, "slack", ", connection: alerts")
    site.monkeypatch.delenv("TIEOUT_SLACK_WEBHOOK_URL")
    site.variables("slack", api_url=service.url)
    connection = {
        "path in the password": json.dumps({"conn_type": "http", "host": service.url, "password": services.SLACK_PATH}),
        "whole in the host": json.dumps({"conn_type": "http", "host": service.url + services.SLACK_PATH}),
        "uri": f"http://{service.url}{services.SLACK_PATH}",
    }[form]
    site.monkeypatch.setenv("AIRFLOW_CONN_ALERTS", connection)
    site.end(mismatch())
    assert len(service.received) == 1


def test_telegram_gets_a_link_to_localhost_as_text(site):
    service = only(site, "telegram")
    site.monkeypatch.setenv("TIEOUT_REPORT_URL", "http://localhost:8080/tieout")
    site.end(mismatch())
    assert "http://localhost:8080/tieout/runs/" in service.shown[0]
