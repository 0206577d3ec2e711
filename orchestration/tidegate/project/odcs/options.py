"""Tidegate's extras, which a contract keeps in `customProperties`."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from tidegate.errors import nearest
from tidegate.project.contracts.rules import Rejection
from tidegate.project.contracts.tables import Load, VersionPolicy
from tidegate.project.data_classes import Clearance, PersonalPattern
from tidegate.project.documents import Model, Problems, YamlNode, read_model
from tidegate.project.partitions import Grain
from tidegate.project.settings.settings_file import Day, known_zone

_ONE_OR_MANY = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Texts = Annotated[tuple[str, ...], _ONE_OR_MANY]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, extra="forbid")


class WindowOptions(Options):
    before: int = Field(default=0, ge=0, le=10_000, strict=True)
    after: int = Field(default=0, ge=0, le=10_000, strict=True)


class CalendarOptions(Options):
    weekdays: tuple[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], ...] | None = None
    holidays: tuple[Day, ...] = ()


class DltOptions(Options):
    dataset: str
    table: str
    parents: Texts = ()
    may_be_empty: bool = Field(default=False, strict=True)


class ExtractOptions(Options):
    dlt: DltOptions | None = None
    database: str | None = None
    query: str | None = None
    lookback: int = Field(default=1, ge=0, strict=True)


class RejectionOptions(Options):
    on_failure: Literal["quarantine", "rejectRows"] = "quarantine"
    max_rejected_rows: int = Field(default=1000, ge=1, strict=True)
    max_rejected_percent: float = Field(default=1, gt=0, le=100, strict=True)

    def rejection(self) -> Rejection | None:
        return Rejection(self.max_rejected_rows, self.max_rejected_percent) if self.on_failure == "rejectRows" else None


class TableOptions(Options):
    calendar: CalendarOptions = CalendarOptions()
    service_window: int = Field(default=90, ge=1, strict=True)
    loaded_at_query: str | None = None
    dbt_secrets: bool = Field(default=False, strict=True)
    budget_freeze: bool = Field(default=False, strict=True)
    extract: ExtractOptions | None = None
    accept_until: Day | None = None
    reconcile: dict[str, Any] = Field(default_factory=dict)
    grain: Grain | None = None
    load: Load | None = None
    look_ahead: int = Field(default=0, ge=0, le=10_000, strict=True)
    input_window: WindowOptions | None = None
    tier: Literal[1, 2, 3] | None = None
    version_policy: VersionPolicy = VersionPolicy.REPLACE
    amounts: Texts = ()
    needs_approval: bool = Field(default=False, strict=True)


class ColumnOptions(RejectionOptions):
    aliases: Texts = ()
    formats: Texts = ()
    default_timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"


class TableGuard(Options):
    clearance: Clearance | None = None


class ColumnGuard(Options):
    drop: bool = Field(default=False, strict=True)
    may_hold: Annotated[tuple[PersonalPattern, ...], _ONE_OR_MANY] = ()


class PinnedOptions(Options):
    first: str = Field(alias="from")
    last: str = Field(alias="to")
    tolerance: float | None = Field(default=None, ge=0, strict=True)


class ControlOptions(Options):
    database: str | None = None
    query: str | None = None
    file: str | None = None


class ReconcileOptions(Options):
    reconcile: ControlOptions
    sums: Texts = ()
    tolerance: Decimal = Field(default=Decimal(0), ge=0)


class DriftOptions(Options):
    pinned: PinnedOptions | None = None
    drift: Literal["shares", "nulls", "rows", "mean"]
    tolerance: float = Field(ge=0, strict=True)
    baseline: int = Field(ge=3, strict=True)
    by: Literal["weekday"] | None = None


def custom_properties(*owners: YamlNode) -> dict[str, YamlNode]:
    """Return the properties of `owners`; those of a later owner win."""
    return {entry["property"].text: entry["value"] for owner in owners for entry in owner["customProperties"]}


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def read_options(model: type[Model], properties: dict[str, YamlNode], owner: YamlNode) -> Model:
    """Read the properties that `model` knows. The rest belong to other tools."""
    own: dict[str | int, YamlNode] = {key: properties[key] for key in keys_of(model) if key in properties}
    # A list holds names and spellings, where `-999` and `NULL` mean their own letters.
    values = {
        key: [item.text if not item.children else item.value for item in node]
        if isinstance(node.value, list)
        else node.value
        for key, node in own.items()
    }
    return read_model(model, YamlNode(owner.file, owner.line, values, children=own), values)


def report_misspelt(properties: dict[str, YamlNode], problems: Problems, *models: type[BaseModel]) -> None:
    known = [key for model in models for key in keys_of(model)]
    for key, node in properties.items():
        if key not in known and (meant := nearest(key, known, cutoff=0.85)):
            message = f"Tidegate does not read the custom property {key}."
            problems.append(node.problem(message, f"Did you mean {meant}?", warning=True))
