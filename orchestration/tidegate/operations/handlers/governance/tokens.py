"""Making, listing and revoking tokens."""

import re

from tidegate import clock, prose
from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.operations.definitions.tokens import CreateToken, ListTokens, RevokeToken
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.project.settings.console import Right
from tidegate.project.settings.routes import read_duration
from tidegate.storage import credentials
from tidegate.storage.credentials import Credential, CredentialKind
from tidegate.storage.records import audit_log

_SHOWN = ("name", "kind", "can", "role", "teams", "created_by", "expires_at")


def _view(credential: Credential) -> dict[str, object]:
    return {name: getattr(credential, name) for name in _SHOWN}


def create(call: Call, given: CreateToken) -> OperationResult:
    context, name, now = call.context, given.name, clock.now()
    # Without an @, it cannot pass for a person who signed in.
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise TidegateError(f"{prose.quoted(name)} is no name for a token. Use letters, digits, spaces, . _ and -.")
    if given.role is not None:
        context.home.settings.access.role(given.role)
        if given.can is Right.ADMIN:
            raise TidegateError("An admin can unmask any value, so a role would not hold. Drop --role, or lower --can.")
    try:
        expires = None if given.expires == "never" else now + read_duration(given.expires)
    except ValueError as error:
        raise TidegateError(f"--expires {given.expires} is no length. {error}, or `never`.") from None
    token = Credential(CredentialKind.TOKEN, name, given.can, context.actor, now, expires, given.role, given.teams)
    with context.ledger.write() as tx:
        if credentials.valid(tx, credentials.named(name)):
            raise TidegateError(f"The name {name} is in use. Choose another, or: {NextAction('token revoke', name)}")
        secret = credentials.issue(tx, token)
        audit_log.append(tx, context, "created a token", name, facts={"can": given.can, "role": given.role})
    lasting = f"expires at {prose.utc(expires)}" if expires else "never expires"
    said = f"It has the right {given.can}, and {lasting}. It is not shown again."
    return OperationResult({"token": secret, **_view(token)}, [secret, said])


def list_valid(call: Call, given: ListTokens) -> OperationResult:
    with call.context.ledger.read() as tx:
        found = credentials.valid(tx)
    rows = [
        (each.name, each.kind, each.can, each.role, prose.utc(each.expires_at) if each.expires_at else "never")
        for each in found
    ]
    lines = table(("name", "kind", "can", "role", "expires"), rows)
    return OperationResult(list(map(_view, found)), lines if rows else ["There is no token, and nobody is signed in."])


def revoke(call: Call, given: RevokeToken) -> OperationResult:
    context, name = call.context, given.name
    with context.ledger.write() as tx:
        if not (ended := credentials.revoke(tx, credentials.named(name))):
            known = {each.name for each in credentials.valid(tx)}
            raise TidegateError(f"{name} has no valid token or session. {suggest(name, known)}")
        audit_log.append(tx, context, "revoked tokens and sessions", name, rows=ended)
    return OperationResult({"name": name, "revoked": ended}, [f"Every token and session of {name} is revoked."])
