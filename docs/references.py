"""Writes commands.md and settings.md from the code. Run it with `make docs`."""

import inspect
import json
from collections.abc import Iterator
from datetime import time, timedelta
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from tidegate import prose
from tidegate.frontends.cli.commands import build_app
from tidegate.frontends.dagster.names import choice_of
from tidegate.frontends.offered import OPERATIONS
from tidegate.project.settings.descriptions import MEANINGS
from tidegate.project.settings.routes import Route
from tidegate.project.settings.settings_file import Settings

_GENERATED = "<!-- Written by `make docs`. Change the code, not this page. -->"
_COMMANDS = """Each command takes `--json`, and then prints one JSON value; an error is `{"error": ...}`.
Those that work on a project take `--project FOLDER`. Progress goes to standard error. The exit status is 0 if all is
fine, 1 if the data said no, and 2 if the command could not do its job."""
_SETTINGS = """These go in `tidegate.yaml`. Paths are relative to that file, and `${NAME}` is replaced by that
environment variable. [`environments`](../guides/deployment.md#environments) overrides any of them."""
_VARIABLES = {
    "TIDEGATE_PROJECT": "The project's folder, as with `--project`. Default: the nearest one with a `tidegate.yaml`.",
    "TIDEGATE_ENV": "The environment.",
    "TIDEGATE_ACTOR": "Who is recorded as acting. Default: the login name.",
    "TIDEGATE_NOW": "Replaces the clock, as in `2026-10-14T06:00:00Z`. Dagster keeps the real one.",
    "TIDEGATE_TRACEBACK": "Shows where an unexpected error arose.",
    "DAGSTER_HOME": "Your own Dagster instance, in place of the one in the state folder.",
    "NO_COLOR": "Turns colours off.",
}
_PAGES = {
    "spark": "../guides/spark.md",
    "teams": "../guides/alerts.md",
    "alerts": "../guides/alerts.md",
    "incidents": "../guides/incidents.md",
    "drills": "../guides/drills.md",
    "s3": "../guides/scaling.md",
    "workers": "../guides/scaling.md",
    "lineage": "../guides/lineage.md",
    "governance": "../guides/privacy.md",
    "access": "../guides/privacy.md",
    "site": "metrics.md",
    "console": "../guides/console.md",
}
_KINDS = {bool: "true or false", int: "integer", float: "number", timedelta: "duration"}


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _leaves(command: Any, words: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, below in getattr(command, "commands", {}).items():
        yield from _leaves(below, f"{words} {name}")


def _command(words: str, command: Any) -> Iterator[str]:
    text, _, example = inspect.cleandoc(command.help).partition("Example: ")
    yield from (f"### {words}", "", text.strip(), "", f"`{' '.join(example.split())}`", "")
    if (operation := OPERATIONS[words]).in_dagster:
        job, key = choice_of(operation)
        yield from (
            f"In Dagster: the job `{operation.job}`." if operation.job else f"In Dagster: `{key}` in `{job}`.",
            "",
        )
    shown = [each for each in command.params if each.opts[0] not in ("--json", "--project") and not each.hidden]
    if shown:
        yield from (_row("Argument", "Meaning"), "|---|---|")
    for each in shown:
        kind = each.type_descriptor.annotation
        choices = "|".join(map(str, kind)) if inspect.isclass(kind) and issubclass(kind, Enum) else ""
        if each.param_type_name == "argument":
            name = each.metavar or choices or each.name.upper()
        else:
            name = f"{each.opts[0]} {'' if each.is_flag else each.metavar or choices or each.name.upper()}".strip()
        default = each.default.value if isinstance(each.default, Enum) else each.default
        said = [each.help, "Required." if each.required else f"Default: `{default}`." if default else ""]
        yield _row(f"`{name}`", " ".join(filter(None, said)))
    yield from [""] if shown else []


def commands_page() -> str:
    panels: dict[str, list[str]] = {}
    root: Any = typer.main.get_command(build_app())
    for name, command in root.commands.items():
        lines = (line for words, leaf in _leaves(command, name) for line in _command(words, leaf))
        panels.setdefault(command.rich_help_panel or "Other", []).extend(lines)
    body = (line for panel, lines in panels.items() for line in (f"## {panel}", "", *lines))
    return "\n".join(["# Commands", "", _GENERATED, "", _COMMANDS, "", *body]).rstrip() + "\n"


def _section(annotation: Any) -> tuple[str, type[BaseModel]] | None:
    """Return the model inside a type, and the path that leads to its keys."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return None if annotation is Route else ("", annotation)
    step = {dict: ".NAME", tuple: "[]"}.get(get_origin(annotation), "")
    return next(((step + found[0], found[1]) for each in get_args(annotation) if (found := _section(each))), None)


def _kind(annotation: Any) -> str:
    origin, parts = get_origin(annotation), [each for each in get_args(annotation) if each is not type(None)]
    if origin is Literal or (inspect.isclass(annotation) and issubclass(annotation, Enum)):
        return ", ".join(f"`{each}`" for each in parts or annotation)
    if origin in (tuple, dict):
        return "mapping" if origin is dict else "routes" if Route in parts else "list"
    if origin:
        return " or ".join(dict.fromkeys(_kind(each) for each in parts if get_origin(each) or inspect.isclass(each)))
    return _KINDS.get(annotation, "text")


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, timedelta):
        return f"`{prose.duration(value).replace(' ', '')}`"
    if isinstance(value, time):
        return f"`{value:%H:%M}`"
    if value in (None, "", (), {}) or _section(field.annotation):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(to_jsonable_python(value))}`"


def _keys(model: type[BaseModel], path: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if inside := _section(field.annotation):
            yield from _keys(inside[1], f"{path}.{name}{inside[0]}")
        else:
            yield _row(f"`{path}.{name}`", _kind(field.annotation), _default(field))


def settings_page() -> str:
    lines = ["# Settings", "", _GENERATED, "", _SETTINGS, "", _row("Setting", "Default", "Meaning"), "|---|---|---|"]
    sections = []
    for name, field in Settings.model_fields.items():
        if inside := _section(field.annotation):
            page = f" See [{Path(_PAGES[name]).name}]({_PAGES[name]})." if name in _PAGES else ""
            about = [MEANINGS.get(name, "") + page, ""]
            sections += ["", f"## {name}", "", *about, _row("Key", "Value", "Default"), "|---|---|---|"]
            sections += _keys(inside[1], name + inside[0])
        else:
            lines.append(_row(f"`{name}`", _default(field), MEANINGS.get(name) or _kind(field.annotation)))
    variables = (_row(f"`{name}`", meaning) for name, meaning in _VARIABLES.items())
    return "\n".join(
        [
            *lines,
            *sections,
            "",
            "## Environment variables",
            "",
            _row("Variable", "Meaning"),
            "|---|---|",
            *variables,
            "",
        ]
    )


PAGES = {"reference/commands.md": commands_page, "reference/settings.md": settings_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parent / file).write_text(page(), encoding="utf-8")
