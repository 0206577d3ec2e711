"""The errors that users are meant to read. Each names its cause and its remedy."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class TidegateError(Exception):
    """The job could not be done: bad usage, bad configuration or unreadable input."""


class Refusal(TidegateError):
    """The request made sense, and the data said no."""


@dataclass(frozen=True)
class Problem:
    """One mistake in a file that a user wrote."""

    file: str
    line: int
    message: str
    remedy: str
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'warning: ' if self.warning else ''}{self.message} {self.remedy}"


class InvalidProject(TidegateError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line)))
        super().__init__("\n".join(map(str, self.problems)))


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a remedy for an unknown name: the nearest known one, or else the choices."""
    options = sorted(known)
    if match := nearest(name, options):
        return f"Did you mean {match}?"
    if not options:
        return "There are none to choose from."
    return f"Choose from: {', '.join(options[:12])}{', ...' if len(options) > 12 else ''}."
