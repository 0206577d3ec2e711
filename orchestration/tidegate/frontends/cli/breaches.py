"""`breach`: an incident's personal data check, and the register."""

import csv
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.incident_record import Number
from tidegate.frontends.cli.output import Output, jsonable, table
from tidegate.project.settings.incidents import BreachKind, Exemption, Risk

_TIMES = ["%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M"]


def show(number: Number, project: Folder = None) -> Output:
    """Show an incident's personal data check, its clock, and what is not decided.

    Example: tidegate breach show 3
    """
    from tidegate.operations import breach_acts

    return told(breach_acts.show(opened(project), number))


def assess(
    number: Number,
    reason: Reason,
    kind: Annotated[
        list[BreachKind] | None,
        typer.Option(help="Repeat it for several. Exposure to staff, or of pseudonymous data, counts."),
    ] = None,
    no_breach: Annotated[bool, typer.Option("--not-a-breach", help="It stays in the register.")] = False,
    aware_at: Annotated[
        datetime | None,
        typer.Option(formats=_TIMES, metavar="TIME", help="When it became known. Default: when the check started."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="One that holds personal data and is not classified.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that tells people apart.")] = None,
    project: Folder = None,
) -> Output:
    """Record whether it is a breach under GDPR Art. 4(12), and count its people. A breach is SEV1.

    Example: tidegate breach assess 3 --kind confidentiality --reason "emails reached the sales dashboard"
    """
    from tidegate.incidents.breaches.decisions import BreachAssessment
    from tidegate.operations import breach_acts

    if bool(kind) == no_breach:
        raise TidegateError("Give either --kind or --not-a-breach.")
    context = opened(project)
    aware_at = breach_acts.in_project_time(context, aware_at)
    return told(
        breach_acts.assess(context, number, BreachAssessment(kind or (), reason, aware_at, column or (), person))
    )


def decide(
    number: Number,
    risk: Annotated[Risk | None, typer.Option(help="To the people concerned.")] = None,
    authority: Annotated[
        bool | None, typer.Option("--authority/--no-authority", help="Whether you have notified it (Art. 33).")
    ] = None,
    people: Annotated[
        bool | None, typer.Option("--people/--no-people", help="Whether they are told (Art. 34).")
    ] = None,
    exemption: Annotated[Exemption | None, typer.Option(help="Why they are not, at a high risk (Art. 34(3)).")] = None,
    processor_notice: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The notice from or to a processor, or that there is none.")
    ] = None,
    outdated: Annotated[
        bool | None, typer.Option("--record-outdated/--record-current", help="The record of processing (Art. 30).")
    ] = None,
    authority_at: Annotated[
        datetime | None, typer.Option(formats=_TIMES, metavar="TIME", help="When you notified the authority.")
    ] = None,
    people_at: Annotated[
        datetime | None, typer.Option(formats=_TIMES, metavar="TIME", help="When you told the people.")
    ] = None,
    delay_reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why the authority was notified after the 72 hours (Art. 33(1)).")
    ] = "",
    remedial_action: Annotated[
        str, typer.Option(metavar="TEXT", help="What was done to remedy the breach (Art. 33(5)).")
    ] = "",
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Record the decisions on a breach. Tidegate itself notifies no authority.

    Example: tidegate breach decide 3 --risk unlikely --no-authority --no-people --reason "two staff saw it"
    """
    from tidegate.incidents.breaches.decisions import BreachDecision
    from tidegate.operations import breach_acts

    context = opened(project)
    authority_at, people_at = (breach_acts.in_project_time(context, each) for each in (authority_at, people_at))
    decided = (reason, risk, authority, people, exemption, processor_notice, outdated)
    said = BreachDecision(*decided, authority_at, people_at, delay_reason, remedial_action)
    return told(breach_acts.decide(context, number, said))


def list_checks(
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it whole to this CSV file.")] = None,
    project: Folder = None,
) -> Output:
    """List the register (Art. 33(5)), with the decisions that something was no breach.

    Example: tidegate breach register --export register.csv
    """
    from tidegate.operations import breach_acts

    found = breach_acts.register(opened(project))
    entries = [breach_acts.entry_of(*each) for each in found]
    if export:
        with export.open("w", encoding="utf-8-sig", newline="") as file:
            rows = [[_cell(value) for value in entry.values()] for entry in entries]
            csv.writer(file).writerows([list(entries[0]) if entries else ["incident"], *rows])
    worded = {
        "breach": "Breach (Art. 4(12))",
        "authority": "Authority (Art. 33)",
        "remedy": "Remedial action (Art. 33(5))",
    }
    shown = [(i.id, f"{c.aware_at:%Y-%m-%d}", c.people, c.risk, *map(c.facts().get, worded.values())) for i, c in found]
    lines = list(table(("incident", "aware", "people", "risk", *worded), shown)) if shown else ["It is empty."]
    return Output(entries, [*lines, *([f"Wrote {export}."] if export else [])])


def _cell(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list | tuple) else "" if value is None else str(jsonable(value))
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def build_app() -> typer.Typer:
    group = typer.Typer(help="The personal data check. It documents, and gives no legal advice.", no_args_is_help=True)
    for command in (show, assess, decide):
        register(group, command)
    register(group, list_checks, name="register")
    return group
