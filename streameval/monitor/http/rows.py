"""The routes that list rows, look one up, and erase them."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict

from streameval.errors import InputError
from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor import limits
from streameval.monitor.http import guards
from streameval.monitor.http.log import Log
from streameval.monitor.http.parameters import PeriodQuery, about, read_edges
from streameval.monitor.http.threads import Threads
from streameval.monitor.http.writes import Body, body_of
from streameval.monitor.ingest.erasure import Erasure
from streameval.monitor.ingest.payloads import ERASURE, ErasureFields, as_text, parse
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.figures import Figures
from streameval.monitor.queries.rows import written
from streameval.monitor.queries.rows.listing import Cursor, RowListing
from streameval.monitor.queries.rows.outcomes import Outcome
from streameval.monitor.queries.rows.spreadsheet import as_csv
from streameval.monitor.storage.origins import FIELDS

_LISTED_BY_DEFAULT, _EXPORTED_AT_ONCE = 100, limits.LISTED_ROWS


class RowsQuery(PeriodQuery):
    outcome: Annotated[Outcome | None, about("Only the rows of this count.")] = None
    label: Annotated[str | None, about("Only the rows of this true class.")] = None
    predicted: Annotated[str | None, about("Only the rows of this predicted class.")] = None
    order: Annotated[Literal["oldest", "newest"], about("Which rows come first.")] = "oldest"
    after: Annotated[str | None, about("The `next` of the last answer.")] = None
    limit: Annotated[
        int | None, about("By default 100, and in CSV all.", ge=1, le=limits.LISTED_ROWS)
    ] = None
    format: Literal["json", "csv"] = "json"

    @property
    def cursor(self) -> Cursor | None:
        return None if self.after is None else Cursor.read(self.after)

    def listing(self, stream: Stream) -> RowListing:
        given = {"label": self.label, "predicted": self.predicted}
        classes = {field: name for field, name in given.items() if name is not None}
        return RowListing(self.period(stream), self.outcome, classes, self.order == "newest")

    def rows(
        self, stream: Stream, listing: RowListing, after: Cursor | None, by_default: int
    ) -> tuple[list[Figures], Cursor | None]:
        found, last = listing.read(stream, after, self.limit or by_default)
        return written.written(found, found["key"], stream, self.zone(stream)), last


class ErasureQuery(BaseModel):
    """An unknown parameter is refused, since it may be meant to narrow the erasure."""

    model_config = ConfigDict(extra="forbid")

    dry_run: Annotated[bool, about("Only count. It may also be in the body.")] = False


def add_rows(api: APIRouter, threads: Threads, log: Log) -> None:
    @api.get("/v1/streams/{name}/rows")
    async def rows(name: str, query: Annotated[RowsQuery, Query()], request: Request) -> Response:
        """The rows that are kept, in order of time. Pass `next` as `after` for more."""

        def listed(stream: Stream) -> Figures:
            listing = query.listing(stream)
            found, last = query.rows(stream, listing, query.cursor, _LISTED_BY_DEFAULT)
            return {"rows": found, "next": last and str(last), "notes": listing.notes}

        if query.format == "csv":
            return await _export(threads, name, query, request)
        return await threads.read(name, listed)

    @api.get("/v1/streams/{name}/rows/{id:path}")
    async def row(name: str, id: str) -> Response:
        """The row of one id, with the revision of its label, and its shadows."""
        return await threads.read(name, lambda stream: written.of_id(stream, id))

    @api.post("/v1/streams/{name}/erase", openapi_extra=body_of(ERASURE))
    async def erase(
        name: str, body: Body, query: Annotated[ErasureQuery, Query()], request: Request
    ) -> Response:
        """Erase rows for good, by their ids or by their period, source and version."""
        fields = parse(ERASURE, body)
        dry_run = query.dry_run or fields.get("dry_run", False)

        def carry_out() -> dict[str, Any]:
            erasure = _erasure(threads.registry.stream(name), fields)
            threads.registry.erase(erasure)
            log.erased(request, erasure.counts()["erased"])
            return erasure.counts() | {"dry_run": False}

        if not dry_run:
            return await threads.answer(carry_out, alone=True)
        return await threads.read(
            name, lambda stream: _erasure(stream, fields).counts() | {"dry_run": True}
        )


def _erasure(stream: Stream, fields: ErasureFields) -> Erasure:
    if ("ids" in fields) == bool(fields.keys() & {"from", "to", *FIELDS}):
        raise InputError("give ids, or any of from, to, source and version, but not both")
    if "ids" in fields:
        return Erasure.of_ids(stream, map(as_text, fields["ids"]))
    # Times are read as in a URL, so that a list of rows shows what their erasure would take.
    first, last = (
        None if t is None else str(t).removesuffix(".0")
        for t in (fields.get("from"), fields.get("to"))
    )
    start, end = read_edges(first, last, stream.settings.zone)
    only = {name: as_text(fields[name]) for name in FIELDS if name in fields}
    return Erasure.of_period(
        stream, EARLIEST if start is None else start, LATEST + 1 if end is None else end, only
    )


async def _export(threads: Threads, name: str, query: RowsQuery, request: Request) -> Response:
    """Each piece is a read of its own, so that a long export holds up no other request."""
    listing, columns = await threads.from_stream(
        name, lambda stream: (query.listing(stream), written.column_names(stream))
    )

    async def piece(after: Cursor | None) -> tuple[bytes, Cursor | None]:
        def read(stream: Stream) -> tuple[bytes, Cursor | None]:
            found, last = query.rows(stream, listing, after, _EXPORTED_AT_ONCE)
            return as_csv(written.as_line(row, columns) for row in found), last

        return await threads.from_stream(name, read)

    async def pieces(text: bytes, after: Cursor | None) -> AsyncIterator[bytes]:
        yield as_csv([columns]) + text
        while after and query.limit is None:
            text, after = await piece(after)
            yield text

    text, last = await piece(query.cursor)
    headers = guards.HEADERS | {"Content-Disposition": 'attachment; filename="rows.csv"'}
    if last and query.limit:
        following = urlencode({**request.query_params, "after": str(last)})
        headers["Link"] = f'<?{following}>; rel="next"'
    return StreamingResponse(pieces(text, last), 200, headers, "text/csv")
