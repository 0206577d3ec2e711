"""Says how far some long work has got, and how long the rest will take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from tidegate import clock, prose

# Before that, the first few items say too little about the rest.
_ESTIMATES_AFTER_SECONDS = 5


@dataclass
class Progress:
    say: Callable[[str], None]
    total: int
    _began: float = field(default_factory=clock.steady_seconds)

    def at(self, position: int, doing: str) -> None:
        """`position` counts from 1, and that item is not done yet."""
        spent, left = clock.steady_seconds() - self._began, ""
        if position > 1 and spent > _ESTIMATES_AFTER_SECONDS:
            seconds = spent / (position - 1) * (self.total - position + 1)
            about = (
                f"{max(round(seconds / 5), 1) * 5} s" if seconds < 90 else prose.duration(timedelta(seconds=seconds))
            )
            left = f", about {about} left"
        self.say(f"{doing} ({position:,} of {self.total:,}{left})")
