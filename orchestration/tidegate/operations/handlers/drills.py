"""Drills, for people and for the rules alone."""

import shlex
from dataclasses import asdict
from datetime import timedelta
from math import inf
from typing import Any

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.definitions.learning import (
    FAULTS,
    AnswerDrill,
    DrillAll,
    DrillHistory,
    GiveUpDrill,
    PrepareDrill,
    StartDrill,
)
from tidegate.operations.drills import exercises, replays, scoring, trials, wording
from tidegate.operations.drills.exercises import secret_of
from tidegate.operations.drills.faults import fault_named
from tidegate.operations.drills.scoring import Drill, DrillAnswer
from tidegate.operations.drills.verdicts import Trial, TrialOutcome
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import ExitStatus, OperationResult, refused_if
from tidegate.storage.context import Context


def start(call: Call, given: StartDrill) -> OperationResult:
    choice = _choice(given, given.seed)
    context = call.load()
    drill = exercises.start(context, choice)
    folder = context.home.path(drill.folder)
    blanks = {"feed": "FEED", "fault": "FAULT", "column": "COLUMN", "moved": "PRODUCT.COLUMN"}
    target = timedelta(minutes=context.home.settings.drills.target_minutes)
    lines = [
        f"Drill {drill.id} has run for {_time(drill)}. The target is {prose.duration(target)}.",
        "Something was wrong with the latest load. Find what changed, and which published figures it moved.",
        "Work in this copy with the usual commands. Nothing that you do there reaches the real project or anyone else:",
        f"  cd {shlex.quote(str(folder))}",
        "Then answer. Repeat --moved for each figure, and leave it out if none moved:",
        f"  {NextAction('drill answer', project=context.home.root, **blanks)}",
        f"The fault is one of: {FAULTS}. For a past incident, name only the feed or model.",
    ]
    return OperationResult(_view(context, drill) | {"folder": str(folder)}, lines)


def try_all(call: Call, given: DrillAll) -> OperationResult:
    choice = _choice(given)
    context = call.load()
    found = trials.sweep(context, choice) if given.incident is None else [replays.check_today(context, given.incident)]
    misses = list(filter(wording.is_a_miss, found))
    lines = [line for trial in misses for line in (*wording.trial_lines(trial), "")]
    # Why a fault does not apply is of interest only to someone who asked for it.
    listed = (t for t in found if choice.faults or t.fate is not TrialOutcome.INAPPLICABLE)
    rows = ((t.feed, t.fault, ", ".join(t.columns), t.fate, wording.gist(t)) for t in listed)
    lines += table(("feed", "fault", "column", "outcome", ""), rows)
    status = refused_if(any(trial.moves for trial in found))
    if any(trial.fate is TrialOutcome.UNTRIED for trial in found):
        status = ExitStatus.FAILED
    return OperationResult({"trials": list(map(_trial_view, found))}, [*lines, "", wording.summary(found)], status)


def answer(call: Call, given: AnswerDrill) -> OperationResult:
    context = call.context
    said = DrillAnswer(
        given.culprit, fault_named(given.fault) if given.fault else None, given.column, tuple(given.moved)
    )
    drill, marks = exercises.answer(context, said)
    taken, right = _time(drill), {f"{k}_right": v for k, v in asdict(marks).items()}
    if drill.solved:
        return _ended(context, drill, f"Right. Drill {drill.id} took {taken}.", right)
    change, figures = ("right" if mark else "wrong" for mark in (marks.change, marks.figures))
    line = f"The change is {change}, and the figures are {figures}."
    return OperationResult(
        _view(context, drill) | right, [f"{line} The clock is at {taken}, and runs on."], ExitStatus.REFUSED
    )


def give_up(call: Call, given: GiveUpDrill) -> OperationResult:
    context = call.context
    drill = exercises.give_up(context)
    return _ended(context, drill, f"Drill {drill.id} was given up after {_time(drill)}.", {})


def history(call: Call, given: DrillHistory) -> OperationResult:
    context = call.context
    drills, record, line = _record(context)
    views = [_view(context, drill) for drill in drills]
    rows = (
        (d.id, d.prepared_at.date(), v["state"], _time(d), d.wrong_answers, v["hidden"])
        for d, v in zip(drills, views, strict=True)
    )
    listing = table(("drill", "on", "state", "time", "wrong answers", "hidden"), rows) if drills else ()
    return OperationResult({"drills": views, **record}, [*listing, line])


def _time(drill: Drill) -> str:
    return prose.duration(drill.taken(clock.now()))


def _record(context: Context) -> tuple[list[Drill], dict[str, object], str]:
    with context.ledger.read() as tx:
        drills = exercises.history(tx)
    middle, target = scoring.median_minutes(drills), context.home.settings.drills.target_minutes
    met = None if middle is None else middle <= target
    record: dict[str, object] = {
        "median_minutes": None if middle == inf else middle,
        "target_minutes": target,
        "on_target": met,
    }
    if middle is None:
        return drills, record, f"No drill has been played to its end. Start one with: {NextAction('drill start')}"
    of, goal = prose.count(len(scoring.counted(drills)), "drill"), prose.duration(timedelta(minutes=target))
    time = "endless, because half or more were given up" if middle == inf else prose.duration(timedelta(minutes=middle))
    return drills, record, f"The median of {of} is {time}. That {'meets' if met else 'misses'} the target of {goal}."


def _ended(context: Context, drill: Drill, headline: str, facts: dict[str, Any]) -> OperationResult:
    trial, (_, record, line) = exercises.secret_of(context, drill).trial, _record(context)
    value = _view(context, drill) | facts | record | {"trial": _trial_view(trial)}
    return OperationResult(value, [headline, *wording.trial_lines(trial), line, "Its copy has been removed."])


def _view(context: Context, drill: Drill) -> dict[str, Any]:
    trial = secret_of(context, drill).trial if drill.ended_at else None
    state = ("solved" if drill.solved else "given up") if trial else "running" if drill.started_at else "prepared"
    return {
        "id": drill.id,
        "state": state,
        "started_at": drill.started_at,
        "minutes": drill.taken(clock.now()).total_seconds() / 60,
        "wrong_answers": drill.wrong_answers,
        "hidden": trial and f"{trial.fault} in {trial.feed}",
    }


def _trial_view(trial: Trial) -> dict[str, Any]:
    view = asdict(trial) | {"moves": [asdict(move) | {"percent": move.percent} for move in trial.moves]}
    for key in ("stopped_by", "flagged_by"):
        view[key] = [{"table": name, "rule": rule} for name, rule in view[key]]
    view["outcome"] = view.pop("fate")
    return view


def prepare(call: Call, given: PrepareDrill) -> OperationResult:
    choice = _choice(given)
    return OperationResult({}, exercises.invite(call.load(), choice))


def _choice(given: DrillAll, seed: int | None = None) -> exercises.DrillChoice:
    if given.incident is not None and (given.feeds or given.faults or given.columns):
        raise TidegateError("An incident brings its own feed and fault. Leave out --feed, --fault and --column.")
    faults = tuple(map(fault_named, given.faults))
    return exercises.DrillChoice(tuple(given.feeds), faults, tuple(given.columns), given.incident, seed)
