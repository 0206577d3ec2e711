"""`finding`: which control failed and how, and the actions that repair it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import clock
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.incident_record import Number, Text
from tidegate.frontends.cli.output import Output
from tidegate.project.settings.incidents import ActionKind, Control, FailureMode

if TYPE_CHECKING:
    from tidegate.storage.records.findings import ControlFinding

Which = Annotated[int, typer.Argument(metavar="FINDING", help="The finding's number, which its action shares.")]


def _lines(found: "Sequence[ControlFinding]") -> Iterator[str]:
    for each in found:
        yield f"Finding {each.id}, of incident {each.incident_id}: {each.control} {each.failure_mode}. {each.text}"
        if each.action and each.action_due:
            state = "done" if each.done_at else "overdue" if each.action_due < clock.now().date() else "open"
            yield f"  To {each.action_kind}: {each.action} ({each.action_owner}, by {each.action_due}, {state})"


def list_findings(
    number: Annotated[int | None, typer.Argument(metavar="ID", help="An incident. Default: all open actions.")] = None,
    project: Folder = None,
) -> Output:
    """List an incident's findings, those that its record proposes, and its review's agenda.

    Example: tidegate finding list 3
    """
    from tidegate.incidents.facts.case import read_case
    from tidegate.incidents.review.findings import still_proposed
    from tidegate.incidents.review.schedule import review_of
    from tidegate.storage.records import findings

    context = opened(project)
    if number is None:
        with context.ledger.read() as tx:
            found = [each for each in findings.find(tx) if each.is_open]
        return Output({"findings": list(map(asdict, found))}, [*_lines(found)] or ["No action is open."])
    case = read_case(context, number)
    with context.ledger.read() as tx:
        found, proposed = findings.of_incident(tx, number), still_proposed(tx, context, case)
    review = review_of(context, case)
    lines = [*_lines(found), *(f"Proposed, {p.key}: {p.control} {p.failure_mode}. {p.text}" for p in proposed)]
    lines += [f"To accept them all, or some by name: tidegate finding accept {number}"] if proposed else []
    value = {"findings": list(map(asdict, found)), "proposed": list(map(asdict, proposed)), "review": asdict(review)}
    return Output(value, [*lines, "\n  ".join(review.lines())])


def accept(
    number: Number,
    names: Annotated[list[str] | None, typer.Argument(help="The proposals. Default: all.")] = None,
    project: Folder = None,
) -> Output:
    """Accept the findings that an incident's record proposes.

    Example: tidegate finding accept 3
    """
    from tidegate.incidents.review import findings

    found = findings.accept(opened(project), number, names or ())
    return Output(list(map(asdict, found)), [*_lines(found)] or ["Nothing more is proposed."])


def add(
    number: Number,
    text: Text,
    control: Annotated[Control, typer.Option()],
    failure_mode: Annotated[FailureMode, typer.Option()],
    project: Folder = None,
) -> Output:
    """Record a finding of your own.

    Example: tidegate finding add 3 "Nothing checks the currency" --control source_contract --failure-mode missing
    """
    from tidegate.incidents.review import blame, findings

    context = opened(project)
    found = findings.record(context, number, control, failure_mode, text)
    return Output(asdict(found), [*_lines([found]), *blame.warnings(context, [text])])


def action(
    number: Which,
    text: Text,
    kind: Annotated[ActionKind, typer.Option()],
    owner: Annotated[str, typer.Option(help="A person or a team.")],
    due: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="DAY")],
    project: Folder = None,
) -> Output:
    """Plan an action for a finding. The same text again changes its kind, owner or day.

    Example: tidegate finding action 7 "Add a currency rule" --kind detect --owner payments --due 2026-04-01
    """
    from tidegate.incidents.review import findings

    found = findings.plan_action(opened(project), number, text, kind, owner, due.date())
    return Output(asdict(found), _lines([found]))


def done(number: Which, project: Folder = None) -> Output:
    """Record that a finding's action is done.

    Example: tidegate finding done 7
    """
    from tidegate.incidents.review import findings

    found = findings.finish_action(opened(project), number)
    return Output(asdict(found), _lines([found]))


def drop(number: Which, reason: Reason, project: Folder = None) -> Output:
    """Take a finding and its action out of postmortems and reviews.

    Example: tidegate finding drop 7 --reason "the rule was there"
    """
    from tidegate.incidents.review import findings

    return Output(asdict(findings.drop(opened(project), number, reason)), [f"Finding {number} is dropped."])


def build_app() -> typer.Typer:
    group = typer.Typer(help="Which control failed and how, and the actions that repair it.", no_args_is_help=True)
    register(group, list_findings, name="list")
    for command in (accept, add, action, done, drop):
        register(group, command)
    return group
