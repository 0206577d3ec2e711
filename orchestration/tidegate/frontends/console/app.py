"""Puts the console together: its routes, the checks that every request passes, and how errors are shown."""

import logging
import secrets
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import quote, urlsplit

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware

from tidegate.errors import TidegateError
from tidegate.frontends.console import http_api, sign_in, site_routes
from tidegate.frontends.console.answers import consumers, pagerduty, slack
from tidegate.frontends.console.identity import Denied, NotSignedIn
from tidegate.frontends.console.night import actions, pages
from tidegate.frontends.console.night.panels import Panels
from tidegate.frontends.console.plain_pages import plain_page
from tidegate.frontends.console.served_project import ServedProject
from tidegate.frontends.console.tasks import NoSuchTask
from tidegate.listening import LOOPBACK, is_loopback
from tidegate.operations.result import failure_of

ROUTERS = [
    sign_in.router,
    http_api.router,
    consumers.router,
    pagerduty.router,
    slack.router,
    pages.router,
    actions.router,
    # Last, since it takes every name that ends in .html.
    site_routes.router,
]
_MOST_BYTES = 1_000_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    # A consumer's link holds its secret in the address.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LOG = logging.getLogger("tidegate.console")


def build_app(served: ServedProject, host: str = LOOPBACK) -> FastAPI:
    app = FastAPI(
        title="Tidegate",
        version=version("tidegate"),
        # Both pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        max_body_size=max(_MOST_BYTES, served.home.settings.lineage.endpoint.max_bytes),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.served, app.state.log = served, _LOG
    # The site's templates get their buttons from it.
    app.state.panels = Panels
    for router in ROUTERS:
        app.include_router(router)
    for kind in (TidegateError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _shown_error)
    # It holds only what an OIDC sign-in needs until the provider sends the browser back.
    app.add_middleware(
        SessionMiddleware, secrets.token_hex(32), session_cookie="tidegate-sign-in", max_age=600, path=sign_in.PATH
    )

    @app.middleware("http")
    async def checked(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            _check_sender(request, served.home.settings.console.address, host)
            response = await answer(request)
        except Exception as error:
            response = _shown_error(request, error)
        served.release_ledger()
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


def _check_sender(request: Request, address: str | None, host: str) -> None:
    named, own = request.headers.get("Host", "").lower(), urlsplit((address or "").lower())
    try:
        asked = urlsplit(f"//{named}").hostname or ""
    except ValueError:
        asked = ""
    # Another site could point its own name at this address, and then read the pages as its own.
    if not is_loopback(asked) and asked not in (own.hostname, host):
        raise HTTPException(
            HTTPStatus.BAD_REQUEST, "This console has another address. To use this one, set `console.url`."
        )
    origin = request.headers.get("Origin", "").lower().partition("://")
    if request.method not in ("GET", "HEAD") and origin[0] and origin[2] not in (named, own.netloc or named):
        raise Denied("A page of another site sent this. Open the console itself.")


def _shown_error(request: Request, error: Exception) -> Response:
    path = request.url.path
    is_program = path.startswith("/api/") or path == "/metrics" or "Authorization" in request.headers
    if isinstance(error, NotSignedIn) and not is_program:
        then = f"{quote(path)}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse(f"{sign_in.PATH}?next={quote(then, safe='')}", HTTPStatus.SEE_OTHER)
    status, message = _status_and_message(request, error)
    if is_program:
        response: Response = JSONResponse({"error": message.encode(errors="replace").decode()}, status)
    else:
        response = plain_page("console/error.html", status, title=HTTPStatus(status).phrase, message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    response.headers.update({"WWW-Authenticate": "Bearer"} if isinstance(error, NotSignedIn) else {})
    return response


def _status_and_message(request: Request, error: Exception) -> tuple[int, str]:
    match error:
        case NotSignedIn():
            return HTTPStatus.UNAUTHORIZED, str(error)
        case Denied():
            return HTTPStatus.FORBIDDEN, str(error)
        case NoSuchTask():
            return HTTPStatus.NOT_FOUND, str(error)
        case HTTPException(status_code=HTTPStatus.NOT_FOUND, detail="Not Found"):
            return HTTPStatus.NOT_FOUND, "There is nothing at this address that you may see."
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            return HTTPStatus.UNPROCESSABLE_ENTITY, f"`{first['loc'][-1]}` is not valid. {first['msg']}."
        case TidegateError():
            (message, status), visit = failure_of(error), getattr(request.state, "visit", None)
            if visit and visit.is_signed_in and not visit.sees_all_tables:
                message = visit.facts.redaction.in_notes.masked(message)
            return http_api.STATUS_OF[status], message
    # Its text can quote data or paths.
    _LOG.error("%s failed", request.scope.get("route", "A request"), exc_info=error)
    return (
        HTTPStatus.INTERNAL_SERVER_ERROR,
        f"Tidegate stopped on {type(error).__name__}. The console's log says where.",
    )
