import json

import pytest

from tieout.config.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("STATE_DIR", "REPORT_STORE", "REPORT_URL", "HISTORY_URL"):
        monkeypatch.delenv(f"TIEOUT_{name}", raising=False)
    (tmp_path / "project" / "expectations").mkdir(parents=True)
    return Project(tmp_path / "project")


@pytest.fixture
def write_suite(project):
    def write(name, *expectations, **rest):
        document = {"name": name, "expectations": list(expectations), **rest}
        (project.root / "expectations" / f"{name}.json").write_text(json.dumps(document))
        return name

    return write


@pytest.fixture
def stored(project):
    """Everything that has been written under the project's state folder."""
    return lambda: "\n".join(path.read_text() for path in project.state.rglob("*") if path.is_file())
