"""What can go wrong in an engine. Each turns its driver's errors into these, and callers know no others."""

from tidegate.errors import TidegateError


class EngineError(Exception):
    """The work would fail again. The message is the engine's own cause, on one line."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))
        # Without the hints that follow it.
        self.headline = message.partition("\n")[0]

    @property
    def is_full_disk(self) -> bool:
        return "No space left" in str(self)


class BadData(EngineError):
    """A value cannot be read, converted or added up."""


class BadQuery(EngineError):
    """A rule or a statement is wrong, whatever the rows."""


class FileError(EngineError):
    """A file cannot be opened, read or written."""


class OutOfMemory(EngineError):
    pass


class Interrupted(EngineError):
    pass


class PassingFailure(TidegateError):
    """A connection or a machine was lost, and trying again did not help.

    It is no `EngineError`, because it says nothing about the rows or the rule, and must not become their result.
    """
