import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tieout.config.project import STARTER
from tieout.model.check import MEASURED, Check, judge
from tieout.model.record import RunRecord, new_run_id
from tieout.quality import Suites
from tieout.types.tolerance import Tolerance

SHIPPED = json.loads((STARTER / "expectations" / "reconciliation.json").read_text())["expectations"]
LOST_ROWS = Check("row_count", source="1000", target="998")
FREIGHT = Check("amount_total", "freight", source="10.00", target="10.25", tolerance=Tolerance("0.5", "0.5"))


def run(*checks):
    return RunRecord(new_run_id("orders"), "orders", target="reporting: orders", checks=list(checks))


def page(outcome):
    return Path(unquote(urlsplit(outcome.page).path)).read_text()


def expect(kind, severity="critical", **kwargs):
    return {"type": f"expect_{kind}_to_match_source", "kwargs": kwargs, "severity": severity}


@st.composite
def measures(draw):
    name = draw(st.sampled_from(MEASURED))
    spelling = {"null_rate": "{}/10", "date_range": "2024-05-0{}", "amount_total": "12345678901234567.0{}"}
    source, target = (spelling.get(name, "{}").format(draw(st.integers(1, 4))) for _ in range(2))
    tolerance = draw(st.sampled_from([None, Tolerance("0", "1"), Tolerance("1", "2"), Tolerance("10%", "50%")]))
    faults, doubts = draw(st.sampled_from([(0, 0), (0, 0), (1, 0), (0, 1)]))
    column = draw(st.sampled_from([None, "a", "b"]))
    return Check(name, column, source=source, target=target, tolerance=tolerance, faults=faults, doubts=doubts)


@settings(max_examples=10, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(measures(), max_size=60))
def test_the_shipped_suite_agrees_with_the_rule(project, checks):
    assert Suites(project).judge("reconciliation", run(*checks)).checks == [judge(check) for check in checks]


def test_checks_of_other_steps_are_left_alone(project):
    outcome = Suites(project).judge("reconciliation", run(Check("sql", part="mine"), LOST_ROWS))
    assert [(check.name, check.status) for check in outcome.checks] == [("row_count", "fail")]


def test_data_docs_have_a_line_for_each_measure(project):
    wide = [Check("null_rate", f"c{index}", source="0/10", target=f"{index // 299}/10") for index in range(300)]
    text = page(Suites(project).judge("reconciliation", run(LOST_ROWS, *wide)))
    assert "row count: source 1,000, target 998" in text
    assert text.index("null rate of c299: source 0, target 1 (10%)") < text.index("null rate of c0: source 0")
    assert "1 fail, 299 pass" in text


def test_a_measure_that_nothing_judges_is_an_error(project, write_suite):
    tax = replace(FREIGHT, column="tax")
    suite = write_suite("partial", expect("amount_totals", column="freight"))
    outcome = Suites(project).judge(suite, run(FREIGHT, tax))
    assert [check.status for check in outcome.checks] == ["pass", "error"]
    assert "add expect_amount_totals_to_match_source to partial.json" in outcome.checks[1].summary
    assert "1 could not run" in page(outcome)


def test_an_empty_suite_passes_nothing(project, write_suite):
    assert [check.status for check in Suites(project).judge(write_suite("empty"), run(FREIGHT)).checks] == ["error"]


@pytest.mark.parametrize(
    ("check", "added", "status", "words"),
    [
        (FREIGHT, expect("amount_totals", column="FREIGHT", exact=True), "fail", "tolerates no difference"),
        (FREIGHT, expect("amount_totals", "warning", exact=True), "warn", "tolerates no difference"),
        (FREIGHT, expect("amount_totals", max_value="10.24"), "fail", "maximum of 10.24"),
        (FREIGHT, expect("amount_totals", min_value=0, max_value=10.25), "pass", ""),
        (Check("row_count", source="0", target="0"), expect("row_count", min_value=1), "fail", "minimum of 1"),
        (Check("row_count", source="1", target="1", group="a"), expect("row_count", min_value=5), "pass", ""),
        (Check("null_rate", "a", source="1/10", target="1/10"), expect("null_rates", max_value="5%"), "fail", "5%"),
        (Check("date_range", "a"), expect("date_ranges", min_value="2024-05-01"), "fail", "no figure"),
        (LOST_ROWS, expect("row_count", "info", min_value=1), "fail", ""),
    ],
)
def test_options_add_failures_and_remove_none(project, write_suite, check, added, status, words):
    for expectations in ([added], [*SHIPPED, added], [added, *SHIPPED]):
        (judged,) = Suites(project).judge(write_suite("strict", *expectations), run(check)).checks
        assert (judged.status, words in judged.summary) == (status, True)


def test_a_misspelt_column_is_an_error(project, write_suite):
    suite = write_suite("strict", *SHIPPED, expect("amount_totals", column="frieght", exact=True))
    judged, broken = Suites(project).judge(suite, run(FREIGHT)).checks
    assert (judged.status, broken.status) == ("pass", "error")
    assert "Did you mean 'freight'?" in broken.summary


def test_the_project_is_never_written_to(project, write_suite, tmp_path, monkeypatch):
    write_suite("reconciliation", *SHIPPED)
    monkeypatch.setenv("TIEOUT_STATE_DIR", str(tmp_path / "state"))
    before = {path: path.stat().st_mtime_ns for path in project.root.rglob("*")}
    outcome = Suites(project).judge("reconciliation", run(LOST_ROWS))
    assert outcome.page.startswith((tmp_path / "state").as_uri())
    assert {path: path.stat().st_mtime_ns for path in project.root.rglob("*")} == before


def test_the_settings_file_places_suites_results_and_pages(project, monkeypatch):
    text = (STARTER / "great_expectations.yml").read_text()
    for old, new in {"expectations/": "suites/", "validations/": "results/", "data_docs/": "gx/site/"}.items():
        text = text.replace(f"base_directory: {old}", f"base_directory: {new}")
    (project.root / "great_expectations.yml").write_text(text)
    (project.root / "suites").mkdir()
    (project.root / "suites" / "mine.json").write_text(json.dumps({"expectations": SHIPPED}))
    monkeypatch.setenv("TIEOUT_REPORT_URL", "https://reports.example.com/data")
    outcome = Suites(project).judge("mine", run(LOST_ROWS))
    assert outcome.page.startswith("https://reports.example.com/data/gx/site/validations/mine/")
    (result,) = (project.state / "reports" / "results").rglob("*.json")
    assert json.loads(result.read_text())["statistics"]["unsuccessful_expectations"] == 1


def test_concurrent_runs_each_keep_their_page(project):
    def one(rows):
        return Suites(project).judge("reconciliation", run(replace(LOST_ROWS, target=str(rows))))

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(one, range(8)))
    for rows, outcome in enumerate(outcomes):
        assert re.search(rf"source 1,000, target {rows}\s*<", page(outcome))


def test_a_store_that_cannot_be_written_does_not_change_the_verdict(project, caplog):
    project.state.write_text("a file, where a folder should be")
    outcome = Suites(project).judge("reconciliation", run(LOST_ROWS))
    assert (outcome.checks[0].status, outcome.page) == ("fail", "")
    assert "were not stored" in caplog.text


def test_importing_the_package_does_not_import_great_expectations():
    script = "import sys; from tieout.quality import Suites; sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
