"""Signing in with the printed link, a token or an OIDC provider, and signing out."""

import hmac
import re
from dataclasses import replace
from http import HTTPStatus
from typing import Annotated, Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Form, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, Response
from joserfc.errors import JoseError

from tidegate import clock
from tidegate.frontends.console.identity import Denied, identity_of
from tidegate.frontends.console.plain_pages import plain_page
from tidegate.frontends.console.visits import Anyone, Reader, Visit, cookie_name
from tidegate.project.settings.console import Oidc, Right
from tidegate.storage import credentials
from tidegate.storage.context import current_actor
from tidegate.storage.credentials import Credential, CredentialKind
from tidegate.storage.records import audit_log

router = APIRouter(include_in_schema=False)
PATH, CALLBACK = "/sign-in", "/sign-in/callback"
_Next = Annotated[str, Query(alias="next")]


def _own_page(address: str) -> str:
    """A link to sign in must not lead on to another site."""
    return address if re.fullmatch(r"/(\w[\w.~%-]*)?(\?[!-\[\]-~]*)?", address, re.ASCII) else "/"


def _form(visit: Visit, then: str, problem: str = "") -> Response:
    ways = {"has_oidc": bool(visit.home.settings.console.oidc), "has_link": bool(visit.served.sign_in_code)}
    status = HTTPStatus.UNAUTHORIZED if problem else HTTPStatus.OK
    return plain_page("console/sign_in.html", status, then=_own_page(then), problem=problem, **ways)


def _session(visit: Visit, kind: CredentialKind, name: str, right: Right = Right.READ) -> Credential:
    now = clock.now()
    return Credential(kind, name, right, name, now, now + visit.home.settings.console.session_length)


def _signed_in(visit: Visit, session: Credential, then: str) -> Response:
    settings = visit.home.settings
    visit = visit.acting_as(identity_of(session, settings))
    with visit.context.ledger.write() as tx:
        secret = credentials.issue(tx, session)
        audit_log.append(tx, visit.context, "signed in", "the console", facts={"can": visit.identity.right})
    response = RedirectResponse(_own_page(then), HTTPStatus.SEE_OTHER)
    response.set_cookie(
        cookie_name(visit.request),
        secret,
        max_age=int(settings.console.session_length.total_seconds()),
        secure=visit.request.url.scheme == "https" or (settings.console.address or "").startswith("https:"),
        httponly=True,
    )
    return response


@router.get(PATH)
def sign_in(visit: Anyone, then: _Next = "/", code: str | None = None) -> Response:
    if code is None:
        return _form(visit, then)
    own = visit.served.sign_in_code
    if not own or not hmac.compare_digest(code.encode(errors="replace"), own.encode()):
        return _form(
            visit, then, "This link is from an earlier start of the console. Use the one that it printed last."
        )
    return _signed_in(visit, _session(visit, CredentialKind.LINK_SESSION, current_actor(), Right.ADMIN), then)


@router.post(PATH)
def sign_in_with_token(visit: Anyone, token: Annotated[str, Form()] = "", then: _Next = "/") -> Response:
    with visit.context.ledger.read() as tx:
        found = credentials.valid(tx, credentials.having(token.strip()))
    if not found or found[0].kind is not CredentialKind.TOKEN:
        return _form(visit, then, "This token is unknown, expired or revoked. Ask an admin for a new one.")
    # Under the token's name, it is revoked with the token.
    session = _session(visit, CredentialKind.TOKEN_SESSION, found[0].name, found[0].can)
    expires = min(filter(None, (session.expires_at, found[0].expires_at)))
    return _signed_in(visit, replace(session, expires_at=expires, role=found[0].role, teams=found[0].teams), then)


def _provider(visit: Visit) -> tuple[Oidc, Any]:
    if not (oidc := visit.home.settings.console.oidc):
        raise HTTPException(HTTPStatus.NOT_FOUND, "No provider is set. Add `console.oidc` to tidegate.yaml.")
    return oidc, OAuth().register(
        "provider",
        client_id=oidc.client_id,
        client_secret=oidc.client_secret,
        server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": oidc.scopes, "code_challenge_method": "S256", "timeout": 20},
    )


def _unreachable(error: Exception) -> HTTPException:
    message = f"The sign-in provider gave no usable answer ({type(error).__name__}). Try again, or use a token."
    return HTTPException(HTTPStatus.BAD_GATEWAY, message)


@router.get(f"{PATH}/oidc")
async def go_to_provider(visit: Anyone, then: _Next = "/") -> Response:
    request, (_, provider) = visit.request, _provider(visit)
    request.session["next"] = then
    base = visit.home.settings.console.address or str(request.base_url).rstrip("/")
    try:
        response: Response = await provider.authorize_redirect(request, base + CALLBACK)
    except (httpx2.HTTPError, ValueError) as error:
        raise _unreachable(error) from None
    return response


@router.get(CALLBACK)
async def return_from_provider(visit: Anyone) -> Response:
    request, (oidc, provider) = visit.request, _provider(visit)
    then = request.session.pop("next", "/")
    try:
        token = await provider.authorize_access_token(request)
        # Authlib gives these once it has checked the ID token's signature, issuer, audience, nonce and expiry.
        if not (claims := token.get("userinfo")) or "id_token" not in token:
            raise Denied("The provider sent no ID token. Keep `openid` in `console.oidc.scopes`.")
        if oidc.groups_claim not in claims and (await provider.load_server_metadata()).get("userinfo_endpoint"):
            more = await provider.userinfo(token=token)
            claims = {**more, **claims} if more.get("sub") == claims["sub"] else claims
    except (AuthlibBaseError, JoseError) as error:
        return _form(visit, then, f"The sign-in did not go through ({error.error}). Try again.")
    except (httpx2.HTTPError, ValueError) as error:
        raise _unreachable(error) from None
    session = replace(_session(visit, CredentialKind.OIDC_SESSION, name_in(claims)), groups=groups_in(claims, oidc))
    return await run_in_threadpool(_signed_in, visit, session, then)


def name_in(claims: dict[str, Any]) -> str:
    """Some providers let people type any address, and say so. Others check each, and send no such claim."""
    is_checked = str(claims.get("email_verified", True)).lower() == "true"
    return str(claims["email"] if is_checked and claims.get("email") else claims["sub"])


def groups_in(claims: dict[str, Any], oidc: Oidc) -> list[str]:
    groups = claims.get(oidc.groups_claim) or []
    return list(map(str, groups)) if isinstance(groups, list) else [str(groups)]


@router.post("/sign-out")
def sign_out(visit: Reader) -> Response:
    if visit.session:
        with visit.context.ledger.write() as tx:
            credentials.revoke(tx, credentials.having(visit.session))
            audit_log.append(tx, visit.context, "signed out", "the console")
    response = RedirectResponse(PATH, HTTPStatus.SEE_OTHER)
    response.delete_cookie(cookie_name(visit.request))
    return response


@router.get("/account")
def account(visit: Reader) -> Response:
    return visit.page("console/account.html")
