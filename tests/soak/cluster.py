"""A cluster on this machine: CeleryExecutor and two workers that share servers, and no folder. `make cluster` runs it."""

import secrets
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
import redis
from support import servers
from support.airflow import Airflow, family, kill
from support.databases import Database
from support.s3 import s3_server

from tieout.config.project import GX_FILE, STARTER

WORKERS = ("one", "two")
SETTINGS = {
    "core__executor": "CeleryExecutor",
    "core__parallelism": 8,
    "celery__sync_parallelism": 1,
    # By default Airflow takes five minutes to see that a worker has gone.
    "scheduler__task_instance_heartbeat_timeout": 30,
    "scheduler__task_instance_heartbeat_timeout_detection_interval": 2,
}
ORDERS = """create table orders(id bigint primary key, amount numeric(12,2), placed date, note text);
insert into orders select i, i * 0.01, date '2024-01-01' + i % 365, md5(i::text) from generate_series(1, {rows}) i"""
PIPELINE = """source: {connection: erp, table: orders}
target: {connection: reporting, table: orders}
split: 4
retry_delay: 1s
"""


@dataclass
class Cluster:
    airflow: Airflow  # the API server, the scheduler and the DAG processor
    metadata: Database
    history: Database
    source: Database
    target: Database
    reports: object  # gives the paths in the report store
    workers: dict = field(default_factory=dict)

    @property
    def url(self):
        return self.airflow.settings["api__base_url"]

    def kill(self, worker):
        """As when its machine loses power: SIGKILL for the worker and for its tasks."""
        kill(family(self.workers[worker]))


@contextmanager
def cluster(folder, pipelines, **overrides):
    """`pipelines` is YAML by name, which can use the connections `erp` and `reporting`. `overrides` are variables."""
    with ExitStack() as stack:
        broker = stack.enter_context(_redis(folder))
        s3, postgres = stack.enter_context(s3_server(folder)), stack.enter_context(servers.postgres())
        metadata, history, source, target = (_database(postgres, n) for n in ("airflow", "history", "erp", "reporting"))
        bucket = s3.new_bucket()
        settings = SETTINGS | {
            "database__sql_alchemy_conn": metadata.url.replace("postgresql", "postgresql+psycopg"),
            "celery__broker_url": broker,
            "celery__result_backend": broker,
            "api__secret_key": secrets.token_hex(32),
        }
        variables = {
            "TIEOUT_HISTORY_URL": history.url,
            "TIEOUT_REPORT_STORE": f"s3://{bucket}/reports?region_name={s3.region}&endpoint_url={s3.endpoint}",
            "AWS_ACCESS_KEY_ID": s3.access_key,
            "AWS_SECRET_ACCESS_KEY": s3.secret_key,
        }
        airflow = _machine(Airflow(folder, folder, settings, variables | overrides), folder / "scheduler", pipelines)
        airflow.connect(erp=source.url, reporting=target.url)
        airflow.command("db", "migrate")
        stack.enter_context(airflow.scheduling(apps="all"))
        running = Cluster(airflow, metadata, history, source, target, partial(_paths, s3, f"{bucket}/reports"))
        for name in WORKERS:
            worker = _machine(airflow, folder / name, pipelines, WORKER_NAME=name)
            worker.settings |= {"core__hostname_callable": "soak.hostname.of_worker"}
            # The scheduler and the API server stand between a worker and the metadata database.
            del worker.settings["database__sql_alchemy_conn"]
            words = ("celery", "worker", "--skip-serve-logs", "--concurrency", 1, "--celery-hostname", name)
            running.workers[name] = stack.enter_context(worker.running(*words))
        servers.wait_until(lambda: _is_ready(running, folder, pipelines), f"Airflow. Its logs are in {folder}", 300)
        yield running


def _machine(like, home, pipelines, **variables):
    """A home, a temporary folder and a copy of the project, which no other machine knows of."""
    project = home / "project"
    for name in ("checks", "expectations"):
        shutil.copytree(STARTER / name, project / name)
    for path in (project / "dags", home / "tmp"):
        path.mkdir()
    for name in ("dags/tieout_dags.py", GX_FILE):
        shutil.copy(STARTER / name, project / name)
    for name, text in pipelines.items():
        (project / "dags" / f"{name}.yaml").write_text(text)
    own = {"TMPDIR": str(home / "tmp"), "TIEOUT_PROJECT": str(project), "PYTHONPATH": str(Path(__file__).parents[1])}
    variables = like.variables | own | variables
    return replace(like, home=home, dags=project / "dags", settings=dict(like.settings), variables=variables)


def _database(server, name):
    Database("postgres", "", server.connect).sql(f"create database {name}")
    return Database("postgres", f"postgresql://postgres@127.0.0.1:{server.port}/{name}", partial(server.connect, name))


def _paths(s3, prefix):
    from pyarrow.fs import FileSelector

    found = s3.filesystem().get_file_info(FileSelector(prefix, allow_not_found=True, recursive=True))
    return [one.path.removeprefix(f"{prefix}/") for one in found if one.is_file]


@contextmanager
def _redis(folder):
    if not (program := shutil.which("redis-server")):
        servers.missing("Redis is not installed: `apt-get install redis-server`, or put `redis-server` on PATH.")
    port, password = servers.free_port(), secrets.token_hex(16)
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    (folder / "redis.conf").write_text(
        f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nlogfile redis.log\n'
    )

    def answers():
        with suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
            return client.ping()

    with subprocess.Popen([program, "redis.conf"], cwd=folder) as process:
        try:
            servers.wait_until(answers, "Redis")
            yield url
        finally:
            process.kill()


def _is_ready(running, folder, pipelines):
    logs = {name: (folder / name / "celery.log").read_text() for name in WORKERS}
    for name, process in running.workers.items():
        assert process.poll() is None, logs[name]
    if not all(" ready." in log for log in logs.values()):
        return False
    with suppress(httpx.TransportError):
        answers = httpx.get(f"{running.url}/execution/health", trust_env=False).is_success
        return answers and {name for (name,) in running.metadata.rows("select dag_id from dag")} >= set(pipelines)


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting. Ctrl-C stops everything and removes its data.", flush=True)
    with TemporaryDirectory(prefix="tieout-cluster-") as name, cluster(Path(name), {"orders": PIPELINE}) as running:
        running.source.sql(ORDERS.format(rows=1_000_000))
        passwords = running.airflow.home / "simple_auth_manager_passwords.json.generated"
        print(f"Airflow    {running.url}  {passwords.read_text().strip()}")
        print(f"erp        {running.source.url}\nreporting  {running.target.url}\nhistory    {running.history.url}")
        print(f"Logs       {name}\nTrigger the DAG 'orders': a million rows, in four ranges.", flush=True)
        try:
            signal.pause()
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):  # a second Ctrl-C would cut the stopping short
                signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("Stopped.")
    except (pytest.skip.Exception, pytest.fail.Exception) as lacking:
        raise SystemExit(lacking.msg) from None
