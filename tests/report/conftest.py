import os

import pytest

from tieout.config.project import Project
from tieout.history import History


@pytest.fixture(scope="module", autouse=True)
def no_real_stores():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TIEOUT_")]:
            patch.delenv(name)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project" / "dags").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    return Project(tmp_path / "project")


@pytest.fixture
def history(project):
    return History(project.history_url)


@pytest.fixture
def add(history):
    def add(*records):
        for record in records:
            history.add(record)
        return records[-1]

    return add


@pytest.fixture
def schedule(project):
    def schedule(name, cron="0 1 * * *", more=""):
        ends = "source: {connection: erp, table: t}\ntarget: {connection: reporting, table: t}\n"
        (project.root / "dags" / f"{name}.yaml").write_text(f'{ends}schedule: "{cron}"\n{more}')

    return schedule


@pytest.fixture
def pages(project):
    return project.state / "reports"
