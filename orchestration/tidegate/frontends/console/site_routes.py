"""What also exists without the console: the site's pages, the metrics, and the lineage endpoint."""

import mimetypes
from http import HTTPStatus

from fastapi import APIRouter, HTTPException
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tidegate.frontends.console import permissions
from tidegate.frontends.console.identity import Denied
from tidegate.frontends.console.visits import Anyone, Reader
from tidegate.frontends.web.measures.audience import tables_for
from tidegate.frontends.web.measures.metrics import read_metrics
from tidegate.frontends.web.pages import static_files
from tidegate.project.settings.console import Right
from tidegate.quality.lineage import endpoint
from tidegate.quality.lineage.receiving import PATHS
from tidegate.storage import leases

router = APIRouter(include_in_schema=False)


@router.get("/metrics")
def metrics(visit: Reader) -> Response:
    found = read_metrics(visit.context, tables_for(visit.context, visit.identity.role))
    return Response(generate_latest(found), media_type=CONTENT_TYPE_LATEST)


async def lineage(visit: Anyone) -> Response:
    """Producers that have `lineage.endpoint.token` keep it."""
    token = endpoint.token_of(visit.context)
    if not token or endpoint.turned_away(visit.request, token):
        permissions.require(visit.identity, Right.RESPOND, "Sending lineage")
        if not visit.sees_all_tables:
            raise Denied(f"Lineage concerns every table, and the role {visit.identity.role} has only some.")
    return await endpoint.respond(visit.context, visit.request)


for _path in PATHS:
    router.add_api_route(_path, lineage, methods=["POST"])


def _file(name: str, text: str, **headers: str) -> Response:
    return Response(text.encode(errors="replace"), headers=headers, media_type=mimetypes.guess_type(name)[0])


@router.get("/{name}.html")
def site_page(visit: Reader, name: str) -> Response:
    return _site_file(visit, f"{name}.html")


@router.get("/graph.js")
def graph(visit: Reader) -> Response:
    return _site_file(visit, "graph.js")


def _site_file(visit: Reader, name: str) -> Response:
    with leases.reading(visit.context):
        text = visit.served.pages.page(visit.context, visit.identity.role, name, visit, visit.facts)
    if text is None:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return _file(name, text)


def _add_static(name: str) -> None:
    """These are the package's own, and the sign-in page needs them."""
    router.add_api_route(f"/{name}", lambda: _file(name, static_files()[name], **{"Cache-Control": "max-age=3600"}))


for _name in static_files():
    _add_static(_name)
