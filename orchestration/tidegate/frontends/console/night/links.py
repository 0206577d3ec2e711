"""Where the console takes someone for a next action, and what its button says."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from tidegate.frontends.console.permissions import SERVED, offered
from tidegate.frontends.web.formats import address
from tidegate.next_action import NextAction, Placeholder
from tidegate.operations.operation import Operation

# Any other is called by its command. A field in braces is left out while it has no value.
_LABELS = {
    "alert ack": "Acknowledge",
    "alert snooze": "Snooze",
    "alert show": "Alert {alert}",
    "backfill": "Rebuild {product}",
    "breach assess": "Assess the breach",
    "breach decide": "Decide on the breach",
    "deliver": "Write the copies",
    "drift accept": "Accept the shift",
    "explain": "Explain {column}",
    "hold": "Hold {product}",
    "incident assign": "Assign a role",
    "incident cause": "Record the cause",
    "incident close": "Verify and close",
    "incident contain": "Contain it: {choice}",
    "incident dismiss": "Dismiss it",
    "incident done": "Finish the step {step}",
    "incident irreversible": "Record what cannot be undone",
    "incident next": "Incident {incident}",
    "incident note": "Add a note",
    "incident open": "Open an incident",
    "incident reopen": "Reopen it",
    "incident retried": "Record the retry",
    "incident review": "Record the answer",
    "incident run": "Go on with the playbook",
    "incident show": "Incident {incident}",
    "incident sign-off": "Record the sign-off",
    "incident unknown": "Give it an owner",
    "incident update": "Change the severity",
    "incident widen": "Widen the incident",
    "monitor fault": "It is a real fault",
    "monitor normal": "It is the new normal",
    "monitor once": "It was expected, once",
    "quarantine add": "Quarantine a batch",
    "quarantine reject": "Reject the batch",
    "quarantine release": "Accept the batch",
    "quarantine show": "See batch {batch}",
    "resend": "Decide for {copy_name}",
    "resume": "Lift the hold",
    "rollback": "Roll back {product}",
    "run": "Run now",
    "sla": "See the service levels",
    "status": "See the status",
    "suspect": "Label it suspect",
    "withdraw": "Withdraw {product}",
}
# What a switch turns an operation into.
_SWITCHED = {
    ("publish", "discard"): "Discard the restatement",
    ("suspect", "lift"): "Lift the label suspect",
    ("incident done", "skip"): "Pass over the step {step}",
}


@dataclass(frozen=True)
class Link:
    label: str
    href: str
    note: str = ""


def label_of(operation: Operation, values: Mapping[str, object]) -> str:
    name = operation.name
    switched = (label for (own, switch), label in _SWITCHED.items() if own == name and _is_on(values.get(switch)))
    written = next(switched, None) or _LABELS.get(name, name.capitalize())
    return re.sub(r"\{(\w+)\}", lambda field: str(values.get(field[1]) or ""), written).rstrip(": ")


def _is_on(value: object) -> bool:
    return value in (True, "true")


def values_of(action: NextAction) -> dict[str, object]:
    """What the reader has to fill in is empty. What the console does not offer is left out."""
    operation = SERVED[action.operation]
    names = {each.name for each in offered(operation)}
    return {
        name: "" if any(isinstance(each, Placeholder) for each in as_list(value)) else value
        for name, value in operation.values_of(action).items()
        if name in names
    }


def as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def form_address(operation: Operation, values: Mapping[str, object]) -> str:
    pairs = [(name, as_text(each)) for name, value in values.items() for each in as_list(value) if each is not None]
    return f"do-{operation.name.replace(' ', '_')}?{urlencode(pairs)}".rstrip("?")


def address_of(operation: Operation, values: Mapping[str, object]) -> str:
    """A look-up that has a page of its own leads there."""
    given = {name: value for name, value in values.items() if value not in ("", None)}
    match operation.name, given:
        case "quarantine show", {"batch": number, **rest} if not rest:
            return f"batch-{number}"
        case "alert show", {"alert": number}:
            return f"alert-{number}"
        case "incident show" | "incident next", {"incident": number}:
            return address("incident", number)
        case "postmortem", {"incident": number}:
            return address("postmortem", number)
        case "status", {"product": name, **rest} if not rest:
            return address("table", name)
        case "status", _ if not given:
            return "./"
    return form_address(operation, values)


def link_to(action: NextAction, label: str = "", note: str = "") -> Link:
    operation, values = SERVED[action.operation], values_of(action)
    if not label:
        label = label_of(operation, values)
        # Two buttons side by side often differ in one switch alone.
        switches = [flag for flag, value in action.options.items() if value is True and flag != "--help"]
        if switches and label == label_of(operation, {name: v for name, v in values.items() if v is not True}):
            label += f": {', '.join(flag.removeprefix('--').replace('-', ' ') for flag in switches)}"
    return Link(label, address_of(operation, values), note)


def read_command(command: str) -> NextAction | None:
    """Read back a command that was stored as text, in an alert or a playbook. None if the console has no such one."""
    try:
        program, *words = shlex.split(command)
    except ValueError:
        return None
    name = next((name for name in (" ".join(words[:2]), " ".join(words[:1])) if name in SERVED), None)
    if program != "tidegate" or name is None:
        return None
    switches = {
        flag for each in SERVED[name].parameters if each.type is bool for pair in each.flags for flag in pair.split("/")
    }
    rest = (Placeholder(word) if re.fullmatch(r"[A-Z]+", word) else word for word in words[len(name.split()) :])
    arguments, options = [], dict[str, object]()
    for word in rest:
        if word.startswith("--"):
            options[word.removeprefix("--")] = word in {*switches, "--help"} or next(rest, Placeholder())
        else:
            arguments.append(word)
    action = NextAction(name, *arguments, **options)
    try:
        SERVED[name].values_of(action)
    except (KeyError, ValueError):
        return None
    return action
