import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.browser import NARROW, WIDE, chromium, fits_the_screen, watched_page
from support.records import DAY, failing, passing

from tieout.model.record import Acceptance, Fault, Rows, Sample, now
from tieout.model.selection import SqlTable
from tieout.quality import Suites
from tieout.report.pages import write_run_page
from tieout.runner.nightly import nightly_report

SCRIPT = "<script>alert(1)</script><img src=x>$x"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def finish(project, add, run):
    outcome = Suites(project).judge("reconciliation", run)
    run = replace(run, checks=outcome.checks, data_docs={**run.data_docs, "reconciliation": outcome.page})
    write_run_page(project, add(run))


@pytest.mark.parametrize("viewport", [WIDE, NARROW], ids=["wide", "narrow"])
def test_a_failure_leads_from_the_summary_to_the_bad_row(browser, project, add, schedule, viewport):
    schedule("refunds")
    for run in (passing("a_pipeline_with_a_very_long_name_that_has_no_spaces_in_it", rows=123_456_789), failing()):
        finish(project, add, run)
    with watched_page(browser, viewport) as page:

        def heading_after(link):
            page.get_by_role("link", name=link).first.click()
            page.wait_for_load_state()
            assert fits_the_screen(page)
            return page.inner_text("h1")

        page.goto(nightly_report(project, DAY, send=False).url)
        assert (page.inner_text("h1"), fits_the_screen(page)) == ("2 of 3 tables need attention", True)
        assert heading_after("See the rows") == "Does not tie out"
        bad_row = page.locator("tr", has=page.locator("mark"))
        assert bad_row.inner_text().split() == ["id", "4711", "bonus_percent", "6.945", "6.95"]
        assert 0 <= bad_row.bounding_box()["y"] < viewport["height"]
        assert heading_after("reconciliation") == "employees"
        assert "row count: source 1,000, target 998" in page.inner_text("main")
        assert heading_after("reconciliation") == "Suite reconciliation"
        assert heading_after("All Data Docs") == "Data Docs"
        assert heading_after("a_pipeline").startswith("a_pipeline")
        assert heading_after("1 May").startswith("a_pipeline")
        assert heading_after("a_pipeline") == "Ties out"
        assert heading_after("Trends").startswith("a_pipeline")
        assert page.get_by_role("img", name="Rows").is_visible()
        assert heading_after("Newest report") == "2 of 3 tables need attention"
        assert heading_after("All nights") == "All nights"


def test_markup_in_data_is_text_on_every_page(browser, project, add, pages, tmp_path):
    with closing(sqlite3.connect(tmp_path / "staged.db")) as database, database:
        database.execute(f'CREATE TABLE staged ("{SCRIPT}" TEXT)')
        database.execute("INSERT INTO staged VALUES (?)", [SCRIPT])
    column = {"column": SCRIPT}
    expectations = [
        {"type": "expect_column_values_to_be_in_set", "kwargs": column | {"value_set": ["<script>"]}, "notes": SCRIPT},
        {"type": "expect_column_values_to_be_null", "kwargs": column, "description": SCRIPT},
        {"type": "expect_column_distinct_values_to_equal_set", "kwargs": column | {"value_set": ["a"]}},
        {"type": "expect_column_most_common_value_to_be_in_set", "kwargs": column | {"value_set": ["a"]}},
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": f"no {SCRIPT}"}},
        {"type": "expect_table_columns_to_match_ordered_list", "kwargs": {"column_list": ["<script>"]}},
    ]
    (project.root / "expectations").mkdir()
    suite = {"expectations": expectations, "notes": f"![](picture.png) {SCRIPT}"}
    (project.root / "expectations" / "content.json").write_text(json.dumps(suite))
    run = failing(column=SCRIPT, value=SCRIPT, part=SCRIPT, owner=SCRIPT, target=SCRIPT, left_out=[SCRIPT])
    run = replace(run, sql={SCRIPT: SCRIPT}, errors=[Fault(SCRIPT, SCRIPT)], accepted=Acceptance(SCRIPT, SCRIPT, now()))
    table = SqlTable(f"sqlite:///{tmp_path}/staged.db", "SELECT * FROM staged")
    content = Suites(project).validate("content", run, table)
    assert [check.status for check in content.checks] == ["fail", "fail", "fail", "fail", "error", "fail"]
    run.data_docs["content"] = content.page
    finish(project, add, run)
    nightly_report(project, DAY, send=False)

    files = [file for file in pages.rglob("*.html") if "expectations/reconciliation" not in str(file)]
    lists = [pages / "nightly" / "index.html", pages / "data_docs" / "pipelines" / "employees.html"]  # hold no data
    files = [file for file in files if file not in lists]
    assert len(files) == 10
    with watched_page(browser, NARROW) as page:
        for file in files:
            page.goto(file.as_uri())
            assert page.locator("script, img").count() == 0, file
            assert SCRIPT in page.inner_text("main"), file
            assert "&lt;" not in page.text_content("main"), file
            assert "$$" not in page.text_content("main"), file
            assert fits_the_screen(page), file


def test_print_is_light_and_shows_what_is_folded(browser, project, add):
    with watched_page(browser) as page:
        page.goto(write_run_page(project, add(failing())))
        page.emulate_media(media="screen", color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(231, 233, 236)"
        assert "SELECT" not in page.inner_text("main")
        page.emulate_media(media="print")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(29, 35, 41)"
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        assert "SELECT * FROM employees" in page.inner_text("main")


def test_a_printed_run_page_has_every_column_on_the_paper(browser, project, add):
    row = {f"a_column_with_a_long_name_{index}": f"value-{index}-{'x' * 9 * index}" for index in range(30)}
    samples = [Sample("missing", {"id": "1"}, row, {}), Sample("extra", {"id": "2"}, {}, {"note": "y" * 150})]
    with watched_page(browser, {"width": 700, "height": 990}) as page:
        page.goto(write_run_page(project, add(failing(rows=Rows(9, 9, 1, 1, 0, samples=samples)))))
        page.emulate_media(media="print")
        edges = page.eval_on_selector_all("td, td *", "all => all.map(one => one.getBoundingClientRect().right)")
        assert (len(edges) > 60, max(edges) <= 700) == (True, True)
        last = page.locator(".wide td").last
        assert "name_29" in last.evaluate("cell => getComputedStyle(cell, '::before').content")
