"""`drill start | all | answer | give-up | history`. A bare `drill` starts one, and `drill --all` is `drill all`."""

import shlex
from dataclasses import asdict
from datetime import timedelta
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, loaded, opened, register
from tidegate.frontends.cli.output import Exit, Output, progress, table

if TYPE_CHECKING:
    from tidegate.operations.drills.scoring import Drill
    from tidegate.operations.drills.verdicts import Trial
    from tidegate.storage.context import Context

_FAULTS = "code, replay, missing, late, swap, unit, type or personal-data"
Feeds = Annotated[list[str] | None, typer.Option("--feed", help="Only this feed. Can be repeated.")]
Faults = Annotated[list[str] | None, typer.Option("--fault", help=f"Only this fault: {_FAULTS}. Can be repeated.")]
Past = Annotated[int | None, typer.Option("--incident", metavar="ID", help="Replay this incident instead.")]


def _check_choice(feeds: list[str] | None, faults: list[str] | None, incident: int | None) -> None:
    if incident is not None and (feeds or faults):
        raise TidegateError("An incident brings its own feed and fault. Leave out --feed and --fault.")


def start(
    feeds: Feeds = None,
    faults: Faults = None,
    incident: Past = None,
    seed: Annotated[int | None, typer.Option(help="The same seed chooses the same fault.")] = None,
    project: Folder = None,
) -> Output:
    """Hide a fault in an isolated copy of the project, and start the clock.

    Example: tidegate drill start
    """
    from tidegate.operations.drills import exercises
    from tidegate.operations.drills.faults import fault_named

    _check_choice(feeds, faults, incident)
    wish = exercises.DrillChoice(tuple(feeds or ()), tuple(map(fault_named, faults or ())), incident, seed)
    with progress() as tell:
        context = loaded(project, tell)
        drill = exercises.start(context, wish)
    folder, real = context.home.path(drill.folder), shlex.quote(str(context.home.root))
    target = timedelta(minutes=context.home.settings.drills.target_minutes)
    lines = [
        f"Drill {drill.id} has run for {_time(drill)}. The target is {prose.duration(target)}.",
        "Something was wrong with the latest load. Find what changed, and which published figures it moved.",
        "Work in this copy with the usual commands. Nothing that you do there reaches the real project or anyone else:",
        f"  cd {shlex.quote(str(folder))}",
        "Then answer. Repeat --moved for each figure, and leave it out if none moved:",
        f"  tidegate drill answer --project {real} --feed FEED --fault FAULT --column COLUMN --moved PRODUCT.COLUMN",
        f"The fault is one of: {_FAULTS}. For a past incident, name only the feed or model.",
    ]
    return Output(_view(context, drill) | {"folder": str(folder)}, lines)


def try_all(feeds: Feeds = None, faults: Faults = None, incident: Past = None, project: Folder = None) -> Output:
    """Try every fault on every feed, in an isolated copy, and say what stopped each or what would have.

    Example: tidegate drill all --feed sales --fault unit
    """
    from tidegate.operations.drills import replays, trials, wording
    from tidegate.operations.drills.faults import fault_named
    from tidegate.operations.drills.verdicts import TrialOutcome

    _check_choice(feeds, faults, incident)
    chosen = [fault_named(name) for name in faults or ()]
    with progress() as tell:
        context = loaded(project, tell)
        found = (
            trials.sweep(context, feeds or (), chosen) if incident is None else [replays.check_today(context, incident)]
        )
    misses = list(filter(wording.is_a_miss, found))
    lines = [line for trial in misses for line in (*wording.trial_lines(trial), "")]
    lines += table(("feed", "fault", "outcome", ""), ((t.feed, t.fault, t.fate, wording.gist(t)) for t in found))
    status = Exit.DATA_SAID_NO if any(trial.moves for trial in found) else Exit.FINE
    if any(trial.fate is TrialOutcome.UNTRIED for trial in found):
        status = Exit.COULD_NOT
    return Output({"trials": list(map(_trial_view, found))}, [*lines, "", wording.summary(found)], status)


def answer(
    culprit: Annotated[str, typer.Option("--feed", "--model", help="The feed that changed, or an incident's model.")],
    fault: Annotated[str | None, typer.Option(help=f"How it changed: {_FAULTS}.")] = None,
    column: Annotated[str | None, typer.Option(help="The feed's column, unless whole rows are at fault.")] = None,
    moved: Annotated[
        list[str] | None, typer.Option(metavar="PRODUCT.COLUMN", help="A figure that moved. Repeat for each.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Name the change and the figures that it moved. A right answer stops the clock.

    Example: tidegate drill answer --feed sales --fault unit --column amount --moved daily_sales.revenue
    """
    from tidegate.operations.drills import exercises
    from tidegate.operations.drills.faults import fault_named
    from tidegate.operations.drills.scoring import DrillAnswer

    context = opened(project)
    given = DrillAnswer(culprit, fault_named(fault) if fault else None, column, tuple(moved or ()))
    drill, marks = exercises.answer(context, given)
    taken, right = _time(drill), {f"{k}_right": v for k, v in asdict(marks).items()}
    if drill.solved:
        return _ended(context, drill, f"Right. Drill {drill.id} took {taken}.", right)
    change, figures = ("right" if mark else "wrong" for mark in (marks.change, marks.figures))
    said = f"The change is {change}, and the figures are {figures}."
    return Output(_view(context, drill) | right, [f"{said} The clock is at {taken}, and runs on."], Exit.DATA_SAID_NO)


def give_up(project: Folder = None) -> Output:
    """End the drill without an answer, and show what was hidden.

    Example: tidegate drill give-up
    """
    from tidegate.operations.drills import exercises

    context = opened(project)
    drill = exercises.give_up(context)
    return _ended(context, drill, f"Drill {drill.id} was given up after {_time(drill)}.", {})


def history(project: Folder = None) -> Output:
    """List the drills, with the median time against the target.

    Example: tidegate drill history
    """
    context = opened(project)
    drills, record, line = _record(context)
    views = [_view(context, drill) for drill in drills]
    rows = (
        (d.id, d.prepared_at.date(), v["state"], _time(d), d.wrong_answers, v["hidden"])
        for d, v in zip(drills, views, strict=True)
    )
    listing = table(("drill", "on", "state", "time", "wrong answers", "hidden"), rows) if drills else ()
    return Output({"drills": views, **record}, [*listing, line])


def _time(drill: "Drill") -> str:
    return prose.duration(drill.taken(clock.now()))


def _record(context: "Context") -> "tuple[list[Drill], dict[str, object], str]":
    from tidegate.operations.drills import exercises, scoring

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
        return drills, record, "No drill has been played to its end. Start one with: tidegate drill"
    of, goal = prose.count(len(scoring.counted(drills)), "drill"), prose.duration(timedelta(minutes=target))
    time = "endless, because half or more were given up" if middle == inf else prose.duration(timedelta(minutes=middle))
    return drills, record, f"The median of {of} is {time}. That {'meets' if met else 'misses'} the target of {goal}."


def _ended(context: "Context", drill: "Drill", headline: str, facts: dict[str, Any]) -> Output:
    from tidegate.operations.drills import exercises, wording

    trial, (_, record, line) = exercises.secret_of(context, drill).trial, _record(context)
    value = _view(context, drill) | facts | record | {"trial": _trial_view(trial)}
    return Output(value, [headline, *wording.trial_lines(trial), line, "Its copy has been removed."])


def _view(context: "Context", drill: "Drill") -> dict[str, Any]:
    from tidegate.operations.drills.exercises import secret_of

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


def _trial_view(trial: "Trial") -> dict[str, Any]:
    view = asdict(trial) | {"moves": [asdict(move) | {"percent": move.percent} for move in trial.moves]}
    for key in ("stopped_by", "flagged_by"):
        view[key] = [{"table": name, "rule": rule} for name, rule in view[key]]
    view["outcome"] = view.pop("fate")
    return view


class _WithDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args != ["--help"]):
            args = ["all" if "--all" in args else "start", *(each for each in args if each != "--all")]
        return super().parse_args(ctx, args)


def add_to(app: typer.Typer) -> None:
    group = typer.Typer(
        cls=_WithDefault,
        help="Practise on a fault in an isolated copy. `drill` starts one; `drill --all` needs no people.",
    )
    register(group, start)
    register(group, try_all, name="all")
    for command in (answer, give_up, history):
        register(group, command)
    app.add_typer(group, name="drill", rich_help_panel="Learning")
