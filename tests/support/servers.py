"""Throwaway PostgreSQL and MySQL servers on loopback, started from installed binaries."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pymysql
import pytest

# Newer servers to test beside the usual ones: each variable names a folder of binaries.
SECOND_POSTGRES, SECOND_MYSQL = "TIEOUT_TEST_POSTGRES_BIN", "TIEOUT_TEST_MYSQL_BIN"
OLD_MYSQL = "TIEOUT_TEST_OLD_MYSQL_BIN"


def missing(hint):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(hint)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(is_ready, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := is_ready()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return found


class Server:
    """Stops and starts again on the same port, so that tests can restart it."""

    def __init__(self, command, port, connect, account, log):
        self.command, self.port, self.connect, self.account, self.log = command, port, connect, account, log

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.log.parent, **self.account)
        wait_until(self._answers, self.command[0])

    def stop(self):
        # On SIGQUIT the databases stop at once, children and all. In a background job PgBouncer would ignore it.
        self.process.send_signal(signal.SIGKILL if self.command[0].endswith("pgbouncer") else signal.SIGQUIT)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            self.connect().close()
        except (psycopg.Error, pymysql.Error):
            return False
        return True


@contextmanager
def _home():
    """Neither server runs as root."""
    with tempfile.TemporaryDirectory(prefix="tieout-test-") as folder:
        account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        yield Path(folder), account


@contextmanager
def _running(server):
    server.start()
    try:
        yield server
    finally:
        server.stop()


def _prepare(command, folder, account):
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, **account)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def postgres(binaries=None, tuning=("fsync=off",)):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    initdb = shutil.which("initdb", path=binaries or os.pathsep.join([*map(str, debian), os.environ["PATH"]]))
    if not initdb:
        missing("PostgreSQL is not installed: `apt-get install postgresql`, or put `initdb` on PATH.")
    port = free_port()

    def connect(database="postgres"):
        return psycopg.connect(host="127.0.0.1", port=port, user="postgres", dbname=database, autocommit=True)

    with _home() as (folder, account):
        _prepare([initdb, "-N", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "data"], folder, account)
        rules = folder / "data" / "pg_hba.conf"
        rules.write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        # Odd defaults, which no result may depend on.
        settings = [*tuning, "listen_addresses=127.0.0.1", "unix_socket_directories=", "timezone=Asia/Kathmandu"]
        command = [str(Path(initdb).with_name("postgres")), "-D", "data", "-p", str(port)]
        command += [word for setting in settings for word in ("-c", setting)]
        with _running(Server(command, port, connect, account, folder / "log")) as server:
            yield server


@contextmanager
def pgbouncer(server):
    """In transaction mode, handing out its connections in turn."""
    if not (program := shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))):
        missing("PgBouncer is not installed: `apt-get install pgbouncer`.")
    port = free_port()
    settings = f"""[databases]
* = host=127.0.0.1 port={server.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""

    def connect(database="postgres"):
        return psycopg.connect(host="127.0.0.1", port=port, user="postgres", dbname=database, autocommit=True)

    with _home() as (folder, account):
        (folder / "pgbouncer.ini").write_text(settings)
        with _running(Server([program, "pgbouncer.ini"], port, connect, account, folder / "log")) as pooler:
            yield pooler


@contextmanager
def mysql(binaries=None, tuning=("--innodb-flush-log-at-trx-commit=0",)):
    path = binaries or os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    daemon = shutil.which("mariadbd", path=path) or shutil.which("mysqld", path=path)
    if not daemon:
        missing("MariaDB is not installed: `apt-get install mariadb-server`, or put `mariadbd` on PATH.")
    port = free_port()

    def connect(database=None):
        several = pymysql.constants.CLIENT.MULTI_STATEMENTS
        return pymysql.connect(
            host="127.0.0.1", port=port, user="root", database=database, autocommit=True, client_flag=several
        )

    with _home() as (folder, account):
        # A server that starts deletes the temporary files of any other that shares its folder.
        common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        if daemon.endswith("mariadbd"):
            installer = shutil.which("mariadb-install-db", path=path)
            _prepare(
                [installer, *common, "--auth-root-authentication-method=normal", "--skip-test-db"], folder, account
            )
        else:
            _prepare([daemon, *common, "--initialize-insecure"], folder, account)
        command = [daemon, *common, f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        command += ["--default-time-zone=+05:45", *tuning, "--loose-mysqlx=OFF"]
        with _running(Server(command, port, connect, account, folder / "log")) as server:
            yield server
