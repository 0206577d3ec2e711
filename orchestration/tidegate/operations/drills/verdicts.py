"""What became of a fault: the altered load, set against the clean one."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from tidegate import prose
from tidegate.operations.drills.figures import Move
from tidegate.operations.drills.loads import LoadResult
from tidegate.operations.drills.proposals import ProposedRule
from tidegate.pipeline.gate.decision import TOGETHER
from tidegate.pipeline.gate.readiness import QUARANTINE, UPSTREAM
from tidegate.project.project import Project
from tidegate.storage.ledger.types import BatchState, Outcome

# A table, and the id of its rule or the name of an objection or a service level.
Defence = tuple[str, str]


class TrialOutcome(StrEnum):
    STOPPED = "stopped"
    # A rule that only warns, or a service level, told of it.
    FLAGGED = "flagged"
    # Published figures moved, and nothing warned of it.
    REACHED = "reached"
    # Nothing told of it, and no figure moved.
    UNNOTICED = "unnoticed"
    INAPPLICABLE = "inapplicable"
    # Even the clean batch does not get through, so a stop would prove nothing.
    UNTRIED = "untried"


@dataclass(frozen=True)
class Trial:
    feed: str
    partition: str
    fault: str
    fate: TrialOutcome
    # What was altered, or why nothing was.
    change: str
    columns: tuple[str, ...] = ()
    stopped_by: tuple[Defence, ...] = ()
    flagged_by: tuple[Defence, ...] = ()
    moves: tuple[Move, ...] = ()
    proposal: ProposedRule | None = None


def outcome_of(stopped_by: Sequence[Defence], flagged_by: Sequence[Defence], moves: Sequence[Move]) -> TrialOutcome:
    """One product that is stopped does not make up for another that is wrong."""
    if stopped_by and not moves:
        return TrialOutcome.STOPPED
    return TrialOutcome.FLAGGED if flagged_by else TrialOutcome.REACHED if moves else TrialOutcome.UNNOTICED


def defences(clean: LoadResult, altered: LoadResult) -> tuple[tuple[Defence, ...], tuple[Defence, ...]]:
    """Return what stopped the altered load and what only warned, less all that objects to the clean one too."""
    usual = {(table, result.rule) for table, results in clean.breaches.items() for result in results}
    new = [
        (table, result)
        for table, results in altered.breaches.items()
        for result in results
        if (table, result.rule) not in usual and result.outcome is not Outcome.SKIPPED
    ]
    sifted = {batch.feed for batch in altered.batches if batch.rejected_count}
    # The gate's own reasons come first: a rule across tables may fail only because one of them is waiting.
    stops = [
        (verdict.product, objection.name)
        for partition_id, verdict in altered.decision.verdicts.items()
        if partition_id in clean.decision.released
        for objection in verdict.objections
        # The others only follow from one of these.
        if not objection.is_rule and objection.name not in (QUARANTINE, UPSTREAM, TOGETHER)
    ]
    stops += [(table, result.rule) for table, result in new if result.blocks or table in sifted]
    warnings = [(table, result.rule) for table, result in new if result.warns]
    return tuple(dict.fromkeys(stops)), tuple(dict.fromkeys(warnings))


def obstacle(project: Project, clean: LoadResult, feed: str) -> str | None:
    """Return why the clean load says nothing about a feed's defences, if it does not."""
    for batch in clean.batches:
        if batch.feed == feed and batch.state is BatchState.QUARANTINED:
            broken = ", ".join(result.rule for result in clean.breaches[feed] if result.blocks)
            return f"today's contract stops the clean batch too ({broken})"
    refused = set(project.descendants(feed)) - {version.product for version in clean.decision.passing}
    for verdict in clean.decision.verdicts.values():
        if verdict.product in refused and verdict.objections:
            why = verdict.objections[0].message
            return f"{prose.subject(*verdict.partition_id)} is refused with the clean batch too: {why}"
    return None
