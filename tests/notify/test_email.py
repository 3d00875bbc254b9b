"""Email against a real SMTP server."""

import json
import socket

import pytest
import trustme
from notify import services
from notify.examples import mismatch

from tieout.notify import send_digest, send_samples
from tieout.notify.channels.message import Attachment


def trial(site):
    (one,) = send_samples(site.project, ["email"])
    return one


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_has_both_halves_and_the_headers_that_smtplib_leaves_out(site, security):
    service = site.switch_on("email", security=security)
    site.variables("email", security=security, to="Data Team <data@example.com>, lead@example.com")
    site.end(mismatch())
    (mail,) = service.received
    assert mail["Subject"] == "[Tieout] employees: Does not tie out"
    assert mail["Date"] and mail["Message-ID"].endswith("@example.com>")
    assert [one.addr_spec for one in mail["To"].addresses] == ["data@example.com", "lead@example.com"]
    assert "source 1,000, target 998" in mail.get_body(["html"]).get_content()


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_an_unknown_certificate_gets_no_password(site, security):
    service = site.switch_on("email", security=security)
    site.variables("email", security=security)
    trustme.CA().cert_pem.write_to_path(str(site.project.root / "ca.pem"))
    assert "certificate is not trusted" in trial(site).detail
    assert service.logins == 0


def test_a_certificate_for_another_name_is_refused(site):
    service = site.switch_on("email", issued_to="other.example.com")
    assert "mismatch" in trial(site).detail
    assert service.logins == 0


def test_there_is_no_fall_back_to_clear_text(site):
    service = site.switch_on("email", security="none")
    assert "STARTTLS" in trial(site).detail
    site.variables("email", security="none")
    assert "never sent in clear text" in trial(site).detail
    assert (service.logins, service.received) == (0, [])
    site.monkeypatch.delenv("TIEOUT_EMAIL_USER")
    assert trial(site).result == "sent"


def test_a_wrong_password_is_named(site):
    site.switch_on("email")
    site.variables("email", password="not-the-one")
    assert trial(site).detail.startswith("SMTP 535")


def test_a_passing_refusal_is_tried_again(site):
    service = site.switch_on("email")
    service.script = ["451 Try again later"]
    assert trial(site).result == "sent"
    assert service.requests == 2


def test_a_refused_recipient_is_reported_and_the_others_get_one_copy(site):
    service = site.switch_on("email")
    site.variables("email", to="data@example.com, nobody@example.com")
    site.end(mismatch())
    (alert,) = site.history.undelivered_alerts()
    assert "nobody@example.com" in alert.error and alert.given_up
    assert len(service.received) == 1


def test_a_server_that_never_greets_is_given_up_on(site):
    site.settings("channels: {email: {type: email, to: a@example.com, sender: b@example.com}}\ntimeout: 200ms")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.variables("email", host="127.0.0.1", port=silent.getsockname()[1])
        assert "timed out" in trial(site).detail


def test_an_encoded_word_in_a_name_adds_no_header(site):
    service = site.switch_on("email")
    site.end(mismatch(part="=?utf-8?q?x=0D=0ABcc:_spy@example.com?="))
    (mail,) = service.received
    assert "Bcc" not in mail and "x=0D=0ABcc" in mail["Subject"]


@pytest.mark.parametrize(("holds_rows", "attached"), [(False, [b"<h1>Report</h1>"]), (True, [])])
def test_the_digest_is_attached_unless_it_holds_rows(site, hook, holds_rows, attached):
    service = site.switch_on("email")
    page = Attachment("report.html", b"<h1>Report</h1>")
    send_digest(
        site.project,
        status="fail",
        title="1 of 3 pipelines does not tie out",
        lines=["employees: Does not tie out"],
        link="https://reports.example.com/",
        attachment=page,
        attachment_holds_rows=holds_rows,
    )
    (mail,) = service.received
    assert [part.get_payload(decode=True) for part in mail.iter_attachments()] == attached
    (message,) = hook.received
    assert (message["event"], message["paragraphs"]) == ("digest", ["employees: Does not tie out"])
    assert "attachment" not in message


def through_a_connection(site, extra, security="starttls", more="", **login):
    service = site.switch_on("email", security=security)
    for key in ("HOST", "PORT", "USER", "PASSWORD"):
        site.monkeypatch.delenv(f"TIEOUT_EMAIL_{key}")
    site.settings(
        f"channels: {{email: {{type: email, connection: smtp{more}}}}}\nroutes: [{{events: failure, to: email}}]"
    )
    fields = {"conn_type": "smtp", "host": "127.0.0.1", "port": service.port, "extra": extra, **login}
    site.monkeypatch.setenv("AIRFLOW_CONN_SMTP", json.dumps(fields))
    return service


@pytest.mark.parametrize(
    ("security", "extra"),
    [
        ("tls", {"disable_tls": True}),
        ("starttls", {"disable_ssl": "True"}),
        ("none", {"disable_tls": 1, "disable_ssl": 1}),
    ],
)
def test_a_connections_switches_choose_the_security(site, security, extra):
    service = through_a_connection(site, extra, security)
    if security == "starttls":  # this server wants a login
        site.variables("email", user="tieout", password=services.SMTP_PASSWORD)
    assert (trial(site).result, len(service.received)) == ("sent", 1)


def test_oauth2_logs_in_with_a_given_token(site):
    service = through_a_connection(site, {"auth_type": "oauth2", "access_token": services.SMTP_TOKEN}, login="tieout")
    assert (trial(site).result, service.logins) == ("sent", 1)
    site.variables("email", token="expired")
    assert trial(site).detail.startswith("SMTP 535")


def test_oauth2_fetches_a_token_with_the_clients_secret(site):
    site.running.append(tokens := services.TokenService(site.authority))
    extra = {"auth_type": "oauth2", "client_id": "app", "client_secret": services.SMTP_PASSWORD, "tenant_id": "acme"}
    through_a_connection(site, extra, more=f", token_url: '{tokens.url}'", login="tieout")
    assert trial(site).result == "sent"
    assert tokens.received[0]["scope"] == "https://outlook.office.com/.default"
    site.variables("email", client_secret="wrong")
    assert trial(site).detail == "no OAuth2 token: HTTP 401 Invalid client secret"


@pytest.mark.parametrize("extra", [{"ssl_context": "none"}, {"auth_type": "ntlm"}])
def test_an_extra_that_cannot_be_applied_is_refused_by_name(site, extra):
    service = through_a_connection(site, extra)
    assert f"'{next(iter(extra))}'" in trial(site).detail
    assert service.requests == 0
