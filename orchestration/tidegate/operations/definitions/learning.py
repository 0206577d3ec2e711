"""Postmortems, findings, reviews and drills."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import AS_DAY, First, Last, OfIncident, Reason, Text
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right
from tidegate.project.settings.incidents import ActionKind, Control, FailureMode

SECTION = "Learning"
FAULTS = (
    "missing, late, rows-lost, replay, doubled, old-batch, segment, empty, constant, swap, type, unit, unit-part, "
    "zero, sign, case, shape, length, personal-data, code, new-code or lost-code"
)
FindingId = Annotated[int, Argument("The finding's number, which its action shares.", "FINDING")]


@operation(
    "postmortem",
    "incidents.postmortem:postmortem",
    Effect.WRITES,
    '3 --answer "lucky=The month was not closed yet"',
    job="write_postmortem",
)
class Postmortem(OfIncident):
    """Write an incident's postmortem as Markdown and HTML. Answers that you write into the Markdown are kept."""

    output: Annotated[Path | None, Option("Default: postmortems, in the project.", "FOLDER")] = None
    short: Annotated[bool | None, Option("Default: short below SEV2.", flags=["--short/--full"])] = None
    answers: Annotated[Sequence[str], Option("An answer, as QUESTION=TEXT.", "QUESTION=TEXT", ["--answer"])] = ()
    approve: Annotated[str | None, Option("Approve this revision for a team.", "TEAM")] = None


@operation("review", "incidents.findings:review", Effect.READS, "--months 12")
class Review(Input):
    """Show which controls have failed, and how, across incidents."""

    months: Annotated[int, Interval(ge=1, le=1200), Option("How far to look back.")] = 3


class TriedSensitivity(StrEnum):
    OFF = "off"
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


@operation("replay", "feeds:replay_rules", Effect.READS, "sales --from 2026-01-01", needs=Right.RESPOND, is_long=True)
class Replay(Input):
    """Run today's rules over the archived batches, and say which would have breached. It changes nothing."""

    feed: Annotated[str | None, Argument("Only this feed.")] = None
    first: First = None
    last: Last = None
    sensitivity: Annotated[TriedSensitivity | None, Option("Try the monitors at this one. Default: the project's.")] = (
        None
    )


@operation("finding list", "incidents.findings:list_findings", Effect.READS, "3")
class ListFindings(Input):
    """List an incident's findings, those that its record proposes, and its review's agenda."""

    incident: Annotated[int | None, Argument("An incident. Default: all open actions.", "ID")] = None


@operation("finding accept", "incidents.findings:accept", Effect.WRITES, "3")
class AcceptFindings(OfIncident):
    """Accept the findings that an incident's record proposes."""

    names: Annotated[Sequence[str], Argument("The proposals. Default: all.")] = ()


@operation(
    "finding add",
    "incidents.findings:add",
    Effect.WRITES,
    '3 "Nothing checks the currency" --control source_contract --failure-mode missing',
)
class AddFinding(OfIncident):
    """Record a finding of your own."""

    text: Text
    control: Annotated[Control, Option()]
    failure_mode: Annotated[FailureMode, Option()]


@operation(
    "finding action",
    "incidents.findings:action",
    Effect.WRITES,
    '7 "Add a currency rule" --kind detect --owner payments --due 2026-04-01',
)
class PlanAction(Input):
    """Plan an action for a finding. The same text again changes its kind, owner or day."""

    finding: FindingId
    text: Text
    kind: Annotated[ActionKind, Option()]
    owner: Annotated[str, Option("A person or a team.")]
    due: Annotated[date, AS_DAY, Option(metavar="DAY")]


@operation("finding done", "incidents.findings:done", Effect.WRITES, "7")
class FinishAction(Input):
    """Record that a finding's action is done."""

    finding: FindingId


@operation("finding drop", "incidents.findings:drop", Effect.WRITES, '7 --reason "the rule was there"')
class DropFinding(FinishAction):
    """Take a finding and its action out of postmortems and reviews."""

    reason: Reason


@operation(
    "drill all",
    "drills:try_all",
    Effect.WRITES,
    "--feed sales --fault unit",
    job="drill_all",
    needs=Right.ADMIN,
    is_long=True,
)
class DrillAll(Input):
    """Try every fault on every column, in an isolated copy, and say what stopped each or what would have."""

    feeds: Annotated[Sequence[str], Option("Only this feed. Can be repeated.", "FEED", ["--feed"])] = ()
    faults: Annotated[Sequence[str], Option(f"Only this fault: {FAULTS}. Can be repeated.", "FAULT", ["--fault"])] = ()
    columns: Annotated[Sequence[str], Option("Only this column. Can be repeated.", "COLUMN", ["--column"])] = ()
    incident: Annotated[int | None, Option("Replay this incident instead.", "ID")] = None


@operation("drill prepare", "drills:prepare", Effect.WRITES, job="prepare_drill", on_command_line=False)
class PrepareDrill(DrillAll):
    """Hide a fault in an isolated copy, and invite the team. Starting the drill starts its clock."""


# It is played in a terminal, in the drill's copy.
@operation("drill start", "drills:start", Effect.WRITES, in_dagster=False)
class StartDrill(DrillAll):
    """Hide a fault in an isolated copy of the project, and start the clock."""

    seed: Annotated[int | None, Option("The same seed chooses the same fault.")] = None


@operation(
    "drill answer",
    "drills:answer",
    Effect.WRITES,
    "--feed sales --fault unit --column amount --moved daily_sales.revenue",
    needs=None,
)
class AnswerDrill(Input):
    """Name the change and the figures that it moved. A right answer stops the clock."""

    culprit: Annotated[str, Option("The feed that changed, or an incident's model.", flags=["--feed", "--model"])]
    fault: Annotated[str | None, Option(f"How it changed: {FAULTS}.")] = None
    column: Annotated[str | None, Option("The feed's column, unless whole rows are at fault.")] = None
    moved: Annotated[Sequence[str], Option("A figure that moved. Repeat for each.", "PRODUCT.COLUMN")] = ()


@operation("drill give-up", "drills:give_up", Effect.WRITES, needs=None)
class GiveUpDrill(Input):
    """End the drill without an answer, and show what was hidden."""


@operation("drill history", "drills:history", Effect.READS)
class DrillHistory(Input):
    """List the drills, with the median time against the target."""
