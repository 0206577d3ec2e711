"""Answers a post of OpenLineage events, whichever server took it."""

import zlib
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from typing import Any, NamedTuple

from tidegate.errors import TidegateError
from tidegate.quality.lineage.import_export import checked, take_in
from tidegate.storage import leases
from tidegate.storage.context import Context

# Where Marquez has it, and so where clients post unless they are told otherwise.
PATH = "/api/v1/lineage"
PATHS = (PATH, f"{PATH}/batch")
_GZIP_START = b"\x1f\x8b"


class Answer(NamedTuple):
    status: HTTPStatus
    body: dict[str, Any]


def refusal(status: HTTPStatus, message: str) -> Answer:
    return Answer(status, {"error": message})


def receive(context: Context, body: bytes, encoding: str, path: str) -> Answer:
    """`encoding` is the Content-Encoding, or "". A server may stop reading a body once it is over the limit."""
    limit = context.home.settings.lineage.endpoint.max_bytes
    if path.rstrip("/") not in PATHS:
        return refusal(HTTPStatus.NOT_FOUND, f"Post events to {PATH}.")
    if encoding.strip().lower() not in ("", "identity", "gzip", "x-gzip"):
        return refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the body as it is, or with Content-Encoding: gzip.")
    is_packed = body.startswith(_GZIP_START) and len(body) <= limit
    if (text := _unpacked(body, limit) if is_packed else body) is None:
        return refusal(HTTPStatus.BAD_REQUEST, "The body is not one whole gzip stream of JSON.")
    if len(text) > limit:
        message = f"The limit is {limit:,} bytes. Raise lineage.endpoint.max_bytes."
        return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    try:
        events = list(checked(text, "request"))
    except TidegateError as error:
        return refusal(HTTPStatus.BAD_REQUEST, str(error))
    if not events:
        return refusal(HTTPStatus.BAD_REQUEST, "The request holds no event.")
    try:
        with leases.reading(context):
            return Answer(HTTPStatus.CREATED, asdict(take_in(context, events)))
    except (TidegateError, OSError):
        # Producers retry this status. The cause names paths that are not theirs to know.
        return refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The event could not be kept. Send it again.")


def _unpacked(body: bytes, limit: int) -> bytes | None:
    """Return at most one byte more than the limit, or None if the body is not one whole gzip stream."""
    unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
    with suppress(zlib.error):
        text = unpacker.decompress(body, limit + 1)
        # Packed twice, it would be unpacked again with no limit.
        if len(text) > limit or (unpacker.eof and not unpacker.unused_data and not text.startswith(_GZIP_START)):
            return text
    return None
