"""Any operation's form, carrying it out, and its progress and result."""

import secrets
from collections.abc import Sequence
from http import HTTPStatus

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from tidegate.errors import TidegateError
from tidegate.frontends.console import permissions
from tidegate.frontends.console.identity import Denied
from tidegate.frontends.console.night import forms, links
from tidegate.frontends.console.night.forms import Form, Step
from tidegate.frontends.console.night.links import Link
from tidegate.frontends.console.night.panels import Panels
from tidegate.frontends.console.tasks import Task
from tidegate.frontends.console.visits import Reader, Responder, Visit
from tidegate.next_action import NextAction, recording
from tidegate.operations.definitions.incidents import RecordCause
from tidegate.operations.operation import Effect
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import Topic

router = APIRouter(include_in_schema=False)
# How long a request waits for a result before it shows the progress, and for a step that others have to follow.
_BRIEFLY, _FOR_A_STEP = 1.5, 50
_UNSEEN = "Nothing has been done yet. Read what it would change, and then confirm."
_CHANGED = "What it would change is no longer what you were shown, so it was not done. Read it again."
# What these let through is published by the next run.
_THEN_RUN = ("quarantine release", "quarantine reject", "waive", "drift accept")


@router.get("/do-{name}")
def form_page(visit: Reader, name: str) -> HTMLResponse:
    """Opening it changes nothing. A look-up is answered as soon as it has all that it needs."""
    asked = [(field, value) for field, value in visit.request.query_params.multi_items() if field != "preview"]
    step, panels = forms.read_step(forms.served(name), asked), Panels(visit)
    given = step.draft()
    if given:
        permissions.permitted(visit.identity, given, visit.context)
    elif not panels.may(step):
        raise Denied(f"{visit.identity.name} may not ask for `{step.operation.name}`. Ask an admin.")
    if step.operation.effect is not Effect.READS or (given and not permissions.only_reads(given)):
        return _confirmation(visit, [step])
    result, lines = None, list[str]()
    with recording() as actions:
        try:
            lines = list((result := visit.look_up(step.bind())).lines) if given else []
        except Denied:
            raise
        except TidegateError as error:
            lines = [str(error)]
    values = {"step": step, "said": panels.said(lines, actions), "is_fine": not given or (result and not result.status)}
    if result and step.operation.name == "explain" and (total := result.value.get("total")):
        offered = [(each["text"], _offered(panels, each["operation"], each["values"])) for each in total["offers"]]
        return visit.page("console/explain.html", **values, total=total, offered=offered)
    return visit.page("console/look_up.html", **values)


def _offered(panels: Panels, name: str, values: dict[str, object]) -> Form | None:
    operation = forms.served(name)
    change = Link("Change the details", links.form_address(operation, values))
    step = Step(operation, values, ("title", "failure"), instead=[change])
    if isinstance(number := values.get("incident"), int):
        with panels.visit.context.ledger.read() as tx:
            has_cause = bool(incidents.timeline(tx, number, Topic.ROOT_CAUSE))
        if not has_cause:
            cause = Step(RecordCause.operation, {"incident": number}, ["text"])
            return panels.form(step, cause, label="Widen it, and record the cause")
    return panels.form(step)


def _confirmation(visit: Visit, steps: Sequence[Step], notice: str = "") -> HTMLResponse:
    panels = Panels(visit)
    whole = [Step(each.operation, each.values, heading=each.label if steps[1:] else "") for each in steps]
    form = Form(steps[-1].label, [(step, panels.effect(step)) for step in whole], secrets.token_hex(16))
    return visit.page("console/form.html", form=form, notice=notice)


@router.post("/do")
async def carry_out(visit: Responder) -> Response:
    pairs = [(name, value) for name, value in (await visit.request.form()).multi_items() if isinstance(value, str)]
    return await run_in_threadpool(_carry_out, visit, forms.read_posted(pairs), dict(pairs).get("key", ""))


def _carry_out(visit: Visit, posted: list[tuple[Step, str]], key: str) -> Response:
    steps = [step for step, _ in posted]
    try:
        inputs = [permissions.permitted(visit.identity, step.bind(), visit.context) for step in steps]
    except Denied:
        raise
    except TidegateError as error:
        return _again(visit, steps, str(error), HTTPStatus.UNPROCESSABLE_ENTITY)
    for position, (given, (step, shown)) in enumerate(zip(inputs, posted, strict=True)):
        effect = Panels(visit).effect(step)
        # Asked last: the first of two taps may change the effect while the second works it out.
        if (effect.problem or effect.digest != shown) and not visit.served.tasks.has_started(
            given, visit.identity, key
        ):
            notice = "It cannot be done as it stands." if effect.problem else _CHANGED if shown else _UNSEEN
            return _again(visit, steps[position:], notice, HTTPStatus.CONFLICT)
        task = visit.start(given, key, _FOR_A_STEP if steps[position + 1 :] else _BRIEFLY)
        if task.is_running and steps[position + 1 :]:
            notice = f"“{step.label}” is still at work, so what follows it has not been done. Confirm it in a minute."
            return _again(visit, steps[position + 1 :], notice, HTTPStatus.CONFLICT)
        if task.status:
            break
    return RedirectResponse(f"task-{task.id}", HTTPStatus.SEE_OTHER)


def _again(visit: Visit, steps: Sequence[Step], notice: str, status: HTTPStatus) -> HTMLResponse:
    page = _confirmation(visit, steps, notice)
    page.status_code = status
    return page


@router.get("/task-{task_id}")
def task_page(visit: Reader, task_id: str) -> HTMLResponse:
    task, panels = visit.task(task_id, _BRIEFLY), Panels(visit)
    operation = forms.served(task.operation)
    offered = {each.name: each.default for each in permissions.offered(operation)}
    values = {
        name: value for name, value in task.values.items() if name in offered and value not in (offered[name], [])
    }
    return visit.page(
        "console/task.html",
        task=task,
        step=Step(operation, values),
        said=panels.said([task.error] if task.error else task.lines, task.actions),
        again=links.form_address(operation, values),
        incident=None if task.is_running else _incident_of(task),
        then=panels.links(NextAction("run")) if task.operation in _THEN_RUN and not task.status else [],
    )


def _incident_of(task: Task) -> int | None:
    number: int | None = task.values.get("incident")
    return task.value.get("id") if task.operation == "incident open" and task.value else number
