"""Serving the report store: on loopback for `tieout serve`, and behind Airflow's login for its plugin."""

import socket
from collections.abc import Callable
from pathlib import PurePosixPath

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError
from tieout.report import links, shell
from tieout.report.store import MEDIA_TYPES, ReportStore, is_inside, open_store

LOOPBACK = "127.0.0.1"
# Inside Airflow these pages share its origin, so no file in the store may run a script, whoever wrote it.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def respond(store: ReportStore, path: str) -> Response:
    path += links.INDEX if path.endswith("/") or not path else ""
    media_type = MEDIA_TYPES.get(PurePosixPath(path).suffix)
    try:
        body = store.stream(path) if media_type and is_inside(path) else None
    except TieoutError as error:
        return PlainTextResponse(str(error), 503, _HEADERS)
    if body is not None and path.endswith(".csv"):  # differing rows, which may not fit in memory
        return StreamingResponse(body, 200, _HEADERS, media_type)
    if body is not None:
        return Response(b"".join(body), 200, _HEADERS, media_type)
    if path == links.INDEX:
        return HTMLResponse(shell.render("no_report.html", path, site=None, day=None), 200, _HEADERS)
    return PlainTextResponse("There is no such page. A run's page is written when the run ends.", 404, _HEADERS)


def application(project: Project) -> Starlette:
    """Other host names are refused: a web page can point its own name at loopback, and then read the answers."""
    store = open_store(project)
    pages = Route("/{path:path}", lambda request: respond(store, request.path_params["path"]))
    return Starlette(routes=[pages], middleware=[Middleware(TrustedHostMiddleware, [LOOPBACK, "localhost"])])


def serve(project: Project, port: int, ready: Callable[[str], object]) -> None:
    """Serve until interrupted, on loopback only, because there is no login."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(application(project), log_level="warning", ws="none"))
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    with listener:
        ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        server.run([listener])
