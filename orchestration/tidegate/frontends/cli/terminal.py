"""What a command prints and asks. Results go to standard output, and all else to standard error."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import typer

from tidegate import clock
from tidegate.operations.formatting import json_pieces, plain
from tidegate.operations.result import OperationResult

if TYPE_CHECKING:
    from rich.status import Status


class Terminal(ExitStack):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json, self._is_live, self._last_said = as_json, sys.stderr.isatty(), clock.steady_seconds()
        self._status: Status | None = None

    def progress(self, message: str) -> None:
        """One live line on a terminal, and a line every few seconds in a log."""
        if self._is_live:
            from rich.console import Console
            from rich.text import Text

            if self._status is None:
                # Dagster points the standard streams at its log files while a step runs.
                own = self.enter_context(os.fdopen(os.dup(2), "w"))
                self._status = self.enter_context(Console(file=own).status(""))
            self._status.update(Text(plain(message)))
        elif clock.steady_seconds() - self._last_said > 5:
            self._last_said = clock.steady_seconds()
            print(f"{plain(message)} ...", file=sys.stderr, flush=True)

    def _end_progress(self) -> None:
        self.close()
        self._status = None

    @property
    def confirm(self) -> Callable[[str], bool] | None:
        def ask(question: str) -> bool:
            self._end_progress()
            return typer.confirm(plain(question), err=True)

        return ask if sys.stdin.isatty() and sys.stdout.isatty() else None

    def show(self, result: OperationResult) -> None:
        self._end_progress()
        for line in json_pieces(result.value) if self._as_json else map(plain, result.lines):
            print(line)
        sys.stdout.flush()
