"""Access, privacy, retention, the audit log, and the ledger and the store as a whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import FirstDay, LastDay, OfIncident, Preview, ProductName, Reason, Yes
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

SECTION = "Governing"
ColumnName = Annotated[str, Argument("One of its columns.", "COLUMN")]
People = Annotated[str, Argument("The feed that lists the people.", "FEED")]
Person = Annotated[str, Argument("The person's key, or another of their values.", "KEY|COLUMN=VALUE")]
ByActor = Annotated[str | None, Option("Only what this person or service did.", "ACTOR", ["--actor"])]
Action = Annotated[str | None, Option("Only actions that start like this, such as queried.")]
Concerning = Annotated[str | None, Option("Only what concerns this feed or product.")]


@operation("access show", "governance.access:show", Effect.READS, "orders --role support")
class ShowAccess(Input):
    """List the classified columns, and where each gets its class from."""

    table: Annotated[str | None, Argument("List every column of this table.", "TABLE")] = None
    role: Annotated[str | None, Option("Also say what this role gets.")] = None


@operation("access scan", "governance.access:scan", Effect.READS, needs=Right.RESPOND, is_long=True)
class Scan(Input):
    """List the emails, phone numbers and card numbers in columns that are not marked for them. It fails on any."""


@operation(
    "access declassify",
    "governance.access:declassify",
    Effect.DELIVERS,
    'daily_sales customers --to internal --reason "only a count"',
    job="declassify_column",
    needs=Right.ADMIN,
)
class Declassify(Input):
    """Record that a column no longer gives away the classified ones that it is made from."""

    product: ProductName
    column: ColumnName
    to: Annotated[str, Option("public, internal, confidential or pii.", "CLASS")]
    reason: Reason


@operation(
    "access reclassify",
    "governance.access:reclassify",
    Effect.DELIVERS,
    'daily_sales customers --reason "some groups have one member"',
    job="reclassify_column",
    needs=Right.ADMIN,
)
class Reclassify(Input):
    """Take a declassification back."""

    product: ProductName
    column: ColumnName
    reason: Reason


@operation(
    "retention",
    "governance.privacy:retention",
    Effect.WRITES,
    "--plan",
    job="retention",
    needs=Right.ADMIN,
    is_long=True,
)
class Retention(Input):
    """Remove what is past its contract's retention, abandoned candidates and orphaned files, and finish erasures."""

    preview: Preview = False
    unnamed: Annotated[bool, Option("Also remove the files that a restore or an upgrade found unnamed.")] = False


@operation("privacy list", "governance.privacy:list_requests", Effect.READS, needs=Right.ADMIN)
class ListPrivacyRequests(Input):
    """List exports and erasures, their open tasks, and legal holds."""


@operation(
    "privacy export",
    "governance.privacy:export",
    Effect.NOTIFIES,
    'customers email=c42@example.com --output c42.json --reason "request 114"',
    in_dagster=False,
)
class ExportPerson(Input):
    """Write all that is kept of one person to a file."""

    feed: People
    person: Person
    reason: Reason
    output: Annotated[Path, Option("The JSON file to write.", "FILE")]


# Dagster would keep the person's key in its run's config.
@operation(
    "privacy erase",
    "governance.privacy:erase",
    Effect.NOTIFIES,
    'customers C00042 --reason "request 115"',
    in_dagster=False,
)
class ErasePerson(Input):
    """Swap one person for a random token, in all that Tidegate keeps or writes. It cannot be undone."""

    feed: People
    person: Person
    reason: Reason = ""
    preview: Preview = False
    yes: Yes = False


@operation(
    "privacy done",
    "governance.privacy:done",
    Effect.WRITES,
    '3 --reason "marketing refreshed its sheet"',
    needs=Right.ADMIN,
)
class FinishPrivacyTask(Input):
    """Record that an owner has done a task of an export or an erasure."""

    task: Annotated[int, Argument("The task's number.")]
    reason: Reason


@operation(
    "privacy legal-hold",
    "governance.privacy:legal_hold",
    Effect.WRITES,
    '7 --reason "claim 2026/31"',
    needs=Right.ADMIN,
    is_long=True,
)
class LegalHold(OfIncident):
    """Keep an incident's evidence as it is, even through an erasure."""

    reason: Reason
    lift: Annotated[bool, Option("Lift it, and finish the erasures that waited.")] = False


# Its entries quote queries, which can name people.
@operation(
    "audit show",
    "governance.audit:show",
    Effect.READS,
    "--table daily_sales --action queried",
    in_dagster=False,
    needs=Right.ADMIN,
)
class ShowAudit(Input):
    """Show who did or read what, when, why, and how many rows."""

    by: ByActor = None
    action: Action = None
    table: Concerning = None
    since: FirstDay = None
    through: LastDay = None
    limit: Annotated[int, Interval(ge=1, le=10**9), Option("How many of the latest entries to show.")] = 50


@operation("audit export", "governance.audit:export", Effect.READS, "audit.jsonl --from 2026-01-01", in_dagster=False)
class ExportAudit(Input):
    """Write the entries, with their salts and hashes, to a new file."""

    file: Annotated[Path, Argument("A .jsonl file, or a .csv file for a spreadsheet.")]
    by: ByActor = None
    action: Action = None
    table: Concerning = None
    since: FirstDay = None
    through: LastDay = None


@operation("audit verify", "governance.audit:verify", Effect.READS, needs=Right.ADMIN, is_long=True)
class VerifyAudit(Input):
    """Check that no entry was changed, removed or slipped in."""

    anchor: Annotated[Sequence[str], Option("An anchor that an earlier check printed.", "ENTRY:HASH")] = ()


@operation("state export", "governance.state:export", Effect.READS, "warehouse.duckdb --feeds", in_dagster=False)
class ExportState(Input):
    """Write the published tables to a plain DuckDB file, under their dbt names."""

    file: Annotated[Path, Argument("The DuckDB file to write. It must be new.")]
    release: Annotated[int | None, Interval(ge=1), Option("An earlier release.", "N")] = None
    feeds: Annotated[bool, Option("Add each feed's accepted rows.")] = False


@operation("state move", "governance.state:move", Effect.WRITES, "--to production", in_dagster=False)
class MoveState(Input):
    """Move the ledger and the store, and check them by count and hash. The old ledger then refuses all use."""

    to: Annotated[str | None, Option("To this one's ledger and store.", "ENVIRONMENT")] = None
    ledger: Annotated[str | None, Option("To this new SQLite file, or empty PostgreSQL database.")] = None
    store: Annotated[str | None, Option("To this folder, or s3://BUCKET/PATH.")] = None


@operation("state backup", "governance.state:backup", Effect.READS, "/backups/2026-03-01", in_dagster=False)
class BackUpState(Input):
    """Copy the ledger of one instant, and every file that it names. Runs go on meanwhile."""

    folder: Annotated[Path, Argument("A new or empty folder.")]


@operation("state restore", "governance.restore:restore_state", Effect.WRITES, "--yes", in_dagster=False)
class RestoreState(Input):
    """Replace a lost, damaged or older ledger with a backup. It first says what that would undo."""

    folder: Annotated[Path | None, Argument("What `state backup` wrote. Default: the latest automatic backup.")] = None
    files_only: Annotated[bool, Option("Keep the ledger, and bring back its missing or changed files.")] = False
    no_backup: Annotated[bool, Option("Go on with the ledger as it is, older or empty, in a backup's place.")] = False
    preview: Annotated[bool, Option("Only say what it would undo.", flags=["--plan"])] = False
    yes: Annotated[bool, Option("Go ahead. Without it, nothing is undone.")] = False


@operation(
    "state overwrite",
    "governance.restore:overwrite",
    Effect.DELIVERS,
    '--warehouse finance_export --reason "rebuilt and checked"',
    needs=Right.ADMIN,
)
class OverwriteCopies(Input):
    """Let deliveries replace the warehouse, or a copy, that a restore found ahead of the ledger."""

    reason: Reason
    copies: Annotated[Sequence[str], Argument("Copies that are ahead.", "[COPY]...")] = ()
    warehouse: Annotated[bool, Option("The warehouse.")] = False


@operation("state repair", "governance.state:repair_state", Effect.WRITES, needs=Right.ADMIN, is_long=True)
class RepairState(Input):
    """Make missing or changed stored files again, from the landed files and the recorded inputs and code."""
