"""What drills say, on the command line and in Dagster."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tidegate import prose
from tidegate.operations.drills.figures import Move
from tidegate.operations.drills.proposals import ProposedRule
from tidegate.operations.drills.verdicts import Defence, Trial, TrialOutcome
from tidegate.quality.rules.results import number

_MOST_MOVES = 6
_OUTCOMES = {
    TrialOutcome.STOPPED: "It was stopped",
    TrialOutcome.FLAGGED: "It was only flagged",
    TrialOutcome.REACHED: "It reached readers with no warning",
    TrialOutcome.UNNOTICED: "Nothing noticed it, and no figure moved",
}


def _named(defences: Sequence[Defence]) -> str:
    return ", ".join(f"{rule} ({table})" for table, rule in defences)


def _percent(value: float) -> str:
    return f"{value:+,.1f}%" if abs(value) >= 0.1 else f"{value:+.1g}%"


def gist(trial: Trial) -> str:
    """Say it in one cell of a table."""
    if trial.fate in (TrialOutcome.INAPPLICABLE, TrialOutcome.UNTRIED):
        return trial.change
    if trial.fate is TrialOutcome.STOPPED:
        return f"by {_named(trial.stopped_by[:2])}"
    flagged = [f"by {_named(trial.flagged_by[:2])}"] if trial.flagged_by else []
    furthest = [move for move in trial.moves if move.product == trial.moves[0].product]
    if worst := max(furthest, key=lambda move: abs(move.worst_percent or move.percent or 0), default=None):
        size = worst.worst_percent or worst.percent
        return "; ".join([*flagged, f"{worst.name} moved{f' by up to {_percent(size)}' if size else ''}"])
    return flagged[0] if flagged else trial.change


def move_line(move: Move) -> str:
    line = f"{move.name}: {prose.count(move.cells, 'cell')}"
    if move.worst_percent:
        line += f", by up to {_percent(move.worst_percent)}"
    if move.clean is not None and move.altered is not None and move.clean != move.altered:
        line += f"; the sum went from {number(move.clean)} to {number(move.altered)}"
        line += f" ({_percent(move.percent)})" if move.percent else ""
    return line


def trial_lines(trial: Trial) -> Iterator[str]:
    yield f"{prose.subject(trial.feed, trial.partition)}, {trial.fault}: {trial.change}."
    by = trial.stopped_by if trial.fate is TrialOutcome.STOPPED else trial.flagged_by
    yield f"  {_OUTCOMES[trial.fate]}{f', by {_named(by)}' if by else ''}."
    if trial.stopped_by and trial.fate is not TrialOutcome.STOPPED:
        yield f"  Part of it was stopped, by {_named(trial.stopped_by)}."
    yield from (f"  {move_line(move)}" for move in trial.moves[:_MOST_MOVES])
    if len(trial.moves) > _MOST_MOVES:
        yield f"  ... and {prose.count(len(trial.moves) - _MOST_MOVES, 'more column')}; see --json."
    if trial.proposal:
        yield from _proposal_lines(trial.proposal)
    elif trial.fate in (TrialOutcome.REACHED, TrialOutcome.UNNOTICED):
        yield "  No rule that was tried tells the altered batch from the clean batch."


def _proposal_lines(proposal: ProposedRule) -> Iterator[str]:
    yield f"  In {proposal.file}, under {proposal.under}:"
    yield from (f"    {line}" for line in proposal.yaml.splitlines())
    if not proposal.checked:
        yield "  That time is a guess. Write the one that is agreed with the feed's owner."
    elif proposal.earlier:
        earlier = f"{proposal.false_alarms} of the {prose.count(proposal.earlier, 'partition')} before"
        yield f"  This rule stops the altered batch and passes the clean one. It would have stopped {earlier}."
    else:
        yield "  This rule stops the altered batch and passes the clean one."


def is_a_miss(trial: Trial) -> bool:
    return trial.fate in (TrialOutcome.REACHED, TrialOutcome.UNNOTICED) or bool(trial.moves or trial.proposal)


def summary(trials: Sequence[Trial]) -> str:
    outcomes = Counter(trial.fate for trial in trials)
    tried = len(trials) - outcomes[TrialOutcome.INAPPLICABLE] - outcomes[TrialOutcome.UNTRIED]
    untried = f", and {outcomes[TrialOutcome.UNTRIED]} could not be tried" if outcomes[TrialOutcome.UNTRIED] else ""
    return (
        f"Of {prose.count(tried, 'fault')}: {outcomes[TrialOutcome.STOPPED]} stopped, "
        f"{outcomes[TrialOutcome.FLAGGED]} only flagged, "
        f"{outcomes[TrialOutcome.REACHED]} reached readers with no warning, "
        f"{outcomes[TrialOutcome.UNNOTICED]} unnoticed. "
        f"{outcomes[TrialOutcome.INAPPLICABLE]} more did not apply{untried}."
    )
