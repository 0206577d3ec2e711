"""The settings for more than one machine: S3 and workers."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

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


class S3Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    endpoint: str | None = Field(default=None, description="The URL of a server that is not Amazon's.")
    region: str | None = Field(default=None, description="Default: that of the AWS environment variables or profile.")
    cache_limit: str = Field(default="10GB", description="How much of the store each machine keeps between runs.")
    attempts: int = Field(default=5, ge=1, description="How often a request that fails for a passing reason is made.")

    @field_validator("endpoint")
    @classmethod
    def _is_a_web_address(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"https?://[^@\s]+", value):
            raise ValueError("Write a URL like https://s3.example.org, without credentials")
        return value

    @field_validator("cache_limit")
    @classmethod
    def _has_a_unit(cls, value: str) -> str:
        if not _SIZE.fullmatch(value):
            raise ValueError("Write a size like 10GB")
        return value

    @property
    def cache_bytes(self) -> int:
        size = _SIZE.fullmatch(self.cache_limit)
        assert size
        return int(float(size[1]) * (1024 if size[3] else 1000) ** ("KMGT".index(size[2]) + 1))


class WorkerSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    broker: str = Field(description="The `redis://` URL through which work reaches the workers.")
    dagster: str = Field(description="The URL of a PostgreSQL database for Dagster's own records, not the ledger's.")
    chunk: int = Field(default=30, ge=1, description="The most partitions of a product that one worker builds at once.")
    lease_seconds: float = Field(default=60, ge=1, description="How long a worker may be silent and keep its work.")

    @field_validator("broker")
    @classmethod
    def _is_redis(cls, value: str) -> str:
        if not value.startswith(("redis://", "rediss://")):
            raise ValueError("Write a URL that starts redis:// or rediss://")
        return value

    @field_validator("dagster")
    @classmethod
    def _is_postgresql(cls, value: str) -> str:
        if not value.startswith("postgresql://"):
            raise ValueError("Write a URL that starts postgresql://")
        return value
