"""What is remembered of one load's rows: enough to judge later loads without reading them again."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

# How many hashes of its rows a profile keeps.
SKETCH = 128


class Kind(StrEnum):
    NUMBER = "number"
    TEXT = "text"
    TIME = "time"


@dataclass(frozen=True)
class ColumnProfile:
    """Its counts are of the sampled rows. Blank text, and a number that is not finite, count as empty."""

    kind: str
    filled: int = 0
    distinct: int = 0
    # How many rows hold the most frequent value.
    commonest: int = 0
    # Of the logarithm of a number's size or of a text's length, or of the hour of the day.
    mean: float | None = None
    deviation: float = 0
    # Rows by trait, such as "zero" or "lower".
    traits: dict[str, int] = field(default_factory=dict)
    # Numbers by their power of two, and texts by their length.
    sizes: dict[str, int] = field(default_factory=dict)
    # Texts by their pattern of letters and digits.
    shapes: dict[str, int] = field(default_factory=dict)
    # Rows by value, where there are few values and the column is not classified.
    codes: dict[str, int] | None = None
    # Days from the earliest time to the latest.
    span: float = 0
    # The latest time of day.
    last_hour: float = 0


@dataclass(frozen=True)
class Profile:
    rows: int
    sampled: int
    columns: dict[str, ColumnProfile]
    # Rows that equal another, apart from their key.
    repeats: int = 0
    # The lowest hashes of the rows without their keys. Two loads share as much of these as of their rows.
    sketch: list[int] = field(default_factory=list)
    # Only for a whole table that has an earlier load.
    change: "Change | None" = None

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @staticmethod
    def from_json(content: str) -> "Profile":
        return _profile(json.loads(content))


@dataclass(frozen=True)
class Change:
    """Without a key, a changed row counts as one added and one removed."""

    added: int
    changed: int
    removed: int
    # Of the rows that were added or changed.
    new: Profile


def _profile(fields: dict[str, Any]) -> Profile:
    columns = {name: ColumnProfile(**column) for name, column in fields["columns"].items()}
    change = fields["change"] and Change(**fields["change"] | {"new": _profile(fields["change"]["new"])})
    return Profile(**fields | {"columns": columns, "change": change})
