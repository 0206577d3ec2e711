"""The `lineage` section of `tidegate.yaml`."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from tidegate.project.documents import Section

_NEEDS = {"http": "url", "file": "log_file_path"}


class Transport(BaseModel):
    """Keys besides `accept` are those of an openlineage-python transport, and may hold secrets."""

    model_config = ConfigDict(frozen=True, extra="allow")

    type: str
    accept: tuple[int, ...] = (200, 201, 202, 204)

    @model_validator(mode="after")
    def _can_be_relied_on(self) -> Self:
        if self.type in ("async_http", "composite"):
            raise ValueError(f"A transport of type {self.type} hides failed sends. Give each receiver its own entry")
        if self.type in _NEEDS and not isinstance((self.model_extra or {}).get(_NEEDS[self.type]), str):
            raise ValueError(f"Give this transport its `{_NEEDS[self.type]}`")
        return self

    def __repr__(self) -> str:
        return f"Transport(type={self.type!r})"


class Alias(Section):
    namespace: str
    name: str


class Endpoint(Section):
    token: SecretStr | None = None
    max_bytes: int = Field(default=5_000_000, gt=0)


class LineageSettings(Section):
    namespace: str = Field(default="tidegate", min_length=1)
    transports: dict[str, Transport] = {}
    # By feed, product or copy: what other tools call it.
    aliases: dict[str, tuple[Alias, ...]] = {}
    endpoint: Endpoint = Endpoint()
