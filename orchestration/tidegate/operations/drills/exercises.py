"""Drills for people: hiding a fault, running the clock, and taking answers."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from tempfile import mkdtemp
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.alerts.notices import queue_notice
from tidegate.alerts.sending import send_due
from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.operations.drills import replays
from tidegate.operations.drills.faults import Alteration, FaultPlan
from tidegate.operations.drills.project_copy import drills_folder
from tidegate.operations.drills.scoring import Drill, DrillAnswer, HiddenFault, Marks, figures_to_name, mark
from tidegate.operations.drills.trials import Selection, TrialRunner, check_ready, set_up
from tidegate.operations.drills.verdicts import TrialOutcome
from tidegate.pipeline.delivery.deliver import drain
from tidegate.project.settings.settings_file import FILE_NAME
from tidegate.quality.lineage.parent_run import ending
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.drills import drills
from tidegate.storage.records import journal

# So many faults are tried in search of one that moves a figure. Each can cost a dbt build.
_TRIES = 25


@dataclass(frozen=True)
class DrillChoice(Selection):
    """What to hide. Left empty, it is a secret from the one who starts the drill too."""

    incident: int | None = None
    seed: int | None = None


def history(tx: Connection) -> list[Drill]:
    return records(Drill, tx, select(drills).order_by(drills.c.id))


def current(tx: Connection) -> Drill | None:
    return next((drill for drill in history(tx) if drill.ended_at is None), None)


def secret_of(real: Context, drill: Drill) -> HiddenFault:
    return TypeAdapter(HiddenFault).validate_python(real.store.json(drill.secret))


def prepare(real: Context, choice: DrillChoice) -> Drill:
    """Make the copy and hide a fault in it. The clock does not run yet."""
    parent = drills_folder(real.home)
    check_ready(real, choice)
    with real.ledger.read() as tx:
        _refuse_a_second(tx)
    root = Path(mkdtemp(prefix="drill-", dir=parent))
    try:
        hidden = TypeAdapter(HiddenFault).dump_python(_hide(real, root, choice), mode="json")
        secret = real.store.put_json("evidence", hidden)
        with real.ledger.write() as tx:
            _refuse_a_second(tx)
            new = {"folder": real.home.shown(root), "secret": secret, "actor": real.actor, "prepared_at": clock.now()}
            number = add(tx, drills, **new, solved=False, wrong_answers=0)
            journal.note(tx, real, "prepared", f"drill {number}")
            return history(tx)[-1]
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise


def invite(real: Context, choice: DrillChoice) -> list[str]:
    """Prepare a drill for when the team has time, unless one is waiting still."""
    with real.ledger.read() as tx:
        waiting = current(tx)
    drill = waiting if waiting and choice == DrillChoice() else prepare(real, choice)
    title, today = f"Drill {drill.id} is {'not over yet' if drill.started_at else 'ready'}", clock.now().date()
    play = f"To play the drill: {NextAction('drill start')}"
    lines = ["A fault is hidden in an isolated copy. Nothing real is wrong.", play]
    # Without a choice, the players are those who answer for what is published.
    chosen, owners = real.home.settings.drills.team, (each.table.owner for each in real.project.products.values())
    with real.ledger.write() as tx:
        for team in [chosen] if chosen else dict.fromkeys(owners):
            queue_notice(tx, real, f"drill/{drill.id}/{today}/{team}", team, title, lines)
    return [f"{title}.", *lines, *send_due(real)]


def _refuse_a_second(tx: Connection) -> None:
    if drill := current(tx):
        raise TidegateError(f"Drill {drill.id} is not over. Answer it, or end it with: {NextAction('drill give-up')}")


def _hide(real: Context, root: Path, choice: DrillChoice) -> HiddenFault:
    past = replays.recall(real, choice.incident) if choice.incident is not None else None
    runner = set_up(real, root, past.chosen if past else None)
    real.progress("Hiding the fault")
    if past:
        trial, culprits = replays.replay(runner, past, as_it_was=True)
    else:
        feed, change = _choose(runner, choice)
        trial, culprits = runner.with_proposal(runner.attempt(feed, change, whole=True), change), [feed]
    if trial.fate in (TrialOutcome.INAPPLICABLE, TrialOutcome.UNTRIED):
        see = NextAction("drill all")
        raise TidegateError(f"{trial.fault} cannot be tried on {trial.feed}: {trial.change}. See: {see}")
    runner.rehearsal.start.unlink()
    with clock.fixed_at(runner.edge.moment), ending(runner.context):
        drain(runner.context)
    return HiddenFault(trial, tuple(culprits or [trial.feed]), figures_to_name(runner.context.project, trial))


def _choose(runner: TrialRunner, choice: DrillChoice) -> tuple[str, FaultPlan]:
    """A fault that the rules stop is named by `status` at once, so look for one that gets through."""
    every = runner.plans(choice)
    usable = [(feed, plan) for feed, plan in every if isinstance(plan, Alteration) and not runner.obstacle(feed)]
    Random(choice.seed).shuffle(usable)
    # A column that no model names is unlikely to move a figure.
    usable.sort(key=lambda each: not runner.profile(each[0]).unnamed.isdisjoint(each[1].columns))
    if len(usable) < 2:
        return usable[0] if usable else every[0]
    noticed, unnoticed = list[tuple[str, Alteration]](), list[tuple[str, Alteration]]()
    for feed, plan in usable[:_TRIES]:
        trial = runner.attempt(feed, plan)
        if trial.moves:
            return feed, plan
        if trial.fate is not TrialOutcome.INAPPLICABLE:
            (unnoticed if trial.fate is TrialOutcome.UNNOTICED else noticed).append((feed, plan))
    # There must be something to find, if only a quarantine or a warning.
    return (noticed or unnoticed or usable)[0]


def start(real: Context, choice: DrillChoice) -> Drill:
    """Start the clock of the drill that is waiting, or of a new one. A drill that is under way just goes on."""
    drills_folder(real.home)
    with real.ledger.read() as tx:
        waiting = current(tx)
    if waiting is None or choice != DrillChoice():
        prepare(real, choice)
    with real.ledger.write() as tx:
        drill = _under_way(tx, even_unstarted=True)
        if not (real.home.path(drill.folder) / FILE_NAME).exists():
            raise TidegateError(f"The copy of drill {drill.id} is gone. End it with: {NextAction('drill give-up')}")
        return drill if drill.started_at else _change(tx, real, drill, "started", started_at=clock.now())


def answer(real: Context, given: DrillAnswer) -> tuple[Drill, Marks]:
    drills_folder(real.home)
    _check_spelling(real, given)
    with real.ledger.write() as tx:
        drill = _under_way(tx)
        marks = mark(given, secret_of(real, drill))
        if not (marks.change and marks.figures):
            return _change(tx, real, drill, "answered wrongly", wrong_answers=drill.wrong_answers + 1), marks
        drill = _change(tx, real, drill, "solved", solved=True, ended_at=clock.now())
    _remove_copy(real, drill)
    return drill, marks


def give_up(real: Context) -> Drill:
    drills_folder(real.home)
    with real.ledger.write() as tx:
        drill = _change(tx, real, _under_way(tx, even_unstarted=True), "given up", ended_at=clock.now())
    _remove_copy(real, drill)
    return drill


def _check_spelling(real: Context, given: DrillAnswer) -> None:
    """A slip of the finger is no wrong answer."""
    project = real.project
    culprits = {*project.feeds, *(node.name for node in project.nodes.values() if not node.is_test)}
    figures = [f"{name}.{column}" for name in project.products for column in project.tables[name].column_names]
    checks = [(given.culprit, "feed or model", culprits)]
    checks += [(name, "PRODUCT.COLUMN", set(figures)) for name in given.moved]
    if given.column and given.culprit in project.feeds:
        checks.append((given.column, f"column of {given.culprit}", set(project.tables[given.culprit].column_names)))
    for name, kind, known in checks:
        if name not in known:
            raise TidegateError(f"{name} is no {kind}. {suggest(name, known)}")


def _under_way(tx: Connection, *, even_unstarted: bool = False) -> Drill:
    drill = current(tx)
    if drill is None or not (drill.started_at or even_unstarted):
        raise TidegateError(f"No drill is under way. Start one with: {NextAction('drill start')}")
    return drill


def _change(tx: Connection, real: Context, drill: Drill, event: str, **values: Any) -> Drill:
    tx.execute(update(drills).where(drills.c.id == drill.id).values(values))
    journal.note(tx, real, event, f"drill {drill.id}")
    return replace(drill, **values)


def _remove_copy(real: Context, drill: Drill) -> None:
    """Its links would keep data alive that the real store has let go of."""
    shutil.rmtree(real.home.path(drill.folder), ignore_errors=True)
