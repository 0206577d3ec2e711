"""Delivers a file to S3, where a reader has the old object or the new one, whole.

An upload replaces only the object that was there before the delivery claimed it, so a slow one cannot land on a newer
one. Some servers ignore that condition. So each object also says what it holds, and whoever delivers next, that slow
process first of all, writes it again if that is not what is due.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tidegate import digests
from tidegate.engines.near_files import NearFiles
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.targets import LABELS_SUFFIX, DueContent, Target
from tidegate.pipeline.delivery.writers import files
from tidegate.project.contracts.copies import CopyFormat
from tidegate.storage.context import Context
from tidegate.storage.store.buckets import Buckets, S3Object

_HOLDS, _CLAIM = "tidegate-content", "tidegate-claim"


def _urls(target: Target) -> list[str]:
    return [target.url, *([target.url + LABELS_SUFFIX] if target.kind is CopyFormat.CSV else [])]


@dataclass(frozen=True)
class StagedObject:
    near: NearFiles
    buckets: Buckets
    due: DueContent
    # Each file, its URL, and what was there before the claim.
    uploads: Sequence[tuple[Path, str, S3Object | None]]
    name: str

    def swap(self, older: Sequence[str]) -> bool:
        about = {_HOLDS: self.due.content, _CLAIM: self.name}
        upload, uploads = partial(_upload, self.buckets, about), self.uploads
        return self.near.run(lambda _: all(upload(*each) for each in uploads))


def _upload(buckets: Buckets, about: Mapping[str, str], path: Path, url: str, seen: S3Object | None) -> bool:
    if not buckets.replace(path, url, about, seen):
        return False
    if buckets.digest(url) == digests.of_file(path):
        return True
    if (now := buckets.entry(url)) and now.metadata.get(_CLAIM, about[_CLAIM]) != about[_CLAIM]:
        return False
    raise TidegateError(f"{url} differs from what was sent. Check the server, and who else writes there.")


@contextmanager
def staged(context: Context, near: NearFiles, due: DueContent) -> Iterator[StagedObject]:
    # In a folder, because a workspace's own files may be tidied away after a task.
    here = replace(due.target, path=near.local.new_file(".outgoing") / "copy", url="")
    with files.staged(context, near, replace(due, target=here), anew=True) as file:
        file.swap(())
    buckets = Buckets(context.home.settings.s3)
    uploads = [(path, url, buckets.entry(url)) for path, url in zip(here.files, _urls(due.target), strict=True)]
    yield StagedObject(near, buckets, due, uploads, uuid.uuid4().hex)


def was_changed(context: Context, due: DueContent) -> bool:
    """Whether it is gone, or holds another delivery. What other programs wrote is for `verify` to find."""
    found = map(Buckets(context.home.settings.s3).entry, _urls(due.target))
    return any(each is None or each.metadata.get(_HOLDS, due.content) != due.content for each in found)
