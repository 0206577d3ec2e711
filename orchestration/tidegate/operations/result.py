"""What an operation gives back. It prints nothing: each front end shows it in its own way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from tidegate.errors import Refusal, TidegateError
from tidegate.operations.operation import Effect

if TYPE_CHECKING:
    from tidegate.operations.runs.report import RunReport
    from tidegate.pipeline.delivery.deliver import Delivery


class ExitStatus(IntEnum):
    FINE = 0
    # The data said no.
    REFUSED = 1
    # The job could not be done.
    FAILED = 2


def refused_if(condition: object) -> ExitStatus:
    return ExitStatus.REFUSED if condition else ExitStatus.FINE


def failure_of(error: Exception) -> tuple[str, ExitStatus]:
    """Return what to tell someone of an error that ended an operation."""
    if isinstance(error, TidegateError):
        return str(error), ExitStatus.REFUSED if isinstance(error, Refusal) else ExitStatus.FAILED
    if isinstance(error, OSError):
        remedy = "Check its path, permissions and disk."
        return f"{error.filename or 'A file'} cannot be used: {error.strerror}. {remedy}", ExitStatus.FAILED
    return f"Tidegate stopped on {type(error).__name__}: {error}", ExitStatus.FAILED


@dataclass(frozen=True)
class OperationResult:
    # What `--json` prints. A long list may be a generator, which is read once.
    value: Any
    # The same for people. It may be a generator, which is read once, and not at all for JSON.
    lines: Iterable[str]
    status: ExitStatus = ExitStatus.FINE
    # It only says what would happen, so nothing follows it.
    is_preview: bool = False
    # In place of the operation's own, where that depends on what was asked or found.
    effect: Effect | None = None
    deliveries: Sequence["Delivery"] = ()
    # More of `value`, to be read once the notices are out, which can change an incident.
    afterwards: Callable[[], Mapping[str, object]] | None = None
    # Of an operation that went to the gate.
    report: "RunReport | None" = None
