"""What a command returns, and how it is printed."""

import base64
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import IntEnum


class Exit(IntEnum):
    FINE = 0
    DATA_SAID_NO = 1
    COULD_NOT = 2


@dataclass(frozen=True)
class Output:
    value: object
    lines: Iterable[str]
    status: Exit = Exit.FINE


def plain(text: str) -> str:
    """Show control characters, so that a data value cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    native = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if native else str(value)


def show(output: Output, as_json: bool) -> None:
    if as_json:
        print(json.dumps(jsonable(output.value), indent=2))
    else:
        for line in output.lines:
            print(plain(line))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Align columns, and never cut or wrap a value: people copy from these tables."""
    from rich.cells import cell_len

    listed: list[Sequence[object]] = [header, *rows]
    cells = [[plain(_cell(value)).replace("\n", "\\n").replace("\t", "\\t") for value in row] for row in listed]
    widths = [min(max(cell_len(row[index]) for row in cells), 80) for index in range(len(header))]
    numeric = [any(isinstance(row[index], int | float | Decimal) for row in listed) for index in range(len(header))]
    for row in cells:
        pads = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        padded = (pad + text if right else text + pad for text, pad, right in zip(row, pads, numeric, strict=True))
        yield (indent + "  ".join(padded)).rstrip()


def _cell(value: object) -> str:
    return "" if value is None else str(jsonable(value))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show progress on standard error: one live line on a terminal, and a line every few seconds in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        # Dagster points the standard streams at its log files while a step runs.
        with os.fdopen(os.dup(2), "w") as terminal, Console(file=terminal).status("") as status:
            yield lambda message: status.update(Text(plain(message)))
        return
    from tidegate import clock

    last = [clock.steady_seconds()]

    def log(message: str) -> None:
        if clock.steady_seconds() - last[0] > 5:
            last[0] = clock.steady_seconds()
            print(f"{plain(message)} ...", file=sys.stderr, flush=True)

    yield log
