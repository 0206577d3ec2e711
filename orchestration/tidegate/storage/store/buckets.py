"""Objects on S3, through fsspec. An object appears whole or not at all, and is never renamed."""

import hashlib
import mimetypes
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tidegate import extras
from tidegate.errors import TidegateError
from tidegate.project.settings.cluster import S3Settings

# The most that S3 lists, or deletes, in one request.
PAGE = 1000
PART_BYTES, _MOST_PARTS, _SPREAD = 64 << 20, 10_000, 1 << 16


@dataclass(frozen=True)
class S3Object:
    url: str
    size: int
    # In seconds since 1970, by the server's clock.
    written_at: float
    etag: str
    # Listings leave it out.
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def signature(self) -> str:
        """Changes whenever the content does."""
        return f"{self.size}:{self.etag}"


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _upload_over(s3: Any, path: Path, url: str, metadata: Mapping[str, str], seen: S3Object | None) -> None:
    """s3fs cannot put `If-Match` on an upload in parts.

    An ETag is a hash of the parts. A rollback can send the bytes that are there already, and has to change it all the
    same, or the upload that it overtakes would still land. So those bytes are cut into other parts than before.
    """
    where = dict(zip(("Bucket", "Key"), _split(url), strict=True))
    about = {"Metadata": dict(metadata), "ContentType": mimetypes.guess_type(url)[0] or "binary/octet-stream"}
    condition = {"IfMatch": seen.etag} if seen else {"IfNoneMatch": "*"}
    if (size := path.stat().st_size) <= PART_BYTES:
        content = path.read_bytes()
        if not seen or hashlib.md5(content, usedforsecurity=False).hexdigest() not in seen.etag:
            s3.call_s3("put_object", Body=content, **where, **about, **condition)
            return
    where["UploadId"] = s3.call_s3("create_multipart_upload", **where, **about)["UploadId"]
    try:
        length, parts = max(PART_BYTES, size // _MOST_PARTS + 1 + _SPREAD) - secrets.randbelow(_SPREAD), []
        with path.open("rb") as file:
            for number, _ in enumerate(range(0, size or 1, length), 1):
                sent = s3.call_s3("upload_part", PartNumber=number, Body=file.read(length), **where)
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        s3.call_s3("complete_multipart_upload", MultipartUpload={"Parts": parts}, **where, **condition)
    except BaseException:
        with suppress(Exception):
            s3.call_s3("abort_multipart_upload", **where)
        raise


@dataclass(frozen=True)
class Buckets:
    """A missing object raises `FileNotFoundError`. Any other failure is a `TidegateError`, once retries are spent."""

    settings: S3Settings
    # s3fs's own, from the dbt profile. They stand in for the endpoint and the region of `settings`.
    options: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    # What no message may show.
    hidden: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @cached_property
    def filesystem(self) -> Any:
        extras.require("s3", "S3")
        import fsspec

        region = {"region_name": self.settings.region} if self.settings.region else {}
        own = {"endpoint_url": self.settings.endpoint, "client_kwargs": region}
        options: dict[str, Any] = dict(own if self.options is None else self.options)
        retries = {"mode": "standard", "total_max_attempts": self.settings.attempts}
        options["config_kwargs"] = {"retries": retries, **options.get("config_kwargs", {})}
        # Other machines write too.
        filesystem = fsspec.filesystem("s3", **options | {"use_listings_cache": False})
        # Its own retries are for bodies that break off, and come on top of each of botocore's.
        filesystem.retries = min(self.settings.attempts, 2)
        return filesystem

    @contextmanager
    def _using(self, url: str, *, may_be_missing: bool = True) -> Iterator[Any]:
        filesystem = self.filesystem
        try:
            yield filesystem
        except Exception as error:
            if isinstance(error, FileNotFoundError) and may_be_missing and "bucket does not" not in str(error):
                raise FileNotFoundError(2, "No such object", url) from None
            said = str(error).rstrip(".") or type(error).__name__
            for value in self.hidden:
                said = said.replace(value, "***")
            own = self.options is None
            keys = "`s3.endpoint`, and the AWS credentials" if own else "and the dbt profile's S3 keys, their endpoint"
            message = f"{url} cannot be used: {said}. Check that the bucket exists, {keys} and their rights."
            raise TidegateError(message) from (error if own else None)

    def below(self, prefix: str) -> Iterator[S3Object]:
        """Yield the objects whose URL starts so, a page at a time."""
        bucket, start = _split(prefix)
        following: dict[str, str] = {}
        while True:
            with self._using(prefix, may_be_missing=False) as s3:
                page = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=start, MaxKeys=PAGE, **following)
            for each in page.get("Contents", ()):
                # Consoles make an empty object to stand for a folder.
                if not each["Key"].endswith("/"):
                    url = f"s3://{bucket}/{each['Key']}"
                    yield S3Object(url, each["Size"], each["LastModified"].timestamp(), each["ETag"])
            if not page.get("IsTruncated"):
                return
            following = {"ContinuationToken": page["NextContinuationToken"]}

    def entry(self, url: str) -> S3Object | None:
        bucket, key = _split(url)
        with suppress(FileNotFoundError), self._using(url) as s3:
            head = s3.call_s3("head_object", Bucket=bucket, Key=key)
            metadata = {name.lower(): value for name, value in head["Metadata"].items()}
            return S3Object(url, head["ContentLength"], head["LastModified"].timestamp(), head["ETag"], metadata)
        return None

    def download(self, url: str, path: Path) -> Path:
        with self._using(url) as s3:
            s3.get_file(url, str(path))
        return path

    def read(self, url: str) -> bytes | None:
        with suppress(FileNotFoundError), self._using(url) as s3:
            return bytes(s3.cat_file(url))
        return None

    def digest(self, url: str) -> str:
        found = hashlib.sha256()
        with self._using(url) as s3, s3.open(url, "rb", cache_type="none") as file:
            while block := file.read(32 << 20):
                found.update(block)
        return found.hexdigest()

    def upload(self, path: Path, url: str, metadata: Mapping[str, str] | None = None) -> None:
        with self._using(url, may_be_missing=False) as s3:
            s3.put_file(str(path), url, Metadata=dict(metadata or {}))

    def replace(self, path: Path, url: str, metadata: Mapping[str, str], seen: S3Object | None) -> bool:
        """Upload only if the object is still the one that was `seen`, or still missing. Return whether it was."""
        with self._using(url, may_be_missing=False) as s3:
            try:
                _upload_over(s3, path, url, metadata, seen)
                return True
            except OSError as error:
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code == "ConditionalRequestConflict":
                    return False
                if code not in ("PreconditionFailed", "NoSuchKey", "NotImplemented"):
                    raise
        if self.entry(url) != seen:
            return False
        # Nothing has changed, so this server does not take the condition.
        self.upload(path, url, metadata)
        return True

    def write(self, url: str, content: bytes, *, only_if_new: bool = False) -> None:
        with self._using(url, may_be_missing=False) as s3, suppress(FileExistsError):
            s3.pipe_file(url, content, mode="create" if only_if_new else "overwrite")

    def touch(self, url: str) -> None:
        bucket, key = _split(url)
        with self._using(url) as s3:
            source = {"Bucket": bucket, "Key": key}
            s3.call_s3("copy_object", CopySource=source, MetadataDirective="REPLACE", **source)

    def remove(self, urls: Sequence[str]) -> None:
        """They have to be in one bucket."""
        for start in range(0, len(urls), PAGE):
            keys = [{"Key": _split(url)[1]} for url in urls[start : start + PAGE]]
            with self._using(urls[start], may_be_missing=False) as s3:
                answer = s3.call_s3("delete_objects", Bucket=_split(urls[0])[0], Delete={"Objects": keys})
                # The request as a whole succeeds even if every key is refused.
                for refused in answer.get("Errors", ()):
                    raise PermissionError(f"{refused['Key']} was not deleted ({refused['Message']})")
