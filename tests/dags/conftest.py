import shutil

import pytest
from support.airflow import Airflow

from tieout.config.project import GX_FILE, STARTER


@pytest.fixture
def airflow(folder, tmp_path):
    for name in ("dags/tieout_dags.py", GX_FILE):
        folder.write(name, (STARTER / name).read_text())
    for name in ("checks", "expectations", "dashboards"):
        shutil.copytree(STARTER / name, folder.root / name)
    return Airflow(tmp_path / "airflow", folder.root / "dags").prepared()
