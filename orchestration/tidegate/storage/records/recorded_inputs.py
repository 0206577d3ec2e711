"""Reads what versions were built from, as far back as it is asked."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from tidegate.storage.ledger.types import Version
from tidegate.storage.records import versions
from tidegate.storage.records.versions import Members


@dataclass
class RecordedInputs:
    """What versions were built from, at any distance. It never changes, so any transaction may read it, and late."""

    reader: Callable[[], AbstractContextManager[Connection]]
    members: dict[str, Members] = field(default_factory=dict)
    versions: dict[int, Version] = field(default_factory=dict)

    def load(self, built: Iterable[Version]) -> None:
        while wanted := {version.inputs for version in built} - self.members.keys():
            with self.reader() as tx:
                found = versions.members_of(tx, wanted)
                upstream = versions.by_id(tx, (other for each in found.values() for other in each.versions))
            self.members |= found
            self.versions |= upstream
            built = upstream.values()
