"""The commands that put something on an incident's record."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from tidegate.frontends.cli.commands import First, Folder, Last, Reason, opened
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Output
from tidegate.project.settings.incidents import Detection, IncidentClass, IncidentRole

Number = Annotated[int, typer.Argument(metavar="ID", help="The incident's number.")]
Table = Annotated[str, typer.Option("--product", metavar="NAME", help="The product, or the feed, that is affected.")]
Release = Annotated[int | None, typer.Option(help="The release that had the bad rows. Default: the current one.")]
Consumer = Annotated[str, typer.Argument(help="A copy or another reader, as `incident show` lists it.")]
Text = Annotated[str, typer.Argument(metavar="TEXT")]
Figure = Annotated[str | None, typer.Option(metavar="COLUMN", help="The number column that people care about.")]
Unit = Annotated[str | None, typer.Option(help="That column's unit, such as EUR.")]
ErrorPercent = Annotated[float | None, typer.Option(min=0, max=1e12, help="How far off it seems, until measured.")]


class Level(StrEnum):
    SEV1 = "SEV1"
    SEV2 = "SEV2"
    SEV3 = "SEV3"
    SEV4 = "SEV4"


Severity = Annotated[Level | None, typer.Option(case_sensitive=False, help="The matrix can still raise it.")]


def open_incident(
    table: Table,
    failure: Annotated[IncidentClass, typer.Option("--class")],
    title: Annotated[str, typer.Option(help="What is wrong, in a few words.")],
    first: First = None,
    last: Last = None,
    detected_by: Annotated[Detection, typer.Option(help="Who or what noticed it.")] = Detection.CONSUMER,
    symptom: Annotated[str, typer.Option(help="What is seen.")] = "",
    expected: Annotated[str, typer.Option(help="What should have been seen.")] = "",
    reported: Annotated[str, typer.Option(help="What consumers said.")] = "",
    severity: Severity = None,
    crisis: Annotated[bool, typer.Option("--crisis", help="Figures were reported outside the company.")] = False,
    personal_data: Annotated[bool, typer.Option("--personal-data", help="It may touch personal data.")] = False,
    figure: Figure = None,
    unit: Unit = None,
    error_percent: ErrorPercent = None,
    release: Release = None,
    project: Folder = None,
) -> Output:
    """Open an incident, and pin its evidence. This contains nothing.

    Example: tidegate incident open --product daily_sales --class duplicate --from 2026-03-01 --to 2026-03-02 --title "Revenue is too high"
    """  # noqa: E501
    from tidegate.incidents.lifecycle.opening import BadData, Declaration
    from tidegate.operations import acts

    declared = Declaration(
        BadData(table, first, last, release),
        failure,
        title,
        detected_by,
        symptom,
        expected,
        reported,
        severity=int(severity[-1]) if severity else None,
        crisis=crisis,
        personal_data=personal_data,
        figure=figure or "",
        unit=unit or "",
        error_percent=error_percent,
    )
    return told(acts.open_incident(opened(project), declared))


def widen(
    number: Number,
    table: Table,
    reason: Reason,
    first: First = None,
    last: Last = None,
    release: Release = None,
    project: Folder = None,
) -> Output:
    """Add more bad data: other partitions, or the table upstream where it began.

    Example: tidegate incident widen 3 --product sales --from 2026-03-01 --to 2026-03-02 --reason "the file was sent twice"
    """  # noqa: E501
    from tidegate.incidents.lifecycle.opening import BadData
    from tidegate.operations import acts

    return told(acts.widen(opened(project), number, BadData(table, first, last, release), reason))


class Said(StrEnum):
    OBSERVATION = "observation"
    HYPOTHESIS = "hypothesis"
    DECISION = "decision"


def note(
    number: Number,
    text: Text,
    kind: Annotated[
        Said, typer.Option(help="What was seen, what is suspected, or what was decided.")
    ] = Said.OBSERVATION,
    reported_by: Annotated[str, typer.Option(metavar="CONSUMER", help="Who said so.")] = "",
    project: Folder = None,
) -> Output:
    """Add to the timeline. Nothing on it can be changed later.

    Example: tidegate incident note 3 "The feed may have replayed" --kind hypothesis
    """
    from tidegate.operations import acts
    from tidegate.storage.records.incidents import EntryKind

    return told(acts.note(opened(project), number, EntryKind(kind), text, reported_by))


def cause(number: Number, text: Text, project: Folder = None) -> Output:
    """Record the root cause. It can be found after the incident is contained, or closed.

    Example: tidegate incident cause 3 "Staging does not remove replayed events"
    """
    from tidegate.operations import acts

    return told(acts.root_cause(opened(project), number, text))


def assign(
    number: Number, role: IncidentRole, holder: Annotated[str, typer.Argument(metavar="NAME")], project: Folder = None
) -> Output:
    """Say who has a role.

    Example: tidegate incident assign 3 communication analytics
    """
    from tidegate.operations import acts

    return told(acts.assign(opened(project), number, role, holder))


def update(
    number: Number,
    severity: Severity = None,
    crisis: Annotated[bool | None, typer.Option(help="Figures were reported outside the company.")] = None,
    personal_data: Annotated[bool | None, typer.Option(help="It may touch personal data.")] = None,
    title: str | None = None,
    detected_by: Detection | None = None,
    figure: Figure = None,
    unit: Unit = None,
    error_percent: ErrorPercent = None,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Change what was declared. Lowering the severity, or taking a flag away, needs a reason.

    Example: tidegate incident update 3 --severity SEV3 --reason "only a test report read it"
    """
    from tidegate.operations import acts

    values = {"crisis": crisis, "personal_data": personal_data, "title": title or None, "detected_by": detected_by}
    figures = {"figure": figure, "unit": unit, "error_percent": None if error_percent is None else str(error_percent)}
    level = int(severity[-1]) if severity else None
    return told(acts.amend(opened(project), number, level, reason, **values, **figures))


def retried(number: Number, consumer: Consumer, reason: Reason = "", project: Folder = None) -> Output:
    """Record that a consumer's own task was tried again on the corrected data, and came out right.

    Example: tidegate incident retried 3 finance_export --reason "the morning report balances"
    """
    from tidegate.operations import acts

    return told(acts.sign_off(opened(project), number, consumer, retried=True, agreed=False, reason=reason))


def sign_off(
    number: Number,
    consumer: Consumer,
    retried: Annotated[bool, typer.Option("--retried", help="Its task was tried again, too.")] = False,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Record that a consumer's owner agrees with the correction.

    Example: tidegate incident sign-off 3 finance_export --retried
    """
    from tidegate.operations import acts

    return told(acts.sign_off(opened(project), number, consumer, retried=retried, agreed=True, reason=reason))


def irreversible(
    number: Number, text: Text, owner: Annotated[str, typer.Option(help="Who reviews it.")], project: Folder = None
) -> Output:
    """Record something that was done on the bad data, and that correcting the data does not undo.

    Example: tidegate incident irreversible 3 "The flash report was mailed to the board" --owner finance
    """
    from tidegate.operations import acts

    return told(acts.irreversible(opened(project), number, text, owner))


def unknown(
    number: Number,
    what: Annotated[str | None, typer.Argument(help="An item's key or a new question. Default: all unowned.")] = None,
    owner: Annotated[str | None, typer.Option(help="Who finds out.")] = None,
    next_check: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="When they are reminded.")] = None,
    project: Folder = None,
) -> Output:
    """Record what is still unknown, or give it an owner and a next check.

    Example: tidegate incident unknown 3 coverage --owner analytics --next-check 2026-03-09
    """
    from tidegate.operations import acts

    return told(acts.unknown(opened(project), number, what, owner, next_check.date() if next_check else None))


def review(
    number: Number,
    item: Annotated[str, typer.Argument(help="Its key, as `incident show` lists it.")],
    reason: Reason,
    project: Folder = None,
) -> Output:
    """Record what was done about an irreversible action, or the answer to an unknown.

    Example: tidegate incident review 3 irreversible-1 --reason "a corrected report went out"
    """
    from tidegate.operations import acts

    return told(acts.review(opened(project), number, item, reason))
