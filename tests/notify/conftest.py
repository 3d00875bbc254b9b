import os
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest
import trustme
from notify import services

from tieout.config.project import Project
from tieout.history import History
from tieout.model.record import new_run_id, now
from tieout.notify import announce, delivery

PIPELINE = "source: {connection: erp, table: t}\ntarget: {connection: reporting, table: t}\n"


@dataclass
class Site:
    """A project with the starter's alert settings, and the channels that a test has switched on."""

    project: Project
    monkeypatch: pytest.MonkeyPatch
    authority: trustme.CA
    running: list

    @property
    def history(self):
        return History(self.project.history_url)

    def write(self, relative, text):
        path = self.project.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def pipeline(self, name, more=""):
        self.write(f"dags/{name}.yaml", PIPELINE + more)

    def settings(self, text):
        self.write("notifiers/alerts.yaml", text)

    def store(self, *records):
        stored = []
        for record in records:
            finished_at = record.finished_at and now() + timedelta(seconds=1)
            stored.append(replace(record, id=new_run_id(record.pipeline), started_at=now(), finished_at=finished_at))
            self.history.add(stored[-1])
        return stored

    def end(self, *records):
        """Store and announce the records as one run that ends now."""
        announce(self.project, stored := self.store(*records))
        return stored

    def variables(self, channel, **values):
        for key, value in values.items():
            self.monkeypatch.setenv(f"TIEOUT_{channel}_{key}".upper(), str(value))

    def switch_on(self, kind, name=None, **options):
        name = name or kind.removesuffix("_bot")
        if kind == "email":
            service = services.MailService(self.authority, **options)
            self.authority.cert_pem.write_to_path(str(self.project.root / "ca.pem"))
            self.variables(name, host="127.0.0.1", port=service.port, ca_file="ca.pem", user="tieout")
            self.variables(name, password=services.SMTP_PASSWORD, sender="tieout@example.com", to="data@example.com")
        elif kind == "slack":
            service = services.SlackService()
            self.variables(name, webhook_url=service.url + services.SLACK_PATH)
        elif kind == "slack_bot":
            service = services.SlackService()
            self.variables(name, token=services.SLACK_TOKEN, to="#data", api_url=f"{service.url}/api/")
        elif kind == "telegram":
            service = services.TelegramService()
            self.variables(name, token=services.TELEGRAM_TOKEN, to=-1001, api_url=service.url)
        elif kind == "teams":
            service = services.TeamsService()
            self.variables(name, webhook_url=service.url + services.TEAMS_PATH)
        else:
            service = services.WebhookService()
            self.variables(name, webhook_url=service.url + services.WEBHOOK_PATH, token=services.WEBHOOK_TOKEN)
        self.running.append(service)
        return service


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def site(tmp_path, monkeypatch, authority):
    # A developer's own channels must never get a test's alerts, and no proxy stands before loopback.
    for name in [name for name in os.environ if name.startswith("TIEOUT_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(delivery, "FIRST_WAIT", 0.01)
    monkeypatch.chdir(tmp_path)
    site = Site(Project(tmp_path), monkeypatch, authority, [])
    site.pipeline("employees")
    yield site
    for service in site.running:
        service.stop()


@pytest.fixture
def hook(site):
    """The JSON webhook, for tests of what is sent and when."""
    return site.switch_on("webhook")


@pytest.fixture
def clock(time_machine):
    """`clock(hours=2)` moves the time of day on."""
    time_machine.move_to(now().replace(year=2030, month=5, day=2, hour=1, minute=0, second=5))
    return lambda **span: time_machine.shift(timedelta(**span))
