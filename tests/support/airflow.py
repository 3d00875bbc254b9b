"""A real Airflow for tests: its DAGs under `dag.test()`, or its scheduler."""

import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
from support.servers import free_port, wait_until

PROGRAM = str(Path(sys.executable).with_name("airflow"))
PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
_RUN_DAGS = """
import json, runpy, subprocess, sys
from tieout.airflow.compat import conf
try:
    from airflow.dag_processing.dagbag import DagBag
except ImportError:  # Airflow 3.1, whose `dag.test()` also wants the DAG in its database first
    from airflow.models.dagbag import DagBag
    subprocess.run([sys.executable, "-m", "airflow", "dags", "reserialize"], check=True)
bag = DagBag(conf.get("core", "dags_folder"))
assert not bag.import_errors, bag.import_errors
def run(name, **arguments):
    done = bag.dags[name].test(**arguments)
    tasks = {t.task_id + (f"[{t.map_index}]" if t.map_index >= 0 else ""): t.state for t in done.get_task_instances()}
    return {"state": done.state, **tasks}
result = runpy.run_path(sys.argv[1], {"run": run, "dags": bag.dags})["result"]
open(sys.argv[1] + ".json", "w").write(json.dumps(result))
"""


@cache
def _empty_database():
    """Made once, as it takes seconds."""
    folder = TemporaryDirectory()
    subprocess.run(
        [PROGRAM, "db", "migrate"], env=Airflow(Path(folder.name), Path()).environment, check=True, capture_output=True
    )
    return folder


@dataclass
class Airflow:
    home: Path
    dags: Path
    settings: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)

    @property
    def environment(self):
        settings = {"core__dags_folder": self.dags, "core__load_examples": False} | self.settings
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        own = {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}
        return inherited | own | self.variables | {"AIRFLOW_HOME": str(self.home)}

    def prepared(self):
        self.home.mkdir(parents=True)
        shutil.copy(Path(_empty_database().name) / "airflow.db", self.home)
        return self

    def connect(self, **urls):
        self.variables |= {f"AIRFLOW_CONN_{name.upper()}": url for name, url in urls.items()}

    def command(self, *words):
        done = subprocess.run([PROGRAM, *map(str, words)], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def script(self, code):
        """Runs `code` in Airflow's own process, where `run(dag_id)` gives a run's states. Gives its `result`."""
        (path := self.home / "script.py").write_text(code)
        done = subprocess.run(
            [sys.executable, "-c", _RUN_DAGS, path], env=self.environment, capture_output=True, text=True
        )
        self.log = done.stdout + done.stderr
        assert done.returncode == 0, self.log[-5000:]
        return json.loads(Path(f"{path}.json").read_text())

    def rows(self, query, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=30)) as database:
            return database.execute(query, values).fetchall()

    def states(self, dag_id):
        return [state for (state,) in self.rows("SELECT state FROM dag_run WHERE dag_id = ? ORDER BY id", dag_id)]

    def installed(self):
        """Gives Airflow the entry points of pyproject.toml, which an older editable install may lack."""
        points = tomllib.loads(PYPROJECT.read_text())["project"]["entry-points"]
        (info := self.home / "site" / "tieout-0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tieout\nVersion: 0\n")
        lines = [f"[{group}]\n{name} = {to}\n" for group, named in points.items() for name, to in named.items()]
        (info / "entry_points.txt").write_text("".join(lines))
        self.variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(info.parent), os.environ.get("PYTHONPATH")]))
        return self

    @contextmanager
    def scheduling(self, apps="execution"):
        """Each component by itself: `airflow standalone` would listen on every interface."""
        port = free_port()
        self.settings = {
            "core__dags_are_paused_at_creation": False,
            "core__parallelism": 3,
            "core__execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
            "api__base_url": f"http://127.0.0.1:{port}",
            "api_auth__jwt_secret": secrets.token_hex(32),
        } | self.settings
        with ExitStack() as stack:
            stack.enter_context(self.running("api-server", "--apps", apps, "--host", "127.0.0.1", "--port", port))
            stack.enter_context(self.running("dag-processor"))
            wait_until(lambda: _answers(port), "the API server", 180)  # or else the first tasks cannot start
            stack.enter_context(self.running("scheduler", "--skip-serve-logs"))
            yield

    @contextmanager
    def running(self, *words):
        with (self.home / f"{words[0]}.log").open("w") as log:
            command, where = [PROGRAM, *map(str, words)], {"cwd": self.home, "env": self.environment}
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **where)
        try:
            yield process
        finally:
            members = family(process)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            kill([*family(process), *members])
            process.wait()


def _answers(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/execution/health", trust_env=False)
    return None


def family(process):
    """The process and all that it started. A task leaves its worker's process group, so a signal to that misses it."""
    if process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
