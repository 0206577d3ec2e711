"""`incident`: looking, responding and closing, and the place of the commands that keep the record."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.frontends.cli import incident_record as record
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.incident_fixture import fixture, retest
from tidegate.frontends.cli.incident_record import Number
from tidegate.frontends.cli.output import Exit, Output, progress, table
from tidegate.project.settings.incidents import Containment

if TYPE_CHECKING:
    from tidegate.operations.actions import OperationResult


def list_incidents(
    every: Annotated[bool, typer.Option("--all", help="Closed and dismissed ones too.")] = False, project: Folder = None
) -> Output:
    """List the open incidents.

    Example: tidegate incident list --all
    """
    from tidegate.incidents.lifecycle import report
    from tidegate.storage.records import incidents

    context = opened(project)
    with context.ledger.read() as tx:
        found = incidents.find(tx) if every else incidents.still_open(tx)
    listed = [report.listed(context, incident) for incident in found]
    rows = [
        (
            i.id,
            i.state,
            f"SEV{i.severity}",
            i.failure,
            prose.subject(i.subject, prose.span(i.first, i.last)),
            readers,
            i.title,
        )
        for i, (_, readers) in zip(found, listed, strict=True)
    ]
    header = ("id", "state", "level", "class", "where", "readers", "title")
    return Output([facts for facts, _ in listed], table(header, rows) if rows else ["No incident is open."])


def _with_its_effect(done: "OperationResult") -> Output:
    output, left = told(done), done.facts.get("unfinished")
    if not isinstance(left, list) or not left or output.status is Exit.COULD_NOT:
        return output
    return replace(output, status=Exit.COULD_NOT if any(each["failed"] for each in left) else Exit.DATA_SAID_NO)


def show(number: Number, project: Folder = None) -> Output:
    """Show an incident's record: times, consumers, what is left, evidence and timeline.

    Example: tidegate incident show 3
    """
    from tidegate.incidents.facts.case import read_case
    from tidegate.incidents.lifecycle import report

    context = opened(project)
    case = read_case(context, number)
    return Output(report.details(context, case), report.lines(context, case))


def next_step(number: Number, project: Folder = None) -> Output:
    """Say what to do now.

    Example: tidegate incident next 3
    """
    from tidegate.operations.playbook_runs import runner

    return told(runner.advise(opened(project), number))


def run(
    number: Number,
    plan: Annotated[bool, typer.Option("--plan", help="Only list the steps, and which are done.")] = False,
    choose: Annotated[Containment | None, typer.Option(help="The containment, where the playbook asks.")] = None,
    approve: Annotated[str | None, typer.Option(metavar="STEP", help="Go on with a step that waits for it.")] = None,
    project: Folder = None,
) -> Output:
    """Run the incident's playbook up to the next step that needs a person. Run it again to resume.

    Example: tidegate incident run 3 --choose pause
    """
    from tidegate.operations.playbook_runs import runner

    with progress() as tell:
        context = replace(opened(project), progress=tell)
        return _with_its_effect(
            runner.preview(context, number) if plan else runner.run(context, number, choose, approve)
        )


def done(
    number: Number,
    step: Annotated[str, typer.Argument(help="The step's id.")],
    skip: Annotated[bool, typer.Option("--skip", help="Pass over it, with a reason.")] = False,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Record that a playbook's task is done, or pass over a step.

    Example: tidegate incident done 3 fix --reason "staging deduplicates now"
    """
    from tidegate.operations.playbook_runs import runner

    return told(runner.mark(opened(project), number, step, skip=skip, reason=reason))


def contain(
    number: Number,
    choice: Containment,
    copy: Annotated[str | None, typer.Option(help="For stop-delivery: which. Default: each affected one.")] = None,
    release: Annotated[
        int | None, typer.Option(help="For serve-earlier. Default: the last before the bad rows.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Stop it from going further.

    Example: tidegate incident contain 3 stop-delivery --copy finance_export
    """
    from tidegate.operations import acts

    return _with_its_effect(acts.contain(opened(project), number, choice, copy, release))


def close(number: Number, project: Folder = None) -> Output:
    """Verify afresh and close it, or list what is left.

    Example: tidegate incident close 3
    """
    from tidegate.operations import acts

    with progress() as tell:
        closed = acts.close(replace(opened(project), progress=tell), number)
    return Output(closed.facts, closed.lines, Exit.DATA_SAID_NO) if closed.facts["left"] else told(closed)


def dismiss(number: Number, reason: Reason, project: Folder = None) -> Output:
    """End an incident in which nothing was wrong after all.

    Example: tidegate incident dismiss 3 --reason "the rise is real"
    """
    from tidegate.operations import acts

    return told(acts.dismiss(opened(project), number, reason))


def reopen(number: Number, reason: Reason, project: Folder = None) -> Output:
    """Reopen an incident. Its consumers' owners have to agree again.

    Example: tidegate incident reopen 3 --reason "the March report is still too high"
    """
    from tidegate.operations import acts

    return told(acts.reopen(opened(project), number, reason))


def add_to(app: typer.Typer) -> None:
    group = typer.Typer(help="Run an incident, from its opening to its proof.", no_args_is_help=True)
    names = {record.open_incident: "open", list_incidents: "list", next_step: "next"}
    panels = {
        "Responding": (record.open_incident, list_incidents, show, next_step, run, done, contain),
        "The record": (record.note, record.cause, record.assign, record.update, record.widen),
        "Closing": (record.retried, record.sign_off, record.irreversible, record.unknown, record.review, close),
        "Afterwards": (dismiss, reopen, fixture, retest),
    }
    for panel, commands in panels.items():
        for command in commands:
            register(group, command, panel, names.get(command))
    app.add_typer(group, name="incident", rich_help_panel="Incidents")
