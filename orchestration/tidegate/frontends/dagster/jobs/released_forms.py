"""Where a released job's form differs from its operation's input. A new operation needs nothing here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from tidegate.frontends.dagster.jobs.forms import choices, optional
from tidegate.operations.definitions.incidents import NoteKind
from tidegate.project.settings.incidents import BreachKind, Exemption, IncidentRole, Risk

Values = dict[str, Any]
# Operations by name, each with its values, to be executed in turn.
Calls = Iterator[tuple[str, Values]]


@dataclass(frozen=True)
class ReleasedForm:
    # Fields that it adds or replaces. None takes one away.
    fields: Mapping[str, dg.Field | None] = field(default_factory=dict)
    calls: Callable[[Values], Calls] | None = None


def _backfill(form: Values) -> Calls:
    yield "backfill", form | {"no_publish": not form["publish"]}


def _show(form: Values) -> Calls:
    yield from (("incident show", form), ("incident next", form))


def _note(form: Values) -> Calls:
    yield "incident cause" if form["kind"] == "root cause" else "incident note", form


def _update(form: Values) -> Calls:
    yield from (("incident assign", form | {"role": role, "holder": form[role]}) for role in IncidentRole if form[role])
    yield "incident update", form | {"severity": None if form["severity"] is None else f"SEV{form['severity']}"}


def _playbook(form: Values) -> Calls:
    if form["task_done"] and not form["preview"]:
        yield "incident done", form | {"step": form["task_done"]}
    yield "incident run", form


def _sign_off(form: Values) -> Calls:
    if not (form["agreed"] or form["retried"]):
        raise dg.Failure("There is nothing to record. Set `retried`, `agreed` or both.", allow_retries=False)
    yield "incident sign-off" if form["agreed"] else "incident retried", form


def _assess(form: Values) -> Calls:
    kinds, aware = [kind for kind in BreachKind if form[kind]], form["aware_at"] or None
    aware = f"{aware}T00:00" if aware and ":" not in aware else aware
    yield "breach assess", form | {"kind": kinds, "not_a_breach": not kinds, "aware_at": aware}


def _decide(form: Values) -> Calls:
    unset = {"risk": "undecided", "exemption": "none", "authority_at": "", "people_at": ""}
    yield "breach decide", form | {name: None for name, word in unset.items() if form[name] == word}


_PREVIEW = {"preview": optional(dg.BoolSource, "Only log what would change. Launch again with false to do it.", True)}
RELEASED_FORMS = {
    "roll_back": ReleasedForm(_PREVIEW),
    "withdraw": ReleasedForm(_PREVIEW),
    "backfill": ReleasedForm(
        {"no_publish": None, "publish": optional(dg.BoolSource, "With false, stop at an audited candidate.", True)},
        _backfill,
    ),
    "quarantine_batch": ReleasedForm(
        {"batch": dg.Field(dg.IntSource, description="The batch's number."), "partition": None},
        lambda form: iter([("quarantine add", form | {"batch": str(form["batch"])})]),
    ),
    "lift_suspicion": ReleasedForm(
        {"lift": None, "incident": None}, lambda form: iter([("suspect", form | {"lift": True})])
    ),
    "discard_restatement": ReleasedForm({"discard": None}, lambda form: iter([("publish", form | {"discard": True})])),
    "show_incident": ReleasedForm(calls=_show),
    "note_incident": ReleasedForm({"kind": dg.Field(choices(*map(str, NoteKind), "root cause"), "observation")}, _note),
    "update_incident": ReleasedForm(
        {"severity": optional(dg.IntSource, "1 to 4. Lowering it needs a reason.")}
        | {str(role): optional(dg.StringSource, "Who has this role.") for role in IncidentRole},
        _update,
    ),
    "run_playbook": ReleasedForm(
        _PREVIEW | {"task_done": optional(dg.StringSource, "The id of a task that you have done.")}, _playbook
    ),
    "sign_off": ReleasedForm(
        {"agreed": optional(dg.BoolSource, "Its owner agrees with the correction.", True)}, _sign_off
    ),
    "assess_breach": ReleasedForm(
        {"kind": None, "not_a_breach": None}
        | {
            str(kind): dg.Field(dg.BoolSource, description="If all three are false, it is no breach.")
            for kind in BreachKind
        },
        _assess,
    ),
    "decide_breach": ReleasedForm(
        {
            "risk": optional(choices("undecided", *map(str, Risk)), "To the people concerned.", "undecided"),
            "exemption": optional(
                choices("none", *map(str, Exemption)), "Why they are not told, at a high risk.", "none"
            ),
        },
        _decide,
    ),
}
# Jobs for one use of an operation that has another job too: the operation, and the job's description.
SECOND_JOBS = {
    "lift_suspicion": ("suspect", "Take off a `suspect` label that a person put on."),
    "discard_restatement": ("publish", "Drop a waiting restatement."),
}
# Its findings are its purpose, and no failure.
NEVER_REFUSED = ("drill_all",)
