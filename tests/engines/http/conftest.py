import json
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        request = SimpleNamespace(
            host=url.netloc, path=url.path, query=dict(parse_qsl(url.query)), headers=self.headers
        )
        self.server.requests.append(request)
        answers = self.server.answers
        answer = answers[min(len(self.server.requests), len(answers)) - 1]
        answer = answer(request) if callable(answer) else answer
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        with suppress(OSError):  # the client has hung up
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    """`api(first, second)` serves these answers in turn, and the last one from then on.

    An answer is a body, a (status, headers, body), or a function of the request that gives either.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start(*answers, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.answers, server.requests, server.host = answers, [], f"127.0.0.1:{server.server_port}"
            server.url = f"{'https' if tls else 'http'}://{server.host}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
