"""The `tidegate` command, and the one place where errors become messages."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict

from tidegate.engines.local import interrupts
from tidegate.errors import InvalidProject, TidegateError


def execute(arguments: Sequence[str]) -> int:
    # Only now, after `main` has set the collector's pace.
    import typer

    from tidegate.frontends.cli.commands import build_app
    from tidegate.operations.result import ExitStatus, failure_of

    try:
        return int(build_app(arguments)(arguments, prog_name="tidegate", standalone_mode=False) or 0)
    except InvalidProject as error:
        return _fail(arguments, str(error), ExitStatus.FAILED, problems=[asdict(problem) for problem in error.problems])
    except (typer.Abort, KeyboardInterrupt):
        return _fail(arguments, "Stopped. Nothing is half published; the next run finishes the work.", 130)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.FINE
    except (TidegateError, OSError) as error:
        return _fail(arguments, *failure_of(error))
    except typer.TyperException as error:
        return _fail(arguments, f"{error.format_message()} See: tidegate --help".strip(), ExitStatus.FAILED)
    except Exception as error:
        if os.environ.get("TIDEGATE_TRACEBACK"):
            raise
        return _fail(arguments, f"{failure_of(error)[0]}\nSet TIDEGATE_TRACEBACK=1 to see where.", ExitStatus.FAILED)


def _fail(arguments: Sequence[str], message: str, status: int, **facts: object) -> int:
    from tidegate.frontends.cli.terminal import Terminal
    from tidegate.operations.formatting import plain
    from tidegate.operations.result import OperationResult

    print(plain(message), file=sys.stderr)
    Terminal("--json" in arguments).show(OperationResult({"error": message, **facts}, ()))
    return status


def main() -> None:
    # dbt and Dagster load millions of lasting objects, which the collector would otherwise walk again and again.
    gc.set_threshold(400_000)
    # A background job starts with SIGINT ignored, and a Dagster run would make it ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupts.listen()
    # A terminal that cannot show a value must not end the command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(sys.argv[1:])
    # Taking those objects apart one by one would add two seconds to a run.
    gc.freeze()
    sys.exit(status)
