"""One request: who makes it, and what a route may do for them. Each takes a `Reader`, `Responder` or `Anyone`."""

import hmac
import secrets
import uuid
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from limits import RateLimitItemPerMinute

from tidegate import digests
from tidegate.errors import Refusal, TidegateError
from tidegate.frontends.console import limited_roles, permissions
from tidegate.frontends.console.identity import Denied, Identity, NotSignedIn, identity_of
from tidegate.frontends.console.served_project import ServedProject
from tidegate.frontends.console.tasks import Task
from tidegate.frontends.offered import OPERATIONS
from tidegate.frontends.web.facts import SiteFacts
from tidegate.operations.definitions.daily import Query
from tidegate.operations.execution import Caller, calling
from tidegate.operations.operation import Input
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.project.settings.console import Right
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage import credentials, leases
from tidegate.storage.context import Context
from tidegate.storage.credentials import CredentialKind

NOBODY = Identity("anonymous", "", Right.READ)
_LOOK_UP_SECONDS = 600


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, and each project's console has a port."""
    return f"tidegate-{request.url.port or 0}"


@dataclass(frozen=True)
class Visit:
    request: Request
    served: ServedProject
    _project: Context
    _identity: Identity | None
    # The session's secret, if they came with a cookie.
    session: str | None = None

    @property
    def identity(self) -> Identity:
        if self._identity is None:
            raise NotSignedIn("Sign in, or send a valid token as `Authorization: Bearer TOKEN`.")
        return self._identity

    @property
    def is_signed_in(self) -> bool:
        return self._identity is not None

    @cached_property
    def context(self) -> Context:
        who = self._identity or NOBODY
        return replace(self._project, actor=who.name, verified=who.verified, run=str(uuid.uuid4()))

    @property
    def home(self) -> ProjectPaths:
        return self._project.home

    @property
    def csrf(self) -> str:
        return digests.of("csrf", self.session) if self.session else ""

    @property
    def sees_all_tables(self) -> bool:
        return self.identity.sees_all_tables(self.home.settings.access)

    @cached_property
    def facts(self) -> SiteFacts:
        return self.served.pages.facts(self.context, self.identity.role)

    def acting_as(self, identity: Identity) -> "Visit":
        """For a route that has checked a signature."""
        return replace(self, _identity=identity, session=None)

    def may(self, given: Input) -> bool:
        try:
            permissions.permitted(self.identity, given, self.context)
        except Denied:
            return False
        return True

    def look_up(self, given: Input) -> OperationResult:
        """Execute what changes nothing: a look-up or a preview."""
        if not permissions.only_reads(given):
            raise Denied(f"`{given.operation.name}` records something with these fields. Send it as a POST.")
        if given.operation.is_long:
            return _result_of(self.start(given, secrets.token_hex(), _LOOK_UP_SECONDS))
        who, given = self.identity, permissions.permitted(self.identity, given, self.context)
        with calling(Caller(self.home.root, who.name, verified=who.verified), self.context) as call:
            result = call.execute(given)
            # Some lines are read from stored files only now, under the call's lease. A query's could be millions.
            lines = result.lines if isinstance(given, Query) else list(result.lines)
            return self._as_seen(replace(result, lines=lines), given)

    def start(self, given: Input, key: str, wait: float = 0) -> Task:
        """The same `key` and input start nothing new, so a double tap or a retry does no harm."""
        given = permissions.permitted(self.identity, given, self.context)
        return self.task(self.served.tasks.start(given, self.identity, key), wait)

    def task(self, task_id: str, wait: float = 0) -> Task:
        """Return it, after waiting up to so many seconds for it to end."""
        task = self.served.tasks.read(task_id)
        given = OPERATIONS[task.operation].bind(task.values)
        # It is shown to whoever would have got the same result by asking for it.
        allowed = permissions.permitted(self.identity, given, self.context)
        if vars(allowed) != vars(given):
            raise Denied(f"This task's result can show more than the role {self.identity.role} may read.")
        task = self.served.tasks.read(task_id, wait) if task.is_running else task
        if self.sees_all_tables:
            return task
        if task.is_running or task.error:
            return replace(
                task, progress="Working", error=task.error and self.facts.redaction.in_notes.masked(task.error)
            )
        seen = self._as_seen(OperationResult(task.value, task.lines, task.status), given)
        return replace(task, value=seen.value, lines=list(seen.lines), actions={})

    def _as_seen(self, result: OperationResult, given: Input) -> OperationResult:
        return (
            result if self.sees_all_tables else limited_roles.cut_down(result, self.identity.role, given, self.context)
        )

    def page(self, template: str, /, **values: object) -> HTMLResponse:
        with leases.reading(self.context):
            return HTMLResponse(self.served.pages.render(self.context, self.identity.role, template, values, self))


def _result_of(task: Task) -> OperationResult:
    if task.is_running:
        raise TidegateError(f"`{task.operation}` is still at work. Its result will be at /task-{task.id}.")
    if task.error:
        raise (Refusal if task.status is ExitStatus.REFUSED else TidegateError)(task.error)
    # Whoever is recording next actions gets these too.
    for action in task.actions.values():
        str(action)
    return OperationResult(task.value, task.lines, task.status)


def _admit(request: Request) -> Visit:
    served: ServedProject = request.app.state.served
    try:
        context = served.context()
    except (TidegateError, OSError) as error:
        # It can quote the settings, and nobody is known yet.
        request.app.state.log.error("%s", error)
        message = "The settings or the ledger cannot be read. The console's log says why."
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, message) from None
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    # No other site can make a browser send a token, so the API needs no defence against forged requests.
    session = None if scheme or request.url.path.startswith("/api/") else request.cookies.get(cookie_name(request))
    secret = token.strip() if scheme.lower() == "bearer" else session
    with context.ledger.read() as tx:
        found = credentials.valid(tx, credentials.having(secret)) if secret else []
    kinds = {CredentialKind.TOKEN}
    if session:
        kinds = {CredentialKind.TOKEN_SESSION}
        kinds |= {CredentialKind.LINK_SESSION} if served.sign_in_code else set()
        kinds |= {CredentialKind.OIDC_SESSION} if context.home.settings.console.oidc else set()
    credential = next((each for each in found if each.kind in kinds), None)
    # By name where there is one, so that strangers behind the same proxy cannot shut people out.
    counted = ("name", credential.name) if credential else ("address", request.client.host if request.client else "")
    most = context.home.settings.console.requests_per_minute
    if not served.limiter.hit(RateLimitItemPerMinute(most), *counted):
        message = f"More than {most:,} requests in a minute. Wait, or raise `console.requests_per_minute`."
        raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message, {"Retry-After": "60"})
    visit = Visit(request, served, context, None, session if credential else None)
    try:
        return replace(visit, _identity=identity_of(credential, context.home.settings) if credential else None)
    except Denied as denied:
        # They must still be able to sign in as someone else.
        request.state.denied = denied
        return visit


def needing(right: Right | None) -> Callable[[Request], Coroutine[Any, Any, Visit]]:
    async def admitted(request: Request) -> Visit:
        visit = await run_in_threadpool(_admit, request)
        request.state.visit = visit
        if right is None:
            return visit
        if denied := getattr(request.state, "denied", None):
            raise denied
        permissions.require(visit.identity, right, "This")
        if visit.session and request.method not in ("GET", "HEAD"):
            sent = str((await request.form()).get("csrf", ""))
            if not hmac.compare_digest(sent.encode(errors="replace"), visit.csrf.encode()):
                raise Denied("This form is from another site or an earlier sign-in. Load its page again.")
        return visit

    return admitted


Reader = Annotated[Visit, Depends(needing(Right.READ))]
Responder = Annotated[Visit, Depends(needing(Right.RESPOND))]
# For a route that checks a signature or a secret itself.
Anyone = Annotated[Visit, Depends(needing(None))]
