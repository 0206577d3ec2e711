"""Running an incident, and its personal data check."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import AS_DAY, AS_TIME, First, Last, OfIncident, Preview, Reason, Text, Yes
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right
from tidegate.project.settings.incidents import (
    BreachKind,
    Containment,
    Detection,
    Exemption,
    IncidentClass,
    IncidentRole,
    Risk,
)

SECTION = "Incidents"
_DAYS = "--from 2026-03-01 --to 2026-03-02"


class SeverityLevel(StrEnum):
    SEV1 = "SEV1"
    SEV2 = "SEV2"
    SEV3 = "SEV3"
    SEV4 = "SEV4"


class NoteKind(StrEnum):
    OBSERVATION = "observation"
    HYPOTHESIS = "hypothesis"
    DECISION = "decision"


Affected = Annotated[str, Option("The product, or the feed, that is affected.", "NAME")]
BadRelease = Annotated[int | None, Option("The release that had the bad rows. Default: the current one.")]
Consumer = Annotated[str, Argument("A copy or another reader, as `incident show` lists it.")]
Severity = Annotated[SeverityLevel | None, Option("The matrix can still raise it.")]
Figure = Annotated[str | None, Option("The number column that people care about.", "COLUMN")]
Unit = Annotated[str | None, Option("That column's unit, such as EUR.")]
ErrorPercent = Annotated[float | None, Interval(ge=0, le=1e12), Option("How far off it seems, until measured.")]
_CRISIS, _PERSONAL = "Figures were reported outside the company.", "It may touch personal data."


@operation(
    "incident open",
    "incidents.record:open_incident",
    Effect.RELABELS,
    f'--product daily_sales --class duplicate {_DAYS} --title "Revenue is too high"',
    job="open_incident",
)
class OpenIncident(Input):
    """Open an incident, and pin its evidence. This contains nothing."""

    product: Affected
    failure: Annotated[IncidentClass, Option("The incident's class.", flags=["--class"])]
    title: Annotated[str, Option("What is wrong, in a few words.")]
    first: First = None
    last: Last = None
    detected_by: Annotated[Detection, Option("Who or what noticed it.")] = Detection.CONSUMER
    symptom: Annotated[str, Option("What is seen.")] = ""
    expected: Annotated[str, Option("What should have been seen.")] = ""
    reported: Annotated[str, Option("What consumers said.")] = ""
    severity: Severity = None
    crisis: Annotated[bool, Option(_CRISIS)] = False
    personal_data: Annotated[bool, Option(_PERSONAL)] = False
    figure: Figure = None
    unit: Unit = None
    error_percent: ErrorPercent = None
    release: BadRelease = None


@operation("incident list", "incidents.show:list_incidents", Effect.READS, "--all")
class ListIncidents(Input):
    """List the open incidents."""

    all: Annotated[bool, Option("Closed and dismissed ones too.")] = False


@operation("incident show", "incidents.show:show", Effect.READS, "3", job="show_incident")
class ShowIncident(OfIncident):
    """Show an incident's record: times, consumers, what is left, evidence and timeline."""


@operation("incident next", "incidents.playbook:next_step", Effect.READS, "3")
class NextStep(OfIncident):
    """Say what to do now."""


@operation(
    "incident run", "incidents.playbook:run", Effect.WRITES, "3 --choose pause", job="run_playbook", is_long=True
)
class RunPlaybook(OfIncident):
    """Run the incident's playbook up to the next step that needs a person. Run it again to resume."""

    preview: Annotated[bool, Option("Only list the steps, and say what it would change.", flags=["--plan"])] = False
    choose: Annotated[Containment | None, Option("The containment, where the playbook asks.")] = None
    approve: Annotated[str | None, Option("Go on with a step that waits for approval.", "STEP")] = None


@operation("incident done", "incidents.playbook:done", Effect.WRITES, '3 fix --reason "mended"')
class FinishStep(OfIncident):
    """Record that a playbook's task is done, or pass over a step."""

    step: Annotated[str, Argument("The step's id.")]
    skip: Annotated[bool, Option("Pass over it, with a reason.")] = False
    reason: Reason = ""


@operation(
    "incident contain",
    "incidents.playbook:contain",
    Effect.NOTIFIES,
    "3 stop-delivery --copy finance_export",
    job="contain_incident",
)
class ContainIncident(OfIncident):
    """Stop an incident from going further."""

    choice: Annotated[Containment, Argument()]
    delivery: Annotated[
        str | None, Option("For stop-delivery: which copy. Default: each affected one.", "COPY", ["--copy"])
    ] = None
    release: Annotated[int | None, Option("For serve-earlier. Default: the last good one before the bad rows.")] = None
    preview: Preview = False
    yes: Yes = False


@operation(
    "incident note",
    "incidents.record:note",
    Effect.NOTIFIES,
    '3 "The feed may have replayed" --kind hypothesis',
    job="note_incident",
)
class NoteIncident(OfIncident):
    """Add to the timeline. Nothing on it can be changed later."""

    text: Text
    kind: Annotated[NoteKind, Option("What was seen, what is suspected, or what was decided.")] = NoteKind.OBSERVATION
    reported_by: Annotated[str, Option("Who said so.", "CONSUMER")] = ""


@operation("incident cause", "incidents.record:cause", Effect.NOTIFIES, '3 "Staging keeps replays"')
class RecordCause(OfIncident):
    """Record the root cause. It can be found after the incident is contained, or closed."""

    text: Text


@operation("incident assign", "incidents.record:assign", Effect.NOTIFIES, "3 communication analytics")
class AssignRole(OfIncident):
    """Say who has a role."""

    role: Annotated[IncidentRole, Argument()]
    holder: Annotated[str, Argument(metavar="NAME")]


@operation(
    "incident update",
    "incidents.record:update",
    Effect.WRITES,
    '3 --severity SEV3 --reason "only a test report read it"',
    job="update_incident",
)
class UpdateIncident(OfIncident):
    """Change what was declared. Lowering the severity, or taking a flag away, needs a reason."""

    severity: Severity = None
    crisis: Annotated[bool | None, Option(_CRISIS, flags=["--crisis/--no-crisis"])] = None
    personal_data: Annotated[bool | None, Option(_PERSONAL, flags=["--personal-data/--no-personal-data"])] = None
    title: Annotated[str | None, Option()] = None
    detected_by: Annotated[Detection | None, Option()] = None
    figure: Figure = None
    unit: Unit = None
    error_percent: ErrorPercent = None
    reason: Reason = ""


@operation(
    "incident widen",
    "incidents.record:widen",
    Effect.RELABELS,
    f'3 --product sales {_DAYS} --reason "the file was sent twice"',
    job="widen_incident",
)
class WidenIncident(OfIncident):
    """Add more bad data: other partitions, or the table upstream where it began."""

    product: Affected
    reason: Reason
    first: First = None
    last: Last = None
    release: BadRelease = None
    batches: Annotated[Sequence[int], Option("Of a feed: only this batch. Can be repeated.", "BATCH", ["--batch"])] = ()


@operation("incident retried", "incidents.closing:retried", Effect.NOTIFIES, "3 finance_export")
class RecordRetry(OfIncident):
    """Record that a consumer's own task was tried again on the corrected data, and came out right."""

    consumer: Consumer
    reason: Reason = ""


@operation(
    "incident sign-off", "incidents.closing:sign_off", Effect.NOTIFIES, "3 finance_export --retried", job="sign_off"
)
class SignOff(RecordRetry):
    """Record that a consumer's owner agrees with the correction."""

    retried: Annotated[bool, Option("Its task was tried again too, and came out right.")] = False


@operation(
    "incident irreversible",
    "incidents.closing:irreversible",
    Effect.NOTIFIES,
    '3 "The flash report was mailed to the board" --owner finance',
    job="record_irreversible",
)
class RecordIrreversible(OfIncident):
    """Record something that was done on the bad data, and that correcting the data does not undo."""

    text: Text
    owner: Annotated[str, Option("Who reviews it.")]


@operation(
    "incident unknown",
    "incidents.closing:unknown",
    Effect.NOTIFIES,
    "3 coverage --owner analytics --next-check 2026-03-09",
    job="record_unknown",
)
class RecordUnknown(OfIncident):
    """Record what is still unknown, or give it an owner and a next check."""

    what: Annotated[str | None, Argument("An item's key or a new question. Default: all that have no owner.")] = None
    owner: Annotated[str | None, Option("Who finds out.")] = None
    next_check: Annotated[date | None, AS_DAY, Option("The day on which they are reminded.", "DAY")] = None


@operation(
    "incident review",
    "incidents.closing:review",
    Effect.NOTIFIES,
    '3 irreversible-1 --reason "a corrected report went out"',
    job="review_item",
)
class ReviewItem(OfIncident):
    """Record what was done about an irreversible action, or the answer to an unknown."""

    item: Annotated[str, Argument("Its key, as `incident show` lists it.")]
    reason: Reason


@operation("incident close", "incidents.closing:close", Effect.DELIVERS, "3", job="close_incident", is_long=True)
class CloseIncident(OfIncident):
    """Verify afresh and close it, or list what is left."""


@operation(
    "incident dismiss",
    "incidents.closing:dismiss",
    Effect.DELIVERS,
    '3 --reason "the rise is real"',
    job="dismiss_incident",
)
class DismissIncident(OfIncident):
    """End an incident in which nothing was wrong after all."""

    reason: Reason


@operation(
    "incident reopen",
    "incidents.closing:reopen",
    Effect.RELABELS,
    '3 --reason "the March report is still too high"',
    job="reopen_incident",
)
class ReopenIncident(DismissIncident):
    """Reopen an incident. Its consumers' owners have to agree again."""


@operation(
    "incident recheck", "incidents.closing:recheck", Effect.WRITES, job="recheck_incidents", on_command_line=False
)
class RecheckIncidents(Input):
    """Read the copies of the incidents that were closed lately, and reopen one whose proof no longer holds."""


@operation("incident fixture", "incidents.fixtures:fixture", Effect.WRITES, "3", needs=Right.ADMIN, is_long=True)
class MakeFixture(OfIncident):
    """Shrink the evidence to a few rows that still fail, replace personal values, and write a regression test."""

    output: Annotated[Path | None, Option("Default: regressions, in the project.", "FOLDER")] = None


@operation(
    "incident retest", "incidents.fixtures:retest", Effect.READS, "regressions/incident_3.json", in_dagster=False
)
class Retest(Input):
    """Hold today's models and contracts to a fixture. It needs no ledger and no data."""

    file: Annotated[Path, Argument("What `incident fixture` wrote.")]


@operation("breach show", "incidents.breaches:show", Effect.READS, "3", needs=Right.RESPOND)
class ShowBreach(OfIncident):
    """Show an incident's personal data check, its clock, and what is not decided."""


@operation(
    "breach assess",
    "incidents.breaches:assess",
    Effect.WRITES,
    '3 --kind confidentiality --reason "emails reached the sales dashboard"',
    job="assess_breach",
    is_long=True,
)
class AssessBreach(OfIncident):
    """Record whether it is a breach under GDPR Art. 4(12), and count its people. A breach is SEV1."""

    reason: Reason
    kind: Annotated[
        Sequence[BreachKind], Option("One or more. Exposure to staff, or of pseudonymous data, counts.")
    ] = ()
    not_a_breach: Annotated[bool, Option("It stays in the register.")] = False
    aware_at: Annotated[
        datetime | None, AS_TIME, Option("When it became known. Default: when the check started.", "TIME")
    ] = None
    columns: Annotated[
        Sequence[str], Option("One that holds personal data and is not classified.", "COLUMN", ["--column"])
    ] = ()
    person: Annotated[str | None, Option("The column that tells people apart.", "COLUMN")] = None


@operation(
    "breach decide",
    "incidents.breaches:decide",
    Effect.WRITES,
    '3 --risk unlikely --no-authority --no-people --reason "two staff saw it"',
    job="decide_breach",
)
class DecideBreach(OfIncident):
    """Record the decisions on a breach. Tidegate itself notifies no authority."""

    risk: Annotated[Risk | None, Option("To the people concerned.")] = None
    authority_notified: Annotated[
        bool | None, Option("Whether you have notified it (Art. 33).", flags=["--authority/--no-authority"])
    ] = None
    people_told: Annotated[bool | None, Option("Whether they are told (Art. 34).", flags=["--people/--no-people"])] = (
        None
    )
    exemption: Annotated[Exemption | None, Option("Why they are not, at a high risk (Art. 34(3)).")] = None
    processor_notice: Annotated[
        str | None, Option("The notice from or to a processor, or that there is none.", "TEXT")
    ] = None
    record_outdated: Annotated[
        bool | None, Option("The record of processing (Art. 30).", flags=["--record-outdated/--record-current"])
    ] = None
    authority_at: Annotated[datetime | None, AS_TIME, Option("When you notified the authority.", "TIME")] = None
    people_at: Annotated[datetime | None, AS_TIME, Option("When you told the people.", "TIME")] = None
    delay_reason: Annotated[str, Option("Why the authority was notified after the 72 hours (Art. 33(1)).", "TEXT")] = ""
    remedial_action: Annotated[str, Option("What was done to remedy the breach (Art. 33(5)).", "TEXT")] = ""
    reason: Reason = ""


@operation("breach register", "incidents.breaches:register", Effect.READS, "--export register.csv", needs=Right.RESPOND)
class BreachRegister(Input):
    """List the register (Art. 33(5)), with the decisions that something was no breach."""

    export: Annotated[Path | None, Option("Write it whole to this CSV file.", "FILE")] = None
