import posixpath
import re
from datetime import timedelta

import pytest
from support.projects import Folder
from support.records import DAY, failing, passing
from support.s3 import s3_server

from tieout.errors import ConfigError
from tieout.model.record import now
from tieout.quality import Suites
from tieout.report import store, web
from tieout.report.pages import write_run_page
from tieout.runner.nightly import nightly_report, prune


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(project, server, monkeypatch):
    name = server.new_bucket()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", server.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", server.secret_key)
    place = f"s3://{name}/tieout/reports?region_name={server.region}&endpoint_url={server.endpoint}"
    monkeypatch.setenv("TIEOUT_REPORT_STORE", place)
    return name


def test_all_pages_go_to_the_prefix_and_are_pruned_there(project, add, server, bucket, pages, monkeypatch):
    monkeypatch.setenv("TIEOUT_REPORT_URL", "https://reports.example.com")
    run = failing()
    run.data_docs["reconciliation"] = Suites(project).judge("reconciliation", run).page
    assert write_run_page(project, add(run)) == f"https://reports.example.com/runs/{run.id}.html"
    report = nightly_report(project, DAY, send=False)
    assert (report.path, store.is_local(project), pages.exists()) == (None, False, False)
    with server.filesystem().open_input_stream(f"{bucket}/tieout/reports/nightly/{DAY}.html") as stream:
        assert stream.metadata()["Content-Type"] == b"text/html; charset=utf-8"
        assert b"1 of 1 table needs attention" in stream.read()

    opened = store.open_store(project)
    docs = run.data_docs["reconciliation"].removeprefix("https://reports.example.com/")
    assert b"row count: source 1,000, target 998" in web.respond(opened, docs).body
    assert web.respond(opened, "runs/absent.html").status_code == 404
    assert prune(project, now() - timedelta(days=2)) == 1
    assert sorted(path for path in opened.paths() if not path.startswith("data_docs/expectations/")) == [
        "data_docs/index.html", "index.html", "index.json", "nightly/index.html", "nightly/index.json",
    ]  # fmt: skip


def test_real_runs_supersede_pages_and_link_nights_in_a_bucket(project, database, bucket):
    folder, opened = Folder(project.root), store.open_store(project)
    source = database(
        "duckdb", "create table t (id integer primary key, n decimal(6, 3)); insert into t values (1, 6.945)"
    )
    folder.pipeline(source, database("duckdb", "create table t (id integer primary key, n decimal(5, 2))"))
    failed = folder.run(date=DAY)
    assert nightly_report(project, DAY, send=False).night.verdict == "fail"
    source.sql("update t set n = 6.95")
    fixed = folder.run(date=DAY + timedelta(days=1))
    assert nightly_report(project, fixed.day, send=False).night.verdict == "pass"
    assert f"runs/{fixed.id}.html" in opened.read(f"runs/{failed.id}.html").decode()
    assert f'rel="next" href="../nightly/{fixed.day}.html"' in opened.read(f"nightly/{DAY}.html").decode()
    pages = {path for path in opened.paths() if path.endswith(".html")}
    linked = {
        posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        for path in pages
        for target in re.findall(r'<a [^>]*href="([^"#]+\.html)', opened.read(path).decode())
    }
    assert linked == pages


def test_a_refusal_names_the_store_and_not_the_key(project, add, server, bucket, monkeypatch):
    options = f"region_name={server.region}&endpoint_url={server.endpoint}"
    monkeypatch.setenv("TIEOUT_REPORT_STORE", f"s3://{server.access_key}:mistyped-key@{bucket}/reports?{options}")
    with pytest.raises(ConfigError, match=f"The report store s3://{bucket}/reports: .* Check the keys") as caught:
        write_run_page(project, add(passing()))
    assert "mistyped-key" not in str(caught.value)
    assert store.base_url(project) == f"s3://{bucket}/reports/"
