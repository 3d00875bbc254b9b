import re
from datetime import UTC, date, datetime, timedelta
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.records import DAY, failing, passing

from tieout.model.check import Check
from tieout.model.record import Acceptance, Rows, RunRecord, Sample, now
from tieout.quality import Suites
from tieout.report import formatting, links
from tieout.report.charts import line_chart
from tieout.report.pages import run_page, write_run_page
from tieout.report.store import is_inside


def test_every_link_leads_somewhere_before_any_nightly_report(project, add, pages):
    run = failing(part="a/b ../c")
    run.data_docs["reconciliation"] = Suites(project).judge("reconciliation", run).page
    assert write_run_page(project, add(run)) == (pages / "runs" / f"{run.id}.html").as_uri()
    linked = {
        (page.parent / unquote(target)).resolve()
        for page in pages.rglob("*.html")
        for target in re.findall(r'<a [^>]*href="([^"#]+)', page.read_text())
    }
    assert linked == set(pages.rglob("*.html"))
    assert pages.stat().st_mode & 0o077 == 0


def test_the_data_docs_index_reaches_every_kept_run(project, add, pages):
    runs = [passing(day=DAY - timedelta(days=back), data_docs={"rules": "stored"}) for back in range(130)]
    write_run_page(project, add(*runs[::-1]))
    months = re.findall(r'<h2><a href="([^"]+)', (pages / "data_docs/pipelines/orders.html").read_text())
    listed = "".join((pages / "data_docs/pipelines" / month).read_text() for month in months)
    assert 'href="pipelines/orders.html"' in (pages / "data_docs/index.html").read_text()
    assert [run.day for run in runs if f"validations/rules/{run.id}/" not in listed] == []


def test_an_accepted_run_shows_who_and_why_and_no_pass():
    page = run_page(failing(published=True, accepted=Acceptance("known rounding", "finance", now())), "docs")
    assert '<section class="verdict accepted">' in page
    assert "Accepted by finance" in page
    assert "known rounding" in page
    assert "Ties out" not in page


def test_a_run_that_measured_nothing_has_a_page():
    assert "Not done: judging the figures." in run_page(RunRecord("bare", log_url="javascript:x"), "docs")
    assert "javascript:" not in run_page(RunRecord("bare", log_url="javascript:x"), "docs")


def test_samples_are_capped_and_passes_are_folded():
    samples = [Sample("extra", {"id": f"key{index}"}, {}, {"name": "x"}) for index in range(500)]
    checks = [Check("null_rate", f"c{index}", "pass") for index in range(40)] + [Check("schema", status="fail")]
    page = run_page(failing(rows=Rows(0, 9000, 0, 9000, 0, samples=samples), checks=checks), "docs")
    assert (page.count(">key"), "100 of 9,000" in page) == (100, True)
    assert page.index("<th>schema") < page.index("40 checks passed") < page.index("null rate of c0")


def test_a_difference_far_into_a_value_or_invisible_is_shown():
    assert "xA" in formatting.printable("x" * 5000 + "A" + "y" * 5000, "x" * 5000 + "B")
    assert formatting.printable("a\u00a0b\u200b\n é") == r"a\xa0b\u200b\n é"


def test_trends_chart_each_figure_and_mark_a_recovery(project, add, pages):
    add(*(passing(day=DAY - timedelta(days=back), rows=1000 + back) for back in range(1, 40)), failing("orders"))
    write_run_page(project, add(passing(hour=2)))
    page = (pages / "trends" / "orders.html").read_text()
    assert re.findall(r'aria-label="(.*?)"', page) == ["Rows", "Duration", "Total of amount", "Null rate of team"]
    assert re.search(r'2024-04-30</th>.*?>1,001<.*?"Total of amount">31,031.50<.*?>4.995%<', page)
    assert page.count("<circle") == 4 * 30
    assert "1 May: Ties out, beside 1 other run that did not tie out" in page


def test_a_line_has_gaps_and_true_heights():
    chart = line_chart("Rows", [date(2024, 5, day) for day in range(1, 6)], {"a": [0, 150, None, 300, 75]})
    assert 'd="M0.0 100.0L25.0 50.0M75.0 0.0L100.0 75.0"' in chart


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats() | st.integers(0, 10**15), max_size=80))
def test_any_figures_give_a_chart_that_holds_them(values):
    hours = [datetime(2024, 5, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(len(values))]
    chart = ElementTree.fromstring(line_chart("<b>", hours, {"<i>": values, "&": values}))
    for path in chart.iter("path"):
        assert all(0 <= float(figure) <= 100 for figure in re.findall(r"[^ML ]+", path.get("d")))
    assert chart.find(".//b").text == "<b>"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(min_size=1), st.text(min_size=1), st.text(min_size=1))
def test_any_table_has_its_own_page_inside_the_store(pipeline, part, other):
    path = links.trend_path(pipeline, part)
    assert is_inside(path)
    assert re.fullmatch(r"trends/[\w.-]{1,120}", path, re.ASCII)
    assert (path == links.trend_path(pipeline, other)) == (part == other)


@pytest.mark.parametrize(("seconds", "words"), [(0.04, "0.0 s"), (59.99, "1 min 0 s"), (3725, "1 h 2 min")])
def test_durations(seconds, words):
    assert formatting.duration(seconds) == words
