import csv
import json
import re
from datetime import timedelta

import pytest
from support.records import DAY, failing, passing
from typer.testing import CliRunner

from tieout.cli import app
from tieout.errors import ConfigError
from tieout.history.alerts import Alert
from tieout.model.check import Check
from tieout.model.record import Fault, now
from tieout.quality import Suites
from tieout.report import links
from tieout.report.pages import write_run_page
from tieout.runner import nightly
from tieout.runner.nightly import nightly_report

YESTERDAY = now().date() - timedelta(days=1)


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_html_json_and_csv_agree_and_hold_no_row_values(project, add, pages):
    quoted = Check("expectation", "state", "fail", part="orders", summary="not met", example="row-value")
    add(failing(value="row-value"), passing(), failing("odd", checks=[quoted], errors=[Fault("stage", "row-value")]))
    report = nightly_report(project, DAY, send=False)
    assert (report.path, report.url) == (pages / "nightly" / f"{DAY}.html", report.path.as_uri())
    texts = {suffix: report.path.with_suffix(suffix).read_text("utf-8-sig") for suffix in (".html", ".json", ".csv")}
    for text in (*texts.values(), report.html):
        assert "rounded from 3 to 2 places" in text
        assert "row-value" not in text
        assert '4711"' not in text
    document, rows = json.loads(texts[".json"]), list(csv.DictReader(texts[".csv"].splitlines()))
    assert (document["verdict"], document["counts"]) == ("fail", {"fail": 2, "pass": 1})
    assert [(row["pipeline"], row["standing"], int(row["target_rows"])) for row in rows] == [
        (line["pipeline"], line["standing"], line["target_rows"]) for line in document["lines"]
    ]


@pytest.mark.parametrize("text", ["=cmd()", "+cmd()", "-cmd()", "@cmd()", "\t=cmd()", " =cmd()"])
def test_a_formula_stays_text_in_the_csv(project, add, text):
    add(failing(part=text, owner=text, column=text, left_out=[text]))
    with nightly_report(project, DAY, send=False).path.with_suffix(".csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert [row[name][: len(text) + 1] for name in ("part", "owner", "causes", "skipped")] == [f"'{text}"] * 4


def test_an_older_report_does_not_replace_the_newest(project, add, pages):
    add(passing(), failing("orders", DAY - timedelta(days=1)))
    for day in (DAY, DAY - timedelta(days=1)):
        nightly_report(project, day, send=False)
    assert "1 table ties out" in (pages / "index.html").read_text()
    assert json.loads((pages / "index.json").read_text())["day"] == str(DAY)


def test_a_report_for_today_does_not_keep_the_front_page(project, add, pages):
    def front_after(day):
        nightly_report(project, day, send=False)
        return json.loads((pages / "index.json").read_text())["day"]

    today = YESTERDAY + timedelta(days=1)
    add(passing(day=YESTERDAY))
    assert [front_after(day) for day in (None, today)] == [str(YESTERDAY)] * 2
    assert "Next night" in (pages / "index.html").read_text()
    add(passing(day=today))
    assert [front_after(day) for day in (today, None)] == [str(today), str(YESTERDAY)]


def test_nights_link_to_their_neighbours_in_whatever_order_they_are_made(project, add, pages):
    days = [DAY + timedelta(days=ahead) for ahead in (0, 2, 5)]
    add(passing(day=days[0]), failing("orders", days[1]), passing(day=days[2]))
    for day in (days[0], days[2], days[1]):
        nightly_report(project, day, send=False)
    found = [
        re.findall(r'rel="(\w+)" href="../nightly/([\d-]+)', (pages / f"nightly/{day}.html").read_text())
        for day in days
    ]
    first, second, third = map(str, days)
    assert found == [[("next", second)], [("prev", first), ("next", third)], [("prev", second)]]
    assert re.findall(r'"pill (\w+)"', (pages / "nightly/index.html").read_text()) == ["pass", "fail", "pass"]


def test_a_mistyped_year_does_not_take_the_index(project, pages):
    with pytest.raises(ConfigError, match="no report for 2924"):
        nightly_report(project, DAY.replace(year=2924), send=False)
    assert not pages.exists()


def test_an_undelivered_alert_is_listed_and_is_a_warning(project, add, history):
    add(passing())
    alert = Alert("1", "slack", "failure", "orders", "orders does not tie out", "{}", now())
    with history.alerts.edit() as state:
        state.alerts.append(alert)
    history.alerts.failed(alert, "HTTP 503", give_up=False)
    report = nightly_report(project, DAY, send=False)
    assert report.night.verdict == "warn"
    assert "HTTP 503" in report.html


def test_the_digest_carries_the_report_with_whole_links(project, add, monkeypatch):
    sent = {}
    monkeypatch.setenv("TIEOUT_REPORT_URL", "https://reports.example.com/")
    monkeypatch.setattr(
        nightly, "send_digest", lambda _, **rest: sent.update(rest, html=rest["attachment"].content.decode())
    )
    run = add(passing(), failing())
    nightly_report(project, DAY)
    assert (sent["status"], sent["link"]) == ("fail", f"https://reports.example.com/nightly/{DAY}.html")
    assert sent["lines"] == [
        "1 does not tie out, 1 ties out.",
        "employees: Does not tie out. bonus_percent: rounded from 3 to 2 places (all 450 differences)",
    ]
    assert f'href="{links.run_page(project, run)}#rows"' in sent["html"]


def test_retention_removes_old_records_and_their_pages_only(project, add, history, pages, monkeypatch):
    old, new = failing("retired", YESTERDAY - timedelta(days=11)), failing("orders", YESTERDAY - timedelta(days=8))
    for run in (old, new):
        run.data_docs["reconciliation"] = Suites(project).judge("reconciliation", run).page
        write_run_page(project, add(run))
        nightly_report(project, run.day, send=False)
    (pages / "runs" / "notes-20010101.html").write_text("the user's own")

    def kept(word):
        return [path for path in pages.rglob("*") if word in str(path) and path.is_file()]

    nightly_report(project, send=False)
    assert [len(kept(word)) for word in ("retired", f"nightly/{old.day}")] == [6, 3]
    monkeypatch.setenv("TIEOUT_RETENTION_DAYS", "10")
    nightly_report(project, send=False)
    assert [run.id for run in history.summaries()] == [new.id]
    assert [len(kept(word)) for word in ("retired", f"nightly/{old.day}", new.id, "notes")] == [0, 0, 3, 1]
    assert not list(pages.rglob(old.id))


@pytest.mark.parametrize(
    ("name", "value"),
    [("RETENTION_DAYS", "0"), ("REPORT_TIMEZONE", "Mars"), ("REPORT_URL", "javascript:x"), ("REPORT_STORE", "gs://b")],
)
def test_a_wrong_setting_is_named(project, monkeypatch, name, value):
    monkeypatch.setenv(f"TIEOUT_{name}", value)
    with pytest.raises(ConfigError, match=f"TIEOUT_{name}"):
        nightly_report(project, send=False)


def test_the_report_command_exits_by_the_verdict(add, pages):
    add(passing(day=YESTERDAY), failing())
    result = command("report")
    assert result.exit_code == 0
    assert result.stdout.endswith(f"Report: {pages}/nightly/{YESTERDAY}.html\n")
    assert "Reconciliation of" in result.stderr  # the console's digest
    result = command("report", "--date", str(DAY), "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (1, "fail")
    assert command("report", "--date", "2020-01-01", "--no-send").exit_code == 2


def test_the_history_command_lists_runs_newest_first(add):
    assert command("history").stdout == "No run is stored.\n"
    runs = passing(day=DAY + timedelta(days=1)), failing()
    add(*runs)
    _, first, second = command("history").stdout.splitlines()
    assert (first.split()[0], "Does not tie out" in second) == (runs[0].id, True)
    assert [run["id"] for run in json.loads(command("history", "employees", "--json").stdout)["runs"]] == [runs[1].id]
