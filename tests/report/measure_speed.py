"""Prints the figures in docs/speed.md. Run it with PYTHONPATH=tests."""

import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from support.records import DAY, failing, passing

from tieout.config.project import Project
from tieout.history import History
from tieout.model.check import Check
from tieout.quality import Suites
from tieout.report.pages import write_run_page

PIPELINE = 'source: {connection: a, table: t}\ntarget: {connection: b, table: t}\nschedule: "0 1 * * *"\n'


def run(pipeline, back, columns=20, totals=6):
    record = passing(f"p{pipeline}", DAY - timedelta(days=back), 1000 + back)
    nulls = [f"{(index + back) % 5}/1000" for index in range(columns)]
    checks = [Check("null_rate", f"c{index}", "pass", rate, rate) for index, rate in enumerate(nulls)]
    checks += [Check("amount_total", f"c{index}", "pass", "12.25", "12.25") for index in range(totals)]
    return replace(record, checks=[*record.checks, *checks])


def seconds(work, *arguments, **options):
    started = perf_counter()
    work(*arguments, **options)
    return perf_counter() - started


def report(project):
    history = History(project.history_url)
    (project.root / "dags").mkdir(parents=True)
    for pipeline in range(500):
        (project.root / "dags" / f"p{pipeline}.yaml").write_text(PIPELINE)
        for back in range(30):
            fails = (pipeline + back) % 50 == 0
            history.add(failing(f"p{pipeline}", DAY - timedelta(days=back)) if fails else run(pipeline, back))
    command = [sys.executable, "-m", "tieout", "report", "--no-send", "--date", str(DAY)]
    print(f"500 pipelines, 30 days: {seconds(subprocess.run, command, cwd=project.root):.1f} s")


def one_more_run(project, stored):
    history, suites = History(project.history_url), Suites(project)

    def store(record, page=True):
        record.data_docs["reconciliation"] = suites.judge("reconciliation", record).page
        history.add(record)
        if page:
            write_run_page(project, record)

    for index in range(stored):
        store(run(index % 20, index // 20), page=False)
    print(f"one run, {stored:,} stored: {median(seconds(store, run(index, 0)) for index in range(9)):.2f} s")


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith("TIEOUT_")]:
        del os.environ[name]
    with TemporaryDirectory() as folder:
        report(Project(Path(folder, "report")))
        for count in (20, 2000):
            one_more_run(Project(Path(folder, str(count))), count)
        wide = run(0, 0, columns=500, totals=495)
        print(f"1,000 checks: {seconds(Suites(Project(Path(folder))).judge, 'reconciliation', wide):.2f} s")
