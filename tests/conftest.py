import os
import re
import subprocess
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from support import databases, servers

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need no server, browser or Airflow")


def pytest_make_parametrize_id(val, argname):
    """Workers must collect the same ids, and bytes can hold a time, as gzip's do. Long text makes no id either."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200) else None


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path.match("test_*.py"):
        return bool(re.search(r"(from|import) (\w+\.)?airflow", collection_path.read_text())) or None
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        slow = {item for item in items if {"server", "browser"} & set(item.fixturenames)}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session", autouse=True)
def no_processes_when_quick(pytestconfig):
    """Every server, browser and scheduler is another process, so a test that starts one is skipped."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--quick"):
            patch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.skip("starts a process"))
        yield


@pytest.fixture(scope="session")
def server():
    """Gives the session's server of that name, started on first use."""
    starters = {
        "postgres": servers.postgres,
        "mysql": servers.mysql,
        "postgres_second": lambda: servers.postgres(_binaries(servers.SECOND_POSTGRES, "postgresql")),
        "mysql_second": lambda: servers.mysql(_binaries(servers.SECOND_MYSQL, "mysql-server")),
        "mysql_old": lambda: servers.mysql(_binaries(servers.OLD_MYSQL, "mysql=5.7")),
    }
    running = {}
    with ExitStack() as stack:

        def get(name):
            if name not in running:
                running[name] = stack.enter_context(starters[name]())
            return running[name]

        yield get


def _binaries(variable, package):
    return os.environ.get(variable) or servers.missing(f"Install conda-forge's {package}, and set {variable}.")


@pytest.fixture
def database(server, tmp_path):
    """`database("mysql", "create table …")` gives a new database, which is dropped afterwards."""
    with ExitStack() as stack:

        def make(name, script=None):
            engine = name.partition("_")[0]
            if engine == "mssql":
                made = databases.on_sql_server()
            elif engine in ("sqlite", "duckdb"):
                made = databases.embedded(engine, tmp_path)
            else:
                made = databases.on_server(engine, server(name))
            empty = stack.enter_context(made)
            return empty.sql(script) if script else empty

        yield make


@pytest.fixture
def folder(tmp_path):
    from support.projects import Folder

    return Folder(tmp_path / "project")
