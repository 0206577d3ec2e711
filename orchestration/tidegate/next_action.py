"""What a message tells its reader to do next: an operation with its arguments.

    f"To lift it: {NextAction('resume', product, reason=REASON)}"

As text it is a command line, which is also what gets stored and sent. A front end that has another way to ask for the
operation finds the actions behind a message with `recording`, and shows them in its own terms.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Placeholder(str):
    """An argument that the reader has to fill in, such as REASON or pause|withdraw."""


REASON = Placeholder("REASON")
_recorded: ContextVar["dict[str, NextAction] | None"] = ContextVar("recorded", default=None)


class NextAction:
    """Options are named as their flags, with `from_` for `--from`. True is a bare flag, and None leaves one out.

    A tuple repeats its flag.
    """

    def __init__(self, operation: str, /, *arguments: object, **options: object) -> None:
        self.operation = operation
        self.arguments = tuple(each for each in arguments if each is not None)
        self.options = {
            f"--{name.rstrip('_').replace('_', '-')}": value for name, value in options.items() if value is not None
        }

    def __str__(self) -> str:
        words = [*self.arguments]
        for flag, value in self.options.items():
            for each in value if isinstance(value, tuple) else [value]:
                words += [flag] if each is True else [flag, each]
        quoted = (each if isinstance(each, Placeholder) else shlex.quote(str(each)) for each in words)
        command = " ".join(["tidegate", self.operation, *quoted])
        if (recorded := _recorded.get()) is not None:
            recorded[command] = self
        return command

    def __repr__(self) -> str:
        return f"NextAction({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NextAction) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.operation, self.arguments))


@contextmanager
def recording() -> Iterator[dict[str, NextAction]]:
    """Collect, by its command line, each action that is put into a text meanwhile."""
    outer = _recorded.get()
    token = _recorded.set(found := {} if outer is None else outer)
    try:
        yield found
    finally:
        _recorded.reset(token)
