"""The wheel, away from the checkout, runs the demo."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("kept")
    # A user's own connections and channels must not be touched.
    own = {"AIRFLOW_CONN_POSTGRES_DEFAULT": "postgres://127.0.0.1:1", "TIEOUT_HISTORY_URL": "postgres://127.0.0.1:1"}
    environment = os.environ | own | {"PYTHONPATH": str(tmp_path / "site")}

    def python(*words):
        return subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert str(tmp_path / "site") in python("-c", "from tieout.config.project import STARTER; print(STARTER)").stdout
    done = python("-m", "tieout", "demo", "mine")
    assert done.returncode == 0, done.stdout + done.stderr
    for words in (
        "Published 20,000 rows",
        "'6.945' became '6.95'",
        "| Alert (failure): employees",
        "target is untouched",
    ):
        assert words in done.stdout
    pages = [Path(line.partition("file://")[2]) for line in done.stdout.splitlines()[-3:]]
    assert all(page.is_file() and page.is_relative_to(tmp_path / "mine/tieout-demo") for page in pages)
    assert "Needs attention" in pages[-1].read_text()
    assert python("-m", "pytest", "-q", "mine/tieout-demo/tests").returncode == 0
