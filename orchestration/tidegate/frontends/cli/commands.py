"""What all commands share: `--json`, `--project`, and the way to the project."""

import inspect
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.output import Output, show

if TYPE_CHECKING:
    from tidegate.storage.context import Context

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Folder = Annotated[
    Path | None, typer.Option("--project", help="The project's folder. Default: this one, or the nearest above it.")
]
Reason = Annotated[str, typer.Option(help="Why. It stays on the record.")]
First = Annotated[str | None, typer.Option("--from", metavar="PARTITION", help="The first partition.")]
Last = Annotated[str | None, typer.Option("--to", metavar="PARTITION", help="The last partition, which is included.")]
Limit = Annotated[int, typer.Option(min=0, help="How many failing rows to show for each rule.")]
Export = Annotated[Path | None, typer.Option(metavar="FILE", help="Write all failing rows to this CSV file.")]
Unmasked = Annotated[bool, typer.Option("--unmasked", help="Show classified values. In a project, it is audited.")]
ProductName = Annotated[str, typer.Argument(metavar="PRODUCT", help="The product's name, as in its contract.")]


@dataclass(frozen=True)
class _Invocation:
    endings: ExitStack
    # It is meant to publish, so a project that cannot be loaded is a failed run.
    is_run: bool


_invocation: ContextVar[_Invocation] = ContextVar("invocation")


def invoke(command: Callable[..., Output], /, **arguments: Any) -> Output:
    for given in (each for value in arguments.values() for each in (value if isinstance(value, list) else [value])):
        if isinstance(given, str) and re.search("[\ud800-\udfff]", given):
            raise TidegateError(f"{given[:80]!a} is not UTF-8 text. Set the terminal's encoding, or type it again.")
    with ExitStack() as endings:
        is_run = command.__name__ in ("run", "backfill") and not arguments.get("plan")
        endings.callback(_invocation.reset, _invocation.set(_Invocation(endings, is_run)))
        if arguments.get("project", "") is None and os.environ.get("TIDEGATE_PROJECT"):
            arguments["project"] = _enclosing_drill()
        return command(**arguments)


def register(
    app: typer.Typer, command: Callable[..., Output], panel: str | None = None, name: str | None = None
) -> None:
    @wraps(command)
    def printing(*, as_json: bool, **arguments: Any) -> None:
        try:
            output = invoke(command, **arguments)
        except KeyboardInterrupt:
            # Typer would end without a word.
            raise typer.Abort from None
        show(output, as_json)
        raise typer.Exit(output.status)

    own = inspect.signature(command)
    flag = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    printing.__signature__ = own.replace(parameters=[*own.parameters.values(), flag])  # type: ignore[attr-defined]
    printing.__annotations__ = {**command.__annotations__, "as_json": Json}
    app.command(name, rich_help_panel=panel)(printing)


def memory_limit(flag: str | None, context: "Context | None" = None) -> str:
    if flag is not None and not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)? ?[MGT]i?B", flag, re.IGNORECASE):
        raise TidegateError(f"--memory {flag} is no size. Write it like 500MB or 2GB.")
    return flag or (context.home.settings.memory_limit if context else None) or "2GB"


def _enclosing_drill() -> Path | None:
    """In a drill's folder, a command means the drill, even in a shell whose `TIDEGATE_PROJECT` is the real one."""
    from tidegate.project import documents
    from tidegate.project.settings.settings_file import FILE_NAME

    with suppress(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / FILE_NAME).is_file():
                written = (folder / FILE_NAME).read_bytes()
                # A mistake in a drill's settings is raised, or the command would go to the real project.
                is_copy = b"is_copy" in written and documents.parse(written, FILE_NAME)["drills"]["is_copy"].value
                return folder if is_copy else None
    return None


def opened(folder: Path | None) -> "Context":
    from tidegate.project.settings.settings_file import find_project
    from tidegate.storage.context import open_context

    return _ended_with_the_command(open_context(find_project(folder)))


def loaded(folder: Path | None, progress: Callable[[str], None]) -> "Context":
    from tidegate.project.settings.settings_file import find_project
    from tidegate.quality.lineage.parent_run import load_for_run
    from tidegate.storage.context import load_context

    progress("Reading the project")
    home = find_project(folder)
    context = load_for_run(home) if _invocation.get().is_run else load_context(home)
    return _ended_with_the_command(replace(context, progress=progress))


def _ended_with_the_command(context: "Context") -> "Context":
    from tidegate.quality.lineage.parent_run import ending
    from tidegate.storage import leases

    _invocation.get().endings.enter_context(leases.reading(context))
    _invocation.get().endings.enter_context(ending(context))
    return context
