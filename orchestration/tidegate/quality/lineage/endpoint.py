"""A small OpenLineage HTTP endpoint, at the path that Marquez has."""

import hmac
import ipaddress
import json
import socket
import zlib
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from tidegate.errors import TidegateError
from tidegate.project.settings.settings_file import unset_variables
from tidegate.quality.lineage.import_export import checked, take_in
from tidegate.storage.context import Context

PATH = "/api/v1/lineage"
_GZIP = 16 + zlib.MAX_WBITS


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status = status
        super().__init__(message)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoint(ThreadingHTTPServer):
    def __init__(self, context: Context, host: str, port: int) -> None:
        self.context, self.settings = context, context.home.settings.lineage.endpoint
        self.token = self.settings.token.get_secret_value() if self.settings.token else ""
        if unset := unset_variables(self.token):
            raise TidegateError(f"The environment variable {unset[0]}, the endpoint's token, is not set. Export it.")
        if not self.token and not _is_loopback(host):
            raise TidegateError(
                f"Anyone who can reach {host} could write lineage. Set lineage.endpoint.token in tidegate.yaml."
            )
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise TidegateError(f"{host}:{port} cannot be used: {error.strerror}. Choose another --port.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 30

    def do_POST(self) -> None:
        answer: dict[str, Any]
        try:
            status, answer = HTTPStatus.CREATED, self._take_in()
        except _Refused as refused:
            status, answer = refused.status, {"error": str(refused)}
        except (TidegateError, OSError):
            # Producers retry this status. The cause names paths that are not theirs to know.
            status, answer = HTTPStatus.SERVICE_UNAVAILABLE, {"error": "The event could not be kept. Send it again."}
        body = json.dumps(answer).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            self._hang_up()

    def _hang_up(self) -> None:
        """Closing with a body unread would reset the connection, and the sender would never see the refusal."""
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(1)
        for _ in range(1024):
            if not self.connection.recv(65536):
                return

    def _take_in(self) -> dict[str, Any]:
        self._admit()
        try:
            events = list(checked(self._body(), "request"))
        except TidegateError as error:
            raise _Refused(HTTPStatus.BAD_REQUEST, str(error)) from None
        if not events:
            raise _Refused(HTTPStatus.BAD_REQUEST, "The request holds no event.")
        return asdict(take_in(self.server.context, events))

    def _admit(self) -> None:
        given, token = self.headers.get("Authorization", ""), self.server.token
        if token and not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            raise _Refused(HTTPStatus.UNAUTHORIZED, "Send the endpoint's token as `Authorization: Bearer TOKEN`.")
        # Any web page can make a browser post to loopback.
        if "Origin" in self.headers:
            raise _Refused(HTTPStatus.FORBIDDEN, "Requests from web pages are refused.")
        if urlsplit(self.path).path.rstrip("/") not in (PATH, f"{PATH}/batch"):
            raise _Refused(HTTPStatus.NOT_FOUND, f"Post events to {PATH}.")

    def _body(self) -> bytes:
        limit, length = self.server.settings.max_bytes, self.headers.get("Content-Length", "")
        too_large = _Refused(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {limit:,} bytes. Raise lineage.endpoint.max_bytes."
        )
        if not length.isdecimal():
            raise _Refused(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        if len(length) > 15 or int(length) > limit:
            raise too_large
        body = self.rfile.read(int(length))
        if not body.startswith(b"\x1f\x8b"):
            return body
        unpacker = zlib.decompressobj(_GZIP)
        with suppress(zlib.error):
            body = unpacker.decompress(body, limit + 1)
            if len(body) > limit:
                raise too_large
        # Packed twice, it would be unpacked again with no limit.
        if not unpacker.eof or unpacker.unused_data or body.startswith(b"\x1f\x8b"):
            raise _Refused(HTTPStatus.BAD_REQUEST, "The body is not one whole gzip stream of JSON.")
        return body

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line can hold a secret."""
