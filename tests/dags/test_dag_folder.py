"""What becomes of the files in the DAG folder, and where a deployed project keeps its state."""

import pytest

from tieout.config.project import Project

ENDS = "source: {connection: 'postgresql://me:hunter2@db/erp', table: t}\ntarget: {connection: reporting, table: t}\n"
LIVE = 'schedule: "0 1 * * *"\nowner: ana\n'
BROKEN = {
    "zone": (LIVE + "timezone: Europe/Berln\n" + ENDS, "0 1 * * *", "Did you mean 'Europe/Berlin'"),
    "brace": (LIVE + ENDS + "reconcile: {ignore: [a]\n", "0 1 * * *", "not valid YAML"),
    "tag": (LIVE + ENDS + f"tags: [{'x' * 101}]\n", "0 1 * * *", "at most 100 characters"),
    "cron": ('schedule: "0 1 * *"\n' + ENDS, "0 0 * * *", "not a cron line"),
    "never": ('schedule: "0 0 30 2 *"\n' + ENDS, "0 0 * * *", "never comes"),
    "manual": ("sorce: x\n", None, "Did you mean 'source'"),
}


def test_a_broken_file_keeps_its_schedule_says_why_and_hides_no_other(airflow, folder):
    for name, (text, _, _) in BROKEN.items():
        folder.write(f"dags/{name}.yaml", text)
    folder.write("dags/good.yaml", f"# hunter2 is the password\n{LIVE}{ENDS}")
    folder.write("dags/api.yaml", ENDS.replace("table: t}", "table: t, http: {headers: {X-Key: hunter2}}}", 1))
    folder.write("dags/dbt/schema.yml", "models: []")
    folder.write("dags/.airflowignore", "dbt/  # not ours\n")
    found = airflow.script("""
cron = lambda table: getattr(table, "expression", None) or getattr(table, "_expression", None)
result = {name: [cron(dag.timetable), dag.description, dag.doc_md, sorted(dag.tags)] for name, dag in dags.items()}
run("zone")
""")
    assert sorted(found) == sorted([*BROKEN, "good", "api"])
    for name, (_, schedule, words) in BROKEN.items():
        cron, description, docs, tags = found[name]
        assert (cron, tags) == (schedule, ["broken", "tieout"])
        assert words in description and words in docs
    assert found["good"][1] == "Moves postgresql://me@db/erp: t to reporting: t, if it ties out."
    assert "```yaml\n# good.yaml\nschedule: 0 1 * * *\n" in found["good"][2]
    assert "hunter2" not in str(found)
    assert "Did you mean 'Europe/Berlin'" in airflow.log.partition("Alert (failure): zone")[2]
    assert [record.owner for record in folder.history.runs("zone")] == ["ana"]


@pytest.mark.parametrize(
    ("syntax", "rules", "kept"),
    [("glob", "*.yml\n!keep.yml\n/a.yaml", ["keep", "a"]), ("regexp", r"^old/.*\.yml$" + "\n(", ["a", "keep", "a"])],
)
def test_the_command_follows_airflowignore_too(folder, monkeypatch, syntax, rules, kept):
    monkeypatch.setenv("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX", syntax)
    for name in ("a.yaml", "keep.yml", "old/a.yaml", "old/b.yml"):
        folder.write(f"dags/{name}", ENDS)
    folder.write("dags/.airflowignore", rules)
    assert [path.stem for path in Project(folder.root).pipeline_files()] == kept


def test_every_commit_of_a_bundle_has_the_same_state(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    (tmp_path / "home/airflow.cfg").write_text(f"[dag_processor]\ndag_bundle_storage_path = {tmp_path}/bundles\n")
    checkouts = [
        "bundles/git/versions/1f0c",
        "bundles/git/versions/9e2a",
        "bundles/git/tracking_repo",
        "s/.worktrees/1f0c",
    ]
    assert {Project.of_dag(tmp_path / one / "dags/x.py").state for one in checkouts} == {tmp_path / "home/.tieout"}
    assert Project.of_dag(tmp_path / "plain/dags/x.py").state == tmp_path / "plain/.tieout"
