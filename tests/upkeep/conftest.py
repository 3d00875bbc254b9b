import os

import pytest
from typer.testing import CliRunner

from tieout.cli import app


@pytest.fixture
def cli(folder, monkeypatch, tmp_path):
    """Runs a command in this process and in the project, with no Airflow set up. Gives its status and its output."""
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("TIEOUT_PROJECT", str(folder.root))

    def run(*words):
        done = CliRunner().invoke(app, words, standalone_mode=False, catch_exceptions=False)
        return done.return_value, done.stdout

    return run
