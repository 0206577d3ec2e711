"""The kinds of monitor, and how far the figure of each must move to matter."""

from dataclasses import dataclass
from enum import Enum
from math import asin, exp, inf, pi, sin, sqrt
from typing import NamedTuple


class Scale(Enum):
    """Forecasts are made on a scale on which a figure wanders about as much at every level."""

    SHARE = "share"
    RATIO = "ratio"
    PLAIN = "plain"

    def forward(self, value: float) -> float:
        return asin(sqrt(min(max(value, 0), 1))) if self is Scale.SHARE else value

    def back(self, value: float) -> float:
        """A ratio is read as its logarithm, and shown as itself."""
        if self is Scale.SHARE:
            return sin(min(max(value, 0), pi / 2)) ** 2
        return exp(min(value, 700)) if self is Scale.RATIO else value

    def effect(self, one: float, other: float) -> float:
        """Return a difference of shares, a factor above 1, or a plain difference."""
        if self is Scale.RATIO:
            return self.back(abs(one - other))
        return abs(self.back(one) - self.back(other))


class Effects(NamedTuple):
    """How far a figure must move to be unusual, to be broken, and to be broken with little history to go by."""

    unusual: float = inf
    broken: float = inf
    gross: float = inf


_NEVER = Effects()


@dataclass(frozen=True)
class Monitor:
    name: str
    # What its figure is called, with `{}` for the column.
    title: str
    scale: Scale
    up: Effects = _NEVER
    down: Effects = _NEVER
    # The spread to assume while there is little history.
    prior: float = 0.15
    # A factor on the thresholds. The few figures that faults move most often get more of a table's false alarms.
    caution: float = 1


SHARE, RATIO, PLAIN = Scale.SHARE, Scale.RATIO, Scale.PLAIN
_RETYPED, _RESCALED = Effects(0.05, 0.1, 0.9), Effects(1.15, 1.4, 8)
_FAR_OUT, _HOURS = Effects(0.02, 0.04, 0.25), Effects(1.5, 3)

ROWS = Monitor("rows", "rows", RATIO, Effects(1.25, 1.8, 5), Effects(1.25, 1.45, 5), prior=1.5, caution=0.55)
# A whole table does not lose rows by chance, and a feed with one row for each region does not gain any either.
FIXED_ROWS = Monitor("rows", "rows", RATIO, Effects(1.15, 1.8, 1.9), Effects(1.02, 1.03, 1.33), caution=0.8)
STEADY_ROWS = Monitor("rows", "rows", RATIO, Effects(1.25, 1.8, 1.9), Effects(1.02, 1.1, 1.33), prior=1.5, caution=0.8)
REMOVED = Monitor("removed", "rows removed since the last load", SHARE, Effects(0.2))
REPEATS = Monitor("repeats", "rows that repeat another", SHARE, Effects(0.03, 0.05, 0.3), caution=0.6)
RELOADED = Monitor("repeats", "added rows that repeat another", SHARE, Effects(0.2, 0.4, 0.75))
REPLAY = Monitor("replay", "rows that an earlier load had too", SHARE, Effects(0.15, 0.25, 0.9), prior=0.3, caution=0.8)
EMPTY = Monitor("empty", "empty values in {}", SHARE, Effects(0.05, 0.07, 0.35), Effects(0.25), caution=0.8)
EMPTY_ALONE = Monitor("empty", "empty values in {} alone", SHARE, Effects(0.04, 0.06))
ZERO = Monitor("zero", "zeros in {}", SHARE, Effects(0.08, 0.12, 0.45), Effects(0.3))
NEGATIVE = Monitor("negative", "negative values in {}", SHARE, Effects(0.05, 0.12, 0.6), Effects(0.25, 0.4, 0.6))
NINES = Monitor("nines", "values like 999 or -9999 in {}", SHARE, Effects(0.04, 0.08, 0.45))
FRACTION = Monitor("fraction", "values with decimals in {}", SHARE, Effects(0.3), Effects(0.15, 0.25, 0.7))
LEVEL = Monitor("level", "typical size of {}", RATIO, _RESCALED, _RESCALED, prior=0.5)
SPREAD = Monitor("spread", "spread of {}", PLAIN, Effects(0.3, 0.5), Effects(0.3), prior=0.5)
LARGE = Monitor("large", "far too large values in {}", SHARE, _FAR_OUT, caution=0.8)
SMALL = Monitor("small", "far too small values in {}", SHARE, _FAR_OUT)
CONSTANT = Monitor("constant", "rows with the commonest value of {}", SHARE, Effects(0.1, 0.15, 0.6))
LOWER = Monitor("lower", "values with small letters in {}", SHARE, _RETYPED, _RETYPED)
UPPER = Monitor("upper", "values with capitals in {}", SHARE, _RETYPED, _RETYPED)
PADDED = Monitor("padded", "values with spaces around them in {}", SHARE, Effects(0.05, 0.1, 0.6))
LENGTH = Monitor("length", "typical length of {}", RATIO, Effects(1.1, 1.6), Effects(1.05, 1.15, 2), prior=0.3)
SHAPE = Monitor("shape", "values of a new shape in {}", SHARE, Effects(0.05, 0.1))
NEW_CODES = Monitor("new_codes", "rows with a new value of {}", SHARE, Effects(0.015, 0.25), caution=0.8)
VANISHED = Monitor("vanished", "rows where {}", SHARE, down=Effects(0.01, 0.02), caution=0.65)
CODE_SHARE = Monitor("share", "rows where {}", SHARE, Effects(0.1), Effects(0.1))
MIDNIGHT = Monitor("midnight", "times at midnight in {}", SHARE, Effects(0.2, 0.3, 0.9))
HOUR = Monitor("hour", "average hour of {}", PLAIN, _HOURS, _HOURS, prior=3)
LAST_HOUR = Monitor("last_hour", "latest hour of {}", PLAIN, down=Effects(2.5, 4), prior=3, caution=0.7)
