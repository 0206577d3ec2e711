"""Turns operations into Typer's commands."""

import inspect
from collections.abc import Callable, Sequence
from datetime import date, datetime
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tidegate.frontends.cli.terminal import Terminal
from tidegate.frontends.dagster.command_runs import DagsterRuns
from tidegate.operations.execution import Caller, execute
from tidegate.operations.operation import Argument, Operation, Option, Parameter
from tidegate.operations.registry import GROUPS, find

_HELP = "Stop bad data before anyone reads it.\n\nExit status: 0 fine, 1 the data said no, 2 it could not do the job."
_INCIDENT_PANELS = {
    "Responding": "open list show next run done contain",
    "The record": "note cause assign update widen",
    "Closing": "retried sign-off irreversible unknown review close",
    "Afterwards": "dismiss reopen fixture retest",
}
_PANELS = {f"incident {word}": panel for panel, words in _INCIDENT_PANELS.items() for word in words.split()}


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Typer inspects each of its commands, which takes longer than `hold`, so it gets only those that can match."""
    asked = _asked(arguments)
    app = typer.Typer(
        name="tidegate", help=_HELP, no_args_is_help=True, pretty_exceptions_enable=False, add_completion=not asked
    )
    app.callback()(_options)
    groups: dict[str, typer.Typer] = {}
    for section, each in asked or _offered():
        first, _, second = each.name.partition(" ")
        if second and first not in groups:
            kind: dict[str, Any] = {"cls": _DrillGroup} if first == "drill" else {"no_args_is_help": True}
            groups[first] = typer.Typer(help=GROUPS[first], **kind)
            app.add_typer(groups[first], name=first, rich_help_panel=section)
        said = f"{each.summary}\n\nExample: tidegate {each.name} {each.example}".rstrip()
        parent, panel = (groups[first], _PANELS.get(each.name)) if second else (app, section)
        parent.command(second or first, help=said, rich_help_panel=panel)(_command(each))
    return app


def _asked(arguments: Sequence[str]) -> list[tuple[str, Operation]]:
    """Return the command that the arguments name, or else those of the group that they name."""
    word = "".join(arguments[:1])
    if word.isalpha() and (own := find(" ".join(arguments[:2]) if word in GROUPS else word)) and own.on_command_line:
        return [("", own)]
    return [(section, each) for section, each in _offered() if each.name.split()[0] == word]


def _offered() -> list[tuple[str, Operation]]:
    from tidegate.frontends.offered import SECTIONS

    return [(section, each) for section, listed in SECTIONS.items() for each in listed if each.on_command_line]


def _command(operation: Operation) -> Callable[..., None]:
    def command(as_json: bool, project: Path | None = None, **values: Any) -> None:
        try:
            with Terminal(as_json) as terminal:
                talking = {"progress": terminal.progress, "confirm": terminal.confirm, "announce": terminal.show}
                caller = Caller(project, orchestrator=DagsterRuns(), **talking)  # type: ignore[arg-type]
                result = execute(operation.bind({k: v for k, v in values.items() if v is not None}), caller)
                terminal.show(result)
        except KeyboardInterrupt:
            # Typer would end without a word.
            raise typer.Abort from None
        raise typer.Exit(result.status)

    shown = [each for each in operation.parameters if isinstance(each.shown, Argument) or each.shown.on_command_line]
    parameters = [*map(_parameter, shown)]
    if operation.project:
        parameters.append(_keyword("project", Path | None, typer.Option(help=operation.project), None))
    parameters.append(_keyword("as_json", bool, typer.Option("--json", help="Print one JSON value."), False))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _parameter(own: Parameter) -> inspect.Parameter:
    # The operation reads days and times itself, so that each front end takes the same spellings.
    kind: Any = str if own.type in (date, datetime) else own.type
    kind = GenericAlias(list, (kind,)) if own.many else kind
    default = inspect.Parameter.empty if own.required else None if own.many else own.default
    said: dict[str, Any] = {"help": own.shown.help or None, "metavar": own.shown.metavar, "case_sensitive": False}
    said |= {"min": own.bounds.ge, "max": own.bounds.le}
    if isinstance(own.shown, Option):
        info = typer.Option(*own.flags, rich_help_panel=own.shown.panel, **said)
    else:
        info = typer.Argument(**said)
    return _keyword(own.name, kind | None if default is None else kind, info, default)


def _keyword(name: str, kind: Any, info: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info])


class _DrillGroup(TyperGroup):
    """A bare `drill` starts one, and `drill --all` is `drill all`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args != ["--help"]):
            args = ["all" if "--all" in args else "start", *(each for each in args if each != "--all")]
        return super().parse_args(ctx, args)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        parts = ", ".join(f"{name} {version(name)}" for name in ("dagster", "dbt-core", "dbt-duckdb", "duckdb"))
        print(f"tidegate {version('tidegate')} ({parts})")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version, and exit.")
    ] = False,
) -> None:
    pass
