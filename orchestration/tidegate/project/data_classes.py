"""The classes of data, and the words that contracts have for them."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator


class DataClass(StrEnum):
    """From the least guarded to the most."""

    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    PII = "pii"
    SENSITIVE = "sensitive"

    def exceeds(self, other: "DataClass") -> bool:
        return _RANK[self] > _RANK[other]

    @property
    def is_classified(self) -> bool:
        """Its values are kept out of samples and messages."""
        return self.exceeds(DataClass.INTERNAL)

    @property
    def is_personal(self) -> bool:
        return self.exceeds(DataClass.CONFIDENTIAL)


class PersonalPattern(StrEnum):
    """What the scan looks for."""

    EMAIL = "email"
    PHONE = "phone"
    CARD = "card"


_RANK = {level: rank for rank, level in enumerate(DataClass)}
_OPEN = {
    **dict.fromkeys(("public", "open"), DataClass.PUBLIC),
    **dict.fromkeys(("internal", "general", "none", "unclassified"), DataClass.INTERNAL),
}
_GUARDED = {DataClass.SENSITIVE: {"sensitive", "phi", "pci"}, DataClass.PII: {"pii", "personal"}}

# A level in a setting, however it is capitalised.
Clearance = Annotated[DataClass, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]


def highest(levels: Iterable[DataClass]) -> DataClass:
    return max(levels, key=_RANK.__getitem__, default=DataClass.INTERNAL)


def level_of(classification: str | None) -> DataClass | None:
    """Companies name their classes freely, so a word that is not known to be harmless counts as confidential."""
    if not (written := (classification or "").strip().casefold()):
        return None
    words = set(re.findall("[a-z]+", written))
    guarded = next((level for level, known in _GUARDED.items() if words & known), DataClass.CONFIDENTIAL)
    return _OPEN.get(written, guarded)
