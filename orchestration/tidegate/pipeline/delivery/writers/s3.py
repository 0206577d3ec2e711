"""Delivers a file to S3, where a reader has the old object or the new one, whole.

An upload replaces only the object that was there before the delivery claimed it, so a slow one cannot land on a newer
one. Some servers ignore that condition. So each object also says what it holds, and whoever delivers next, that slow
process first of all, writes it again if that is not what is due.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tidegate import digests
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.targets import LABELS_SUFFIX, DueContent, Target
from tidegate.pipeline.delivery.writers import files
from tidegate.project.contracts.copies import CopyFormat
from tidegate.storage.context import Context
from tidegate.storage.store.buckets import Buckets, S3Object

_HOLDS = "tidegate-content"


def _urls(target: Target) -> list[str]:
    return [target.url, *([target.url + LABELS_SUFFIX] if target.kind is CopyFormat.CSV else [])]


@dataclass(frozen=True)
class StagedObject:
    buckets: Buckets
    due: DueContent
    paths: Sequence[Path]
    seen: Sequence[S3Object | None]
    name: str

    def swap(self, older: Sequence[str]) -> bool:
        for path, url, seen in zip(self.paths, _urls(self.due.target), self.seen, strict=True):
            if not self.buckets.replace(path, url, {_HOLDS: self.due.content, "tidegate-claim": self.name}, seen):
                return False
            if self.buckets.digest(url) != digests.of_file(path):
                now = self.buckets.entry(url)
                if now and now.metadata.get("tidegate-claim", self.name) != self.name:
                    return False
                raise TidegateError(f"{url} differs from what was sent. Check the server, and who else writes there.")
        return True


@contextmanager
def staged(context: Context, space: LocalWorkspace, due: DueContent) -> Iterator[StagedObject]:
    here = replace(due.target, path=space.new_file(".outgoing"), url="")
    with files.staged(context, space, replace(due, target=here), anew=True) as file:
        file.swap(())
    buckets = Buckets(context.home.settings.s3)
    yield StagedObject(buckets, due, here.files, [*map(buckets.entry, _urls(due.target))], uuid.uuid4().hex)


def was_changed(context: Context, due: DueContent) -> bool:
    """Whether it is gone, or holds another delivery. What other programs wrote is for `verify` to find."""
    found = map(Buckets(context.home.settings.s3).entry, _urls(due.target))
    return any(each is None or each.metadata.get(_HOLDS, due.content) != due.content for each in found)
