"""Alerts about runs that really happen, so that the words for errors are held to what drivers really say."""

import pytest
from notify.examples import events
from support.servers import free_port

import tieout
from tieout.errors import TieoutError, TransientError


def pipeline(site, source, target, name="t", more=""):
    site.write(
        f"dags/{name}.yaml",
        f"source: {{connection: '{source}', table: t}}\ntarget: {{connection: '{target}', table: t}}\n{more}",
    )


def test_a_run_that_rounds_alerts_and_the_mended_run_recovers(site, hook, database):
    source = database("duckdb", "create table t (id int primary key, bonus decimal(6,3))")
    source.sql("insert into t values (4711, 6.945), (2, 1.5)")
    target = database("duckdb", "create table t (id int primary key, bonus decimal(5,2))")
    pipeline(site, source.url, target.url)
    failed = tieout.run("t", project=site.project.root)
    target.sql("alter table t alter bonus type decimal(6,3)")
    tieout.run("t", project=site.project.root)
    assert events(hook) == ["failure", "recovery"]
    said = "\n".join(hook.received[0]["paragraphs"])
    assert "amount total of bonus: source 8.445, target 8.45" in said and "rounded from 3 to 2 places" in said
    assert "4711" not in said and "6.945" not in said
    assert f'tieout publish {failed.id} --accept "why this is fine"' in hook.received[0]["commands"]
    assert {"Report", "Data Docs"} <= {link["label"] for link in hook.received[0]["links"]}


@pytest.mark.parametrize("engine", ["postgresql", "mysql"])
def test_pipelines_that_meet_one_dead_server_make_one_alert(site, hook, database, engine):
    dead = f"{engine}://tieout:login-secret@127.0.0.1:{free_port()}/erp"
    for name in ("a", "b"):
        pipeline(site, dead, database("sqlite").url, name)
        with pytest.raises(TransientError):
            tieout.run(name, project=site.project.root)
    (message,) = hook.received
    assert message["title"] == "a: Could not be checked (network fault)"
    assert "login-secret" not in message["text"]


@pytest.mark.parametrize(
    ("script", "more", "words"),
    [
        ("create table tt (id int)", "", "there is no table 't'. Did you mean 'tt'?"),
        ("create table t (id int)", "mode: merge", "A merge needs a key"),
        ("create table t (id int)", "checks: [absent]", "absent.sql does not exist"),
    ],
)
def test_a_mistake_in_a_pipeline_is_spelled_out(site, hook, database, script, more, words):
    pipeline(site, database("sqlite", script).url, database("sqlite").url, more=more)
    with pytest.raises(TieoutError):
        tieout.run("t", project=site.project.root)
    assert words in hook.shown[0]


def test_a_missing_row_is_not_also_a_null_rate_failure_of_each_column(site, hook, database):
    table = "create table t (id int primary key, a text, b text, c text); insert into t values"
    source = database("sqlite", f"{table} (1, null, null, 'x'), (2, 'x', 'x', 'x'), (3, 'x', 'x', 'x')")
    target = database("sqlite", f"{table} (2, 'x', 'x', null), (3, 'x', 'x', 'x')")
    pipeline(site, source.url, target.url, more="mode: verify")
    tieout.run("t", project=site.project.root)
    said = "\n".join(hook.received[0]["paragraphs"])
    assert "1 missing" in said and "null rate of c" in said and said.count("null rate") == 1
