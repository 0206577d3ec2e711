"""Setting a project up, and checking a change to it."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from tidegate.operations.definitions.fields import AnyTable, First, Last, Preview, Reason, TableName, Yes
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

SECTION = "Setting up"
Version = Annotated[str, Argument("The contract's new version, such as 2.0.0.")]


@operation(
    "init",
    "init:init",
    Effect.WRITES,
    "--select +orders",
    in_dagster=False,
    project="The folder for tidegate.yaml. Default: this one.",
)
class Init(Input):
    """Draft settings and contracts from a dbt project and its data, or start one. It changes no file."""

    select: Annotated[Sequence[str], Option("Take on only these models, as in dbt: +orders.")] = ()
    exclude: Annotated[Sequence[str], Option("Leave these models out.")] = ()
    observe: Annotated[bool, Option("Only record what would have been stopped.")] = False
    partition: Annotated[Sequence[str], Option("Read a source day by day, by this column.", "TABLE.COLUMN")] = ()
    dbt_project: Annotated[Path | None, Option("Default: this folder, or the only one in it.")] = None
    profiles_dir: Annotated[Path | None, Option("Default: where dbt looks.")] = None
    target: Annotated[str | None, Option("Default: the profile's own.")] = None
    dbt_vars: Annotated[str | None, Option("As in dbt.", "YAML", ["--vars"])] = None
    file: Annotated[Path | None, Option("Only draft this file's contract.", "FILE", ["--from"])] = None
    name: Annotated[str | None, Option("With --from: the table's name. Default: the file's.")] = None
    sheet: Annotated[str | None, Option("With --from: the workbook's sheet. Default: the one with a table.")] = None
    read: Annotated[Sequence[str], Option("With --from: a file setting, such as dateOrder=dmy.", "NAME=VALUE")] = ()


@operation(
    "validate", "project:validate", Effect.READS, "--strict --against origin/main", needs=Right.RESPOND, is_long=True
)
class Validate(Input):
    """Check the settings, the contracts and the dbt project, and try every model on no rows."""

    strict: Annotated[bool, Option("Also demand owners, routes, descriptions and meanings.")] = False
    against: Annotated[str | None, Option("Class each contract change since then.", "GIT_REF", needs=None)] = None


@operation("plan", "project:plan", Effect.READS, "--against production --from 2026-03-01", in_dagster=False)
class Plan(Input):
    """Try changed models and contracts on published data, and print the effect as Markdown. It publishes nothing."""

    against: Annotated[str | None, Option("Whose published data to use. Default: this one's.", "ENVIRONMENT")] = None
    first: First = None
    last: Last = None


@operation("demo", "installed:demo", Effect.WRITES, in_dagster=False, project=None)
class Demo(Input):
    """Play the commerce example: stop a bad file, and run an incident. It takes a few minutes."""

    folder: Annotated[Path, Argument("A new folder, or that of an earlier demo.")] = Path("tidegate-demo")


class SchemaFile(StrEnum):
    SETTINGS = "settings"
    PLAYBOOK = "playbook"


@operation(
    "schema", "installed:schema", Effect.READS, "settings > tidegate.schema.json", in_dagster=False, project=None
)
class Schema(Input):
    """Print a JSON Schema, for completion and checks in an editor."""

    file: Annotated[SchemaFile, Argument("`settings` is tidegate.yaml.")]


@operation("contract list", "contracts:list_contracts", Effect.READS, "sales")
class ListContracts(Input):
    """List every registered contract version, with its owner, and whether it was announced ahead and approved."""

    table: AnyTable = None


@operation("contract update", "contract_update:update_contracts", Effect.WRITES, "daily_sales --plan", in_dagster=False)
class UpdateContracts(Input):
    """Edit contracts to fit today's models and files, and raise their versions. Comments and rules stay."""

    table: AnyTable = None
    rename: Annotated[Sequence[str], Option("Say that a column was renamed.", "TABLE.OLD=NEW")] = ()
    no_guess: Annotated[bool, Option("Take no column as renamed but those of --rename.")] = False
    preview: Preview = False
    yes: Yes = False


@operation("contract announce", "contracts:announce", Effect.WRITES, 'sales 2.0.0 --reason "amount becomes net of tax"')
class AnnounceContract(Input):
    """Record that the owner has announced a contract version, and what will change."""

    table: TableName
    version: Version
    reason: Reason


@operation("contract approve", "contracts:approve", Effect.WRITES, 'sales 2.0.0 --reason "agreed with analytics"')
class ApproveContract(AnnounceContract):
    """Record that the owner has approved a contract version."""
