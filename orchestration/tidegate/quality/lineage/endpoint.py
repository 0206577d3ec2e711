"""The OpenLineage endpoint over HTTP: a handler for any Starlette app, and the server of `lineage serve`."""

import asyncio
import hmac
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from tidegate.errors import TidegateError
from tidegate.listening import is_loopback, listen, url_of
from tidegate.project.settings.settings_file import unset_variables
from tidegate.quality.lineage.receiving import Answer, receive, refusal
from tidegate.storage.context import Context

_READING_SECONDS = 60


async def respond(context: Context, request: Request) -> JSONResponse:
    """Answer a post from a sender who has been admitted."""
    body = bytearray()
    try:
        async with asyncio.timeout(_READING_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > context.home.settings.lineage.endpoint.max_bytes:
                    break
    except (TimeoutError, ClientDisconnect):
        return _response(refusal(HTTPStatus.REQUEST_TIMEOUT, "The body did not arrive whole. Send it again."))
    encoding = request.headers.get("Content-Encoding", "")
    return _response(await run_in_threadpool(receive, context, bytes(body), encoding, request.scope["path"]))


def token_of(context: Context) -> str:
    """Return `lineage.endpoint.token`, or "" if there is none."""
    secret = context.home.settings.lineage.endpoint.token
    token = secret.get_secret_value() if secret else ""
    if unset := unset_variables(token):
        raise TidegateError(f"The environment variable {unset[0]}, the endpoint's token, is not set. Export it.")
    return token


def turned_away(request: Request, token: str) -> JSONResponse | None:
    """Return the answer to a sender who may not post. With no token, anyone but a web page may."""
    if token and not hmac.compare_digest(request.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
        message = "Send the endpoint's token as `Authorization: Bearer TOKEN`."
        return _response(refusal(HTTPStatus.UNAUTHORIZED, message))
    # Any web page can make a browser post to loopback.
    if "Origin" in request.headers:
        return _response(refusal(HTTPStatus.FORBIDDEN, "Requests from web pages are refused."))
    return None


def _response(answer: Answer) -> JSONResponse:
    return JSONResponse(answer.body, answer.status)


class Endpoint:
    """Listens from when it is made, and answers while `serve` runs."""

    def __init__(self, context: Context, host: str, port: int) -> None:
        token = token_of(context)
        if not token and not is_loopback(host):
            raise TidegateError(
                f"Anyone who can reach {host} could write lineage. Set lineage.endpoint.token in tidegate.yaml."
            )
        self._socket = listen(host, port)
        self.server_port: int = self._socket.getsockname()[1]
        self.url = url_of(host, self._socket)

        async def post(request: Request) -> JSONResponse:
            return turned_away(request, token) or await respond(context, request)

        app = Starlette(routes=[Route("/{path:path}", post, methods=["POST"])])
        # A request's line can hold a secret, so there is no access log.
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=5)
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
