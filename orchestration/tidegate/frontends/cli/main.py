"""The `tidegate` command, and the one place where errors become messages."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict

import typer

from tidegate.engines import interrupts
from tidegate.errors import InvalidProject, Refusal, TidegateError
from tidegate.frontends.cli import (
    access,
    adopting,
    alerting,
    checking,
    containing,
    contracts,
    diffing,
    drilling,
    incidents,
    installed,
    looking,
    planning,
    privacy,
    proving,
    quarantine,
    restating,
    reviewing,
    running,
    setting_up,
    showing,
    sources,
    tracing,
)
from tidegate.frontends.cli.commands import register
from tidegate.frontends.cli.output import Exit, Output, plain, show


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="tidegate",
        help="Stop bad data before anyone reads it.\n\n"
        "Exit status: 0 fine, 1 the data said no, 2 it could not do the job.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    panels = {
        "Setting up": (setting_up.validate, setting_up.ui),
        "Every day": (running.run, looking.status, looking.query, looking.history),
        "No project needed": (diffing.diff,),
        "Containing": (containing.hold, containing.resume, containing.rollback, containing.waive),
        "Recovering": (running.backfill,),
    }
    for panel, commands in panels.items():
        for command in commands:
            register(app, command, panel)
    app.add_typer(quarantine.build_app(), name="quarantine", rich_help_panel="Containing")
    setting_up_and_every_day = (adopting, planning, installed, checking, sources, contracts, tracing, alerting)
    governing = (showing, access, privacy)
    for module in (*setting_up_and_every_day, restating, proving, incidents, reviewing, drilling, *governing):
        module.add_to(app)
    return app


def _narrowed(app: typer.Typer, arguments: Sequence[str]) -> typer.Typer:
    """Typer inspects every command before it runs one, which takes longer than `hold` itself."""
    word = arguments[0] if arguments else None
    commands = [
        each for each in app.registered_commands if word == (each.name or getattr(each.callback, "__name__", ""))
    ]
    groups = [each for each in app.registered_groups if word == each.name]
    if commands or groups:
        app.registered_commands, app.registered_groups = commands, groups
    return app


def execute(arguments: Sequence[str]) -> int:
    try:
        return int(_narrowed(build_app(), arguments)(arguments, prog_name="tidegate", standalone_mode=False) or 0)
    except InvalidProject as error:
        return _fail(arguments, str(error), Exit.COULD_NOT, problems=[asdict(problem) for problem in error.problems])
    except TidegateError as error:
        return _fail(arguments, str(error), Exit.DATA_SAID_NO if isinstance(error, Refusal) else Exit.COULD_NOT)
    except (typer.Abort, KeyboardInterrupt):
        return _fail(arguments, "Stopped. Nothing is half published; the next run finishes the work.", 130)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FINE
    except OSError as error:
        message = (
            f"{error.filename or 'A file'} cannot be used: {error.strerror}. Check its path, permissions and disk."
        )
        return _fail(arguments, message, Exit.COULD_NOT)
    except typer.TyperException as error:
        return _fail(arguments, f"{error.format_message()} See: tidegate --help".strip(), Exit.COULD_NOT)
    except Exception as error:
        if os.environ.get("TIDEGATE_TRACEBACK"):
            raise
        message = f"Tidegate stopped on {type(error).__name__}: {error}\nSet TIDEGATE_TRACEBACK=1 to see where."
        return _fail(arguments, message, Exit.COULD_NOT)


def _fail(arguments: Sequence[str], message: str, status: int, **facts: object) -> int:
    print(plain(message), file=sys.stderr)
    show(Output({"error": message, **facts}, ()), as_json="--json" in arguments)
    return status


def main() -> None:
    # dbt and Dagster load millions of lasting objects, which the collector would otherwise walk again and again.
    gc.set_threshold(100_000)
    # A background job starts with SIGINT ignored, and a Dagster run would make it ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupts.listen()
    # A terminal that cannot show a value must not end the command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(sys.argv[1:])
    # Taking those objects apart one by one would add two seconds to a run.
    gc.freeze()
    sys.exit(status)
