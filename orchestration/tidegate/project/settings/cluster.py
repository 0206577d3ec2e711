"""The settings for more than one machine: S3 and workers."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tidegate.project.documents import Section, matching

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([KMGT])(i?)B")
_ON_S3 = re.compile(r"s3://[A-Za-z0-9][\w.-]*(/.*)?", re.DOTALL)


def is_on_s3(location: object) -> bool:
    return isinstance(location, str) and location.startswith("s3://")


def is_s3_url(location: str) -> bool:
    """Whether it is well formed. That leaves no room for credentials before the bucket's name."""
    return _ON_S3.fullmatch(location) is not None


def _path_or_s3(location: str) -> str:
    if "://" in location and not is_s3_url(location):
        raise ValueError("Write a path, or s3://BUCKET/PATH. Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return location


PathOrS3Url = Annotated[str, AfterValidator(_path_or_s3)]
_WebUrl = Annotated[str, matching(r"https?://[^@\s]+", "Write a URL like https://s3.example.org, without credentials")]
_Size = Annotated[str, matching(_SIZE, "Write a size like 10GB")]
_RedisUrl = Annotated[str, matching("(?s)rediss?://.*", "Write a URL that starts redis:// or rediss://")]
_PostgresUrl = Annotated[str, matching("(?s)postgresql://.*", "Write a URL that starts postgresql://")]


class S3Settings(Section):
    endpoint: _WebUrl | None = Field(default=None, description="The URL of a server that is not Amazon's.")
    region: str | None = Field(default=None, description="Default: that of the AWS environment variables or profile.")
    cache_limit: _Size = Field(default="10GB", description="How much of the store each machine keeps between runs.")
    attempts: int = Field(default=5, ge=1, description="How often a request that fails for a passing reason is made.")

    @property
    def cache_bytes(self) -> int:
        size = _SIZE.fullmatch(self.cache_limit)
        assert size
        return int(float(size[1]) * (1024 if size[3] else 1000) ** ("KMGT".index(size[2]) + 1))


class WorkerSettings(Section):
    broker: _RedisUrl = Field(description="The `redis://` URL through which work reaches the workers.")
    dagster: _PostgresUrl = Field(
        description="The URL of a PostgreSQL database for Dagster's own records, not the ledger's."
    )
    chunk: int = Field(default=30, ge=1, description="The most partitions of a product that one worker builds at once.")
    lease_seconds: float = Field(default=60, ge=1, description="How long a worker may be silent and keep its work.")
