"""The reports as a page of the Airflow UI. Every Airflow process loads this, so the app is built at first request."""

from functools import cache
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from tieout.airflow.links import PREFIX, in_airflow
from tieout.airflow.nightly import DAG_ID


@cache
def _application() -> Any:
    from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
    from airflow.api_fastapi.core_api.security import requires_access_dag
    from airflow.configuration import conf
    from fastapi import Depends, FastAPI, Response

    from tieout.config.project import Project
    from tieout.report import store, web

    pages = store.open_store(Project.of_dag(conf.get("core", "dags_folder")))
    # Airflow leaves a plugin's routes open to anyone. The pages show rows of every pipeline, so a login is not
    # enough either: they take the right to read the nightly DAG's logs.
    allowed = Depends(requires_access_dag("GET", DagAccessEntity.TASK_LOGS, DAG_ID))
    app = FastAPI(dependencies=[allowed], openapi_url=None, telemetry={"auto_configure": False})

    @app.get("/{path:path}")
    def page(path: str) -> Response:
        return web.respond(pages, path)

    return app


async def reports(scope: Any, receive: Any, send: Any) -> None:
    await _application()(scope, receive, send)


class TieoutPlugin(AirflowPlugin):
    name = "tieout"
    fastapi_apps = [{"name": "Tieout's reports", "app": reports, "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Reconciliation", "href": in_airflow("index.html"), "destination": "nav", "url_route": "tieout"}
    ]
