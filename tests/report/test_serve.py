import signal
import socket
import subprocess
import sys

import httpx
import pytest
from starlette.testclient import TestClient
from support.records import failing

from tieout.errors import ConfigError
from tieout.report import web
from tieout.report.pages import write_run_page
from tieout.report.store import open_store


def test_the_command_serves_pages_on_loopback_until_interrupted(project, add):
    run = add(failing())
    write_run_page(project, run)
    arguments = [sys.executable, "-m", "tieout", "serve", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            (url,) = (word for word in server.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
            answer = httpx.get(f"{url}runs/{run.id}.html", trust_env=False, timeout=30)
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stdout.read()
    assert "6.945" in answer.text
    assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_an_empty_store_says_how_to_make_a_report(project):
    assert "tieout report" in TestClient(web.application(project), "http://localhost").get("/").text


def test_another_host_name_is_refused(project):
    assert TestClient(web.application(project), "http://other.example").get("/").status_code == 400


@pytest.mark.parametrize("path", ["../own.json", "runs/../../own.json", "link.json", "notes.txt", "a\0.html", "{own}"])
def test_only_pages_inside_the_store_are_served(project, pages, path):
    store, own = open_store(project), project.state / "own.json"
    store.write("notes.txt", "kept back")
    own.write_text("kept back")
    (pages / "link.json").symlink_to(own)
    assert web.respond(store, path.format(own=own)).status_code == 404


def test_a_port_in_use_is_one_clear_line(project):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="Choose another"):
        web.serve(project, taken.getsockname()[1], print)
