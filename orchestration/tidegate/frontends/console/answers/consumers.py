"""The page behind a consumer's signed link, and its sign-off."""

from dataclasses import replace
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, HTTPException
from fastapi.responses import RedirectResponse, Response

from tidegate.alerts import links
from tidegate.alerts.messages import one_line
from tidegate.alerts.sending import send_due
from tidegate.alerts.writer import local_time
from tidegate.errors import TidegateError
from tidegate.frontends.console.plain_pages import plain_page
from tidegate.frontends.console.visits import Anyone
from tidegate.incidents.consumers import notices
from tidegate.incidents.consumers.copy_exposure import copy_exposures
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.lifecycle import recording, tracking
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.quality.lineage.impact.results import Reader
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import IncidentState, Topic

router = APIRouter(include_in_schema=False)
_PATH = f"/{links.SIGNED_PAGE}/{{token}}/open"
_NOT_OURS = "This link is not valid", "Open it from the notice again, and check that none of it was cut off."


class _Unusable(Exception):
    def __init__(self, status: HTTPStatus, title: str, message: str) -> None:
        self.page = plain_page("console/answers/unusable_link.html", status, title=title, message=message)


def _opened(context: Context, token: str) -> tuple[Case, Reader]:
    """Return what the link is for, if that is still how things stand."""
    try:
        claims = links.claims_of(context, token)
    except links.ExpiredLink as expired:
        raise _Unusable(HTTPStatus.GONE, "This link has expired", str(expired)) from None
    if claims is None:
        raise _Unusable(HTTPStatus.FORBIDDEN, *_NOT_OURS)
    number, _, name, *_ = claims
    case = read_case(context, number)
    if case.incident.state is IncidentState.DISMISSED:
        raise _Unusable(HTTPStatus.GONE, f"Incident {number} is dismissed", "There is nothing for you to do.")
    reader = next((each for each in reversed(case.reach.readers) if each.name == name), None)
    if reader is None or claims != notices.link_claims(case, name, reader.owner):
        advice = f"Things have changed for {name} since it was sent. Use the link in the newest notice."
        raise _Unusable(HTTPStatus.GONE, "This link is out of date", advice)
    return case, reader


def _page(context: Context, token: str) -> Response:
    case, reader = _opened(context, token)
    exposure = next(each for each in copy_exposures(context, case) if each.name == reader.name)
    agreed = case.said_since_correction(Topic.AGREED).get(reader.name) if case.correction.done else None
    is_open = case.incident.state is IncidentState.OPEN
    is_retried = reader.name in case.said_since_correction(Topic.RETRIED)
    return plain_page(
        "console/answers/notice.html",
        reader=reader,
        title=case.incident.title,
        account=notices.account(context, case, reader, exposure),
        is_clear=exposure.is_clear,
        agreed=agreed and f"{local_time(context, agreed.at)}: {agreed.text}",
        is_retried=is_retried,
        is_open=is_open,
        may_sign=case.correction.done and is_open and not (agreed and is_retried),
    )


@router.get(_PATH)
def show(visit: Anyone, token: str) -> Response:
    try:
        return _page(with_added_copies(visit.context), token)
    except _Unusable as unusable:
        return unusable.page
    except TidegateError as error:
        # Its words can name other tables and files.
        visit.request.app.state.log.error("%s", error)
        raise HTTPException(
            HTTPStatus.SERVICE_UNAVAILABLE, "This cannot be shown now. Tell whoever is on call."
        ) from None


@router.post(_PATH)
def sign_off(
    visit: Anyone,
    token: str,
    afterwards: BackgroundTasks,
    name: Annotated[str, Form(max_length=100, pattern=r"\S")],
    retried: Annotated[bool, Form()] = False,
    note: Annotated[str, Form(max_length=1000)] = "",
) -> Response:
    try:
        case, reader = _opened(visit.context, token)
    except _Unusable as unusable:
        return unusable.page
    if not case.correction.done or case.incident.state is not IncidentState.OPEN:
        return _Unusable(HTTPStatus.CONFLICT, "There is nothing to sign off", "Nothing was recorded.").page
    # The link proves the team that it was sent to. The name is only what they typed.
    context = replace(visit.context, actor=reader.owner or reader.name, verified="signed link")
    reason = one_line(" ".join(f"Signed by link, under the name {name.strip()}. {note}".split()))
    new = {topic: reader.name not in case.said_since_correction(topic) for topic in (Topic.RETRIED, Topic.AGREED)}
    recording.sign_off_on(
        context, case, reader.name, retried=retried and new[Topic.RETRIED], agreed=new[Topic.AGREED], reason=reason
    )
    afterwards.add_task(_follow_up, replace(context, actor="console", verified=""), case.incident.id)
    return RedirectResponse(f"{_PATH.format(token=token)}#sign-off", HTTPStatus.SEE_OTHER)


def _follow_up(context: Context, number: int) -> None:
    with leases.reading(context):
        tracking.bring_up_to_date(context, read_case(context, number))
        send_due(context)
    context.ledger.close()
