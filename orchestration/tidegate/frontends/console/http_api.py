"""The HTTP API: a route for each operation in the registry, which gives what `--json` prints."""

import secrets
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from types import GenericAlias
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import TypeAdapter

from tidegate.errors import TidegateError
from tidegate.frontends.console import permissions
from tidegate.frontends.console.tasks import Task
from tidegate.frontends.console.visits import Reader, Visit, needing
from tidegate.operations.formatting import json_pieces, jsonable
from tidegate.operations.operation import Effect, Input, Operation, Parameter
from tidegate.operations.result import ExitStatus

# The scheme is named for the OpenAPI document. The token itself is checked with the route's right.
router = APIRouter(prefix="/api", dependencies=[Security(HTTPBearer(auto_error=False))])
STATUS_OF = {
    ExitStatus.FINE: HTTPStatus.OK,
    ExitStatus.REFUSED: HTTPStatus.CONFLICT,
    ExitStatus.FAILED: HTTPStatus.UNPROCESSABLE_ENTITY,
}
# Less than the minute after which proxies give up.
_WAIT_SECONDS = 45
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "What the command prints with `--json`."},
    202: {"description": "It is still at work. Ask again at `Location`."},
    401: {"description": "The token is missing, unknown, expired or revoked."},
    403: {"description": "The token's right, role or teams do not allow it."},
    409: {"description": "The data said no, as with exit status 1."},
    422: {"description": "It could not be done, as with exit status 2. `error` says why."},
}


def _of_task(task: Task) -> Response:
    where = {"Location": f"/api/tasks/{task.id}"}
    if task.is_running:
        return JSONResponse({"task": task.id, "progress": task.progress}, HTTPStatus.ACCEPTED, where)
    return JSONResponse({"error": task.error} if task.error else task.value, STATUS_OF[task.status], where)


def _answer(visit: Visit, given: Input) -> Response:
    is_look_up = permissions.only_reads(given)
    # `look_up` refuses a GET that would record something.
    if (is_look_up and not given.operation.is_long) or (not is_look_up and visit.request.method == "GET"):
        result = visit.look_up(given)
        return StreamingResponse(json_pieces(result.value), STATUS_OF[result.status], media_type="application/json")
    key = visit.request.headers.get("Idempotency-Key") or secrets.token_hex()
    return _of_task(visit.start(given, key, _WAIT_SECONDS))


async def _values(visit: Visit, operation: Operation) -> dict[str, object]:
    request = visit.request
    if request.method == "GET":
        many, asked = {each.name for each in operation.parameters if each.many}, request.query_params
        return {name: asked.getlist(name) if name in many else asked[name] for name in asked}
    if request.query_params:
        raise TidegateError("A POST takes its fields in a JSON body, and none in the address. Move them there.")
    try:
        values = await request.json() if await request.body() else {}
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise TidegateError('The body is no JSON object. Send one like {"product": "daily_sales"}.')
    return values


def _route(operation: Operation) -> Callable[..., Coroutine[Any, Any, Response]]:
    async def answer(visit: Annotated[Visit, Depends(needing(operation.needs))]) -> Response:
        return await run_in_threadpool(_answer, visit, permissions.bind(operation, await _values(visit, operation)))

    return answer


def _schema(parameter: Parameter) -> dict[str, Any]:
    kind: Any = GenericAlias(list, (parameter.type,)) if parameter.many else parameter.type
    own = TypeAdapter(kind).json_schema()
    # A list of choices would refer to a definition of its own.
    own |= {"items": next(iter(own.pop("$defs").values()))} if "$defs" in own else {}
    facts: dict[str, object] = {
        "description": parameter.shown.help,
        "minimum": parameter.bounds.ge,
        "maximum": parameter.bounds.le,
    }
    facts |= {} if parameter.required else {"default": jsonable(parameter.default)}
    return own | {name: fact for name, fact in facts.items() if fact not in (None, "")}


def _add(operation: Operation) -> None:
    fields, words = permissions.offered(operation), operation.name.split()
    in_query = [{"name": f.name, "in": "query", "required": f.required, "schema": _schema(f)} for f in fields]
    body = {
        "type": "object",
        "properties": {each.name: _schema(each) for each in fields},
        "required": [each.name for each in fields if each.required],
        "additionalProperties": False,
    }
    ways: dict[str, dict[str, object]] = {"POST": {"requestBody": {"content": {"application/json": {"schema": body}}}}}
    if operation.effect is Effect.READS:
        ways["GET"] = {"parameters": in_query}
    for method, taken in ways.items():
        router.add_api_route(
            f"/{'/'.join(words)}",
            _route(operation),
            methods=[method],
            operation_id="_".join([method.lower(), *words]).replace("-", "_"),
            summary=operation.summary,
            description=f"It needs the right `{operation.needs}`.",
            responses=_RESPONSES,
            openapi_extra=taken,
        )


@router.get("/tasks/{task}", operation_id="get_task", responses=_RESPONSES)
def task_result(visit: Reader, task: str) -> Response:
    """Give the result of an operation that answered 202."""
    return _of_task(visit.task(task))


for _operation in permissions.SERVED.values():
    _add(_operation)
