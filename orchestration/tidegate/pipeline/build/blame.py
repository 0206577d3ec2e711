"""Finds the partitions that make a test fail on a whole table, by trying the table with only some of them."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum


class Level(IntEnum):
    PASSES = 0
    WARNS = 1
    FAILS = 2
    CRASHES = 3


@dataclass(frozen=True)
class Finding:
    """What one run of a test found, or the most that is put up with."""

    level: Level = Level.PASSES
    failures: int = 0
    # A fingerprint of each failing row.
    rows: Counter[Hashable] = field(default_factory=Counter)

    def exceeds(self, allowed: "Finding") -> bool:
        if self.level in (Level.PASSES, Level.CRASHES):
            return self.level is Level.CRASHES
        return self.level > allowed.level or self.failures > allowed.failures or bool(self.rows - allowed.rows)

    def __and__(self, other: "Finding") -> "Finding":
        return Finding(min(self.level, other.level), min(self.failures, other.failures), self.rows & other.rows)

    def __or__(self, other: "Finding") -> "Finding":
        return Finding(max(self.level, other.level), max(self.failures, other.failures), self.rows | other.rows)


# Runs the test with these candidates. The other candidates' partitions are left out, or else have their published rows.
Trial = Callable[[Sequence[str], bool], Finding]


def blame(
    candidates: Sequence[str], trial: Trial, allowed: Finding, goes_anyway: Callable[[str, Finding], bool]
) -> dict[str, list[str]]:
    """Return each candidate that brings more than is `allowed`, with the candidates of the trial that showed it.

    Some candidate is blamed if all of them together bring more. Of two that clash, it is the later.
    """
    taken: list[str] = []
    blamed: dict[str, list[str]] = {}

    def add(part: Sequence[str]) -> None:
        nonlocal allowed
        found = trial([*taken, *part], False)
        if not found.exceeds(allowed):
            taken.extend(part)
        elif len(part) > 1:
            add(part[: len(part) // 2])
            add(part[len(part) // 2 :])
        else:
            blamed[part[0]] = [*taken, *part]
            if goes_anyway(part[0], found):
                taken.extend(part)
                allowed |= found

    add(candidates)
    # One may only have lacked rows that a later one brings, or the published rows of one that is blamed.
    for key in [key for key in blamed if key not in taken]:
        if not trial([*taken, key], True).exceeds(allowed):
            taken.append(key)
            del blamed[key]
    return blamed
