"""The demo: a new project, an Airflow of its own, and stand-ins for every server."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tieout.errors import TieoutError
from tieout.history import History
from tieout.model.record import RunRecord
from tieout.showcase.samples import traffic_feed
from tieout.showcase.starter import write_starter

MARK = ".tieout/demo"


def run_demo(folder: Path) -> list[RunRecord]:
    folder = _made(folder.absolute())
    with _traffic_server() as port:
        # In a process of its own: Airflow reads its settings once, as it is imported.
        tour = subprocess.run(
            [sys.executable, "-m", "tieout.showcase.tour"], cwd=folder, env=_environment(folder, port)
        )
    if tour.returncode:
        raise TieoutError(f"The demo did not go as it should. Airflow's log is {folder / '.tieout/airflow.log'}.")
    return History(f"sqlite:///{folder / '.tieout/history.db'}").runs()[::-1]


def _made(folder: Path) -> Path:
    """Write a fresh demo project. If the folder holds anything but an earlier demo, use a subfolder of it."""
    while folder.is_dir() and any(folder.iterdir()) and not (folder / MARK).exists():
        folder /= "tieout-demo"
    for name in (".tieout", "sample"):
        shutil.rmtree(folder / name, ignore_errors=True)
    write_starter(folder)
    (folder / ".tieout").mkdir(mode=0o700)
    (folder / MARK).touch()
    return folder


def _environment(folder: Path, port: int) -> dict[str, str]:
    """The demo's environment variables, with none of the user's connections, stores or alert channels."""
    files = {
        "mysql": "shop.db",
        "mssql": "shop.db",
        "legacy": "legacy.db",
        "postgres": "reporting.db",
        "warehouse": "ods.db",
    }
    connections: dict[str, object] = {
        **{f"{name}_default": {"conn_type": "sqlite", "host": f"sample/{file}"} for name, file in files.items()},
        "aws_default": {"conn_type": "fs", "extra": {"path": "sample/s3"}},
        "tomtom_files": {"conn_type": "fs", "extra": {"path": "sample/tomtom"}},
        "tomtom_api": {"conn_type": "http", "host": "127.0.0.1", "port": port},
    }
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "TIEOUT_"))},
        **{f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in connections.items()},
        "TIEOUT_REPORT_URL": (folder / ".tieout/reports").absolute().as_uri(),  # no API server runs
        "AIRFLOW_HOME": str(folder / ".tieout/airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "no_proxy": "127.0.0.1",
    }


class _Traffic(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(traffic_feed(datetime.now(UTC))).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Log no requests."""


@contextmanager
def _traffic_server() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Traffic) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
