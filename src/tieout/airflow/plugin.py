"""The reports as a page of the Airflow UI. Every Airflow process loads this, so the app is built at first request."""

from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from airflow.plugins_manager import AirflowPlugin

from tieout.airflow import pools
from tieout.airflow.links import in_airflow
from tieout.airflow.nightly import DAG_ID
from tieout.config.project import PLUGIN_PREFIX


@cache
def _application() -> Any:
    from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
    from airflow.api_fastapi.core_api.security import get_user, requires_access_dag
    from airflow.configuration import conf
    from fastapi import Depends, FastAPI, HTTPException, Request, Response
    from fastapi.responses import PlainTextResponse, RedirectResponse

    from tieout.config.machine import airflow_home
    from tieout.config.project import Project
    from tieout.report import links, store, web

    # The projects of DAG bundles keep their pages in Airflow's home.
    stores = [
        store.open_store(Project.of_dag(conf.get("core", "dags_folder"))),
        store.open_store(Project(airflow_home())),
    ]
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.get("/{path:path}")
    def page(path: str, request: Request, user: Any = Depends(get_user)) -> Response:  # noqa: B008
        # Airflow leaves a plugin's routes open to anyone. The pages show rows of every pipeline, so a login is not
        # enough either: they take the right to read the nightly DAG's logs.
        request.path_params["dag_id"] = DAG_ID
        try:
            requires_access_dag("GET", DagAccessEntity.TASK_LOGS)(request, user)
        except HTTPException:
            return PlainTextResponse(f"These pages need the right to read the task logs of the DAG {DAG_ID}.", 403)
        name = path or links.INDEX
        holders = (one for one in stores if one.root and store.is_inside(name) and one.exists(name))
        return web.respond(next(holders, stores[0]), path)

    @app.exception_handler(HTTPException)
    def without_a_login(request: Request, error: HTTPException) -> Response:
        """The token is missing, has expired or is not this server's."""
        if "text/html" not in request.headers.get("accept", ""):
            return PlainTextResponse(error.detail, error.status_code)
        base, back = conf.get("api", "base_url", fallback="") or "", in_airflow(request.path_params["path"])
        return RedirectResponse(f"{base.rstrip('/')}/api/v2/auth/login?{urlencode({'next': back})}")

    return app


async def reports(scope: Any, receive: Any, send: Any) -> None:
    if version("apache-airflow-core") == "3.1.0":  # it looks for the token only in the header, which a link cannot set
        from starlette.requests import HTTPConnection

        if token := HTTPConnection(scope).cookies.get("_token"):
            scope["headers"] = [*scope["headers"], (b"authorization", f"Bearer {token}".encode())]
    await _application()(scope, receive, send)


class TieoutPlugin(AirflowPlugin):
    name = "tieout"
    listeners = [pools]  # noqa: RUF012
    fastapi_apps = [{"name": "Tieout's reports", "app": reports, "url_prefix": PLUGIN_PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Reconciliation", "href": in_airflow("index.html"), "destination": "nav", "url_route": "tieout"}
    ]
