"""The contract settings that say how a feed's files are spelled."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Dialect(BaseModel):
    """Each field is a custom property of the schema object, named in camel case."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, extra="forbid")

    null_values: tuple[str, ...] = ("",)
    delimiter: str | None = None
    encoding: str | None = None
