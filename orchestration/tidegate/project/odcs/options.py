"""Tidegate's extras, which a contract keeps in `customProperties`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from tidegate.errors import nearest
from tidegate.project.documents import Model, Node, Problems, read_model
from tidegate.project.partitions import Grain
from tidegate.project.settings import known_zone
from tidegate.project.tables import Load

Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, extra="forbid")


class WindowOptions(Options):
    before: int = Field(default=0, ge=0, le=10_000, strict=True)
    after: int = Field(default=0, ge=0, le=10_000, strict=True)


class TableOptions(Options):
    grain: Grain | None = None
    load: Load | None = None
    input_window: WindowOptions | None = None
    tier: Literal[1, 2, 3] | None = None
    version_policy: Literal["replace"] = "replace"


class ColumnOptions(Options):
    aliases: Texts = ()
    formats: Texts = ()
    default_timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"


class DriftOptions(Options):
    drift: Literal["shares", "nulls", "rows", "mean"]
    tolerance: float = Field(ge=0, strict=True)
    baseline: int = Field(ge=3, strict=True)
    by: Literal["weekday"] | None = None


def custom_properties(*owners: Node) -> dict[str, Node]:
    """Return the properties of `owners`; those of a later owner win."""
    return {entry["property"].text: entry["value"] for owner in owners for entry in owner["customProperties"]}


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def read_options(model: type[Model], properties: dict[str, Node], owner: Node) -> Model:
    """Read the properties that `model` knows. The rest belong to other tools."""
    own: dict[str | int, Node] = {key: properties[key] for key in keys_of(model) if key in properties}
    # A list holds names and spellings, where `-999` and `NULL` mean their own letters.
    values = {
        key: [item.text if not item.children else item.value for item in node]
        if isinstance(node.value, list)
        else node.value
        for key, node in own.items()
    }
    return read_model(model, Node(owner.file, owner.line, values, children=own), values)


def report_misspelt(properties: dict[str, Node], problems: Problems, *models: type[BaseModel]) -> None:
    known = [key for model in models for key in keys_of(model)]
    for key, node in properties.items():
        if key not in known and (meant := nearest(key, known, cutoff=0.85)):
            problems.append(
                node.problem(
                    f"Tidegate does not read the custom property {key}.", f"Did you mean {meant}?", warning=True
                )
            )
