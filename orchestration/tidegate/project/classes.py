"""The classes of data, and the words that contracts have for them."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator


class Level(StrEnum):
    """From the least guarded to the most."""

    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    PII = "pii"
    SENSITIVE = "sensitive"

    def exceeds(self, other: "Level") -> bool:
        return _RANK[self] > _RANK[other]

    @property
    def is_classified(self) -> bool:
        """Its values are kept out of samples and messages."""
        return self.exceeds(Level.INTERNAL)

    @property
    def is_personal(self) -> bool:
        return self.exceeds(Level.CONFIDENTIAL)


class Trace(StrEnum):
    """What the scan looks for."""

    EMAIL = "email"
    PHONE = "phone"
    CARD = "card"


_RANK = {level: rank for rank, level in enumerate(Level)}
_OPEN = {
    **dict.fromkeys(("public", "open"), Level.PUBLIC),
    **dict.fromkeys(("internal", "general", "none", "unclassified"), Level.INTERNAL),
}
_GUARDED = {Level.SENSITIVE: {"sensitive", "phi", "pci"}, Level.PII: {"pii", "personal"}}

# A level in a setting, however it is capitalised.
Clearance = Annotated[Level, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]


def highest(levels: Iterable[Level], default: Level = Level.INTERNAL) -> Level:
    return max(levels, key=_RANK.__getitem__, default=default)


def level_of(classification: str | None) -> Level | None:
    """Companies name their classes freely, so a word that is not known to be harmless counts as confidential."""
    if not (written := (classification or "").strip().casefold()):
        return None
    words = set(re.findall("[a-z]+", written))
    guarded = next((level for level, known in _GUARDED.items() if words & known), Level.CONFIDENTIAL)
    return _OPEN.get(written, guarded)
