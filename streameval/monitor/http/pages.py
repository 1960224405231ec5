"""The routes of the dashboard: its files and its data."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response

from streameval.monitor.http import guards
from streameval.monitor.http.parameters import PeriodQuery
from streameval.monitor.http.reads import Answer
from streameval.monitor.queries import dashboard

_STATIC = {
    "/": ("dashboard.html", "text/html"),
    "/dashboard.css": ("dashboard.css", "text/css"),
    "/dashboard.js": ("dashboard.js", "text/javascript"),
    "/charts.js": ("charts.js", "text/javascript"),
}


def add_pages(app: FastAPI, api: APIRouter, read: Answer) -> None:
    async def static(request: Request) -> Response:
        name, media_type = _STATIC[request.scope["route"].path]
        content = files("streameval.monitor.http").joinpath("static", name).read_bytes()
        return Response(content, headers=guards.HEADERS, media_type=media_type)

    for path in _STATIC:
        app.get(path, include_in_schema=False)(static)

    @api.get("/dashboard/{name}", include_in_schema=False)
    async def dashboard_data(name: str, query: Annotated[PeriodQuery, Query()]) -> Response:
        return await read(name, lambda stream: dashboard.data(query.period(stream)))
