"""The routes of the dashboard: its files and its data.

The page is plain ES modules in `static`, with no build step. Each module of `sections/` has a
`load`, which reads the API, and a `draw`. `figures.js` says which figures suit which stream.
The routes under `/dashboard/` are private, and may change in any release.
"""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response

from streameval.monitor.http import guards
from streameval.monitor.http.parameters import PeriodQuery
from streameval.monitor.http.reads import Answer
from streameval.monitor.queries import dashboard

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# Each file has a route of its own, so no part of a URL is ever used as a path on disk.
_FILES = {"/": _FOLDER / "dashboard.html"} | {
    f"/{file.relative_to(_FOLDER).as_posix()}": file
    for pattern in ("*.css", "*.js")
    for file in _FOLDER.rglob(pattern)
}


def add_pages(app: FastAPI, api: APIRouter, read: Answer) -> None:
    async def static(request: Request) -> Response:
        file = _FILES[request.scope["route"].path]
        media_type = _MEDIA_TYPES[file.suffix]
        return Response(file.read_bytes(), headers=guards.HEADERS, media_type=media_type)

    for path in _FILES:
        app.get(path, include_in_schema=False)(static)

    @api.get("/dashboard/{name}", include_in_schema=False)
    async def details(name: str, query: Annotated[PeriodQuery, Query()]) -> Response:
        return await read(name, lambda stream: dashboard.details(query.period(stream)))

    @api.get("/dashboard/{name}/tags", include_in_schema=False)
    async def tags(name: str, query: Annotated[PeriodQuery, Query()]) -> Response:
        return await read(name, lambda stream: dashboard.tags(query.period(stream)))
