"""What a table must say in order to serve as a feed or as a product."""

from collections.abc import Iterator, Sequence

from tidegate.errors import Problem, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.dialect import FORMATS
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Load, Table, VersionPolicy
from tidegate.project.partitions import Grain
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import Settings


def role_problems(project: Project, settings: Settings) -> Iterator[Problem]:
    paths: dict[str, str] = {}
    published: dict[tuple[str, str], str] = {}
    for table in project.tables.values():
        yield from _table_problems(table, settings)
    for feed in project.feeds.values():
        yield from _feed_problems(feed.table, paths)
        yield from _dropping_problems(feed.table, project)
        for name in feed.table.service.demands_of:
            message = f"The freshness of {feed.name} has the element {name}, which is none of its columns."
            yield feed.table.problem(message, suggest(name, feed.table.column_names), warning=True)
        if feed.table.needs_approval:
            message = f"{feed.name} is a feed, and `needsApproval` only holds back a change to a product."
            yield feed.table.problem(message, "Move it to the products that are built from it.", warning=True)
    for product in project.products.values():
        table = product.table
        for rule in table.rules:
            if rule.rejection or isinstance(rule.test, rules.Reconcile):
                does = "rejects rows" if rule.rejection else "asks a source"
                message = f"{rule.id} {does}, which only a feed's rule can."
                yield Problem(table.file, rule.line, message, "Move it to the feed, or write a SQL rule.")
        for column in (column for column in table.columns if column.dropped):
            message = f"{column.name} has `drop`, which only a feed's column can."
            yield Problem(table.file, column.line, message, "Take it out of the model and the contract.")
        if table.service.age_column not in (None, table.partition_column):
            message = f"The age of {table.name} is not told by {table.service.age_column}, as a feed's would be."
            remedy = "It counts from its newest published partition. Name the table, or a feed, as the element."
            yield table.problem(message, remedy, warning=True)
        for name in table.service.demands_of:
            if name not in project.ancestors(table.name) or name not in project.feeds:
                behind = project.ancestors(table.name) & project.feeds.keys()
                yield table.problem(f"{table.name} reads no feed {name}.", suggest(name, behind))
        if product.keeps_history and table.grain:
            message = f"{table.name} keeps history, which a build changes as a whole."
            yield table.problem(message, "Remove `partitioned: true`.")
        if product.keeps_history and table.policy is VersionPolicy.COMPENSATE:
            message = f"{table.name} keeps history, so its own rows say what changed."
            yield table.problem(message, "Use the versionPolicy replace or revise.")
        place = product.relation.schema.lower(), product.relation.identifier.lower()
        if published.setdefault(place, table.name) != table.name:
            message = f"{table.name} and {published[place]} would both be published as {'.'.join(place)}."
            yield table.problem(message, "Give one of them another schema or alias.")
        if table.needs_approval and not table.owner:
            message = f"{table.name} has `needsApproval`, and no owner to approve."
            yield table.problem(message, "Add `team: {name: TEAM}`.")
        if table.needs_approval and not table.versioned:
            message = f"{table.name} has `needsApproval`, which nothing enforces."
            yield table.problem(message, "Set `versioned_changes: true` in tidegate.yaml.", warning=True)
        if table.look_ahead:
            message = f"{table.name} is a product, and reaches as far ahead as its feeds do."
            yield table.problem(message, "Move `lookAhead` to the feed's contract.")
        if table.window and not table.grain:
            message = f"{table.name} has an inputWindow, but no partitions."
            yield table.problem(message, "Mark its date column `partitioned: true`.")
        if table.grain and not any(project.tables[name].grain for name in project.ancestors(table.name)):
            message = f"{table.name} is partitioned, but nothing that it is built from is."
            remedy = "Remove `partitioned: true`, or put {partition} in a feed's path."
            yield table.problem(message, remedy)


def _dropping_problems(feed: Table, project: Project) -> Iterator[Problem]:
    """A rule that reads stored rows would find the column empty there."""
    needs: dict[str | None, str] = dict.fromkeys((*feed.key, feed.partition_column), "it identifies or dates the rows")
    for table in project.tables.values():
        for rule in table.rules:
            read: Sequence[str | None] = ()
            match rule.test:
                case rules.Reference(_, name, read_there) if name == feed.name:
                    read = read_there
                case rules.Reconcile(sums) if table is feed:
                    read = sums
                case rules.Unique(columns) if table is feed and rule.looks_around and feed.load is Load.APPEND:
                    read = columns
                case rules.Drift() if table is feed:
                    read = (rule.column,)
            needs |= dict.fromkeys(read, f"the rule {rule.id} of {table.name} needs its earlier values")
    for column in feed.columns:
        if column.dropped and column.name in needs:
            message = f"{column.name} cannot be dropped: {needs[column.name]}."
            yield Problem(feed.file, column.line, message, "Remove `drop`, or what needs the column.")


def _table_problems(table: Table, settings: Settings) -> Iterator[Problem]:
    if not table.columns:
        yield table.problem(f"{table.name} has no columns.", "List them under `properties`.")
    if table.owner and settings.teams and table.owner not in settings.teams:
        message = f"The owner of {table.name}, {table.owner}, is not a team in tidegate.yaml."
        yield table.problem(message, suggest(table.owner, settings.teams), warning=True)
    if table.partition_column:
        column = table.column(table.partition_column)
        usable = ("TIMESTAMP", "TIMESTAMPTZ", "VARCHAR", *(() if table.grain is Grain.HOUR else ("DATE",)))
        if column.type not in usable:
            message = f"{column.name} is {column.type.lower()}, which cannot say which {table.grain} a row belongs to."
            yield Problem(table.file, column.line, message, "Partition by a date or a timestamp.")
    for rule in table.rules:
        if isinstance(rule.test, rules.Unsupported):
            blocks = rule.severity is Severity.ERROR
            remedy = (
                "This rule would block every batch or release: rewrite it as a SQL rule, or give it `severity: info`."
            )
            message = f"The rule {rule.id} cannot be run: {rule.test.reason}."
            yield Problem(
                table.file, rule.line, message, remedy if blocks else "The rule shows as skipped.", not blocks
            )


def _feed_problems(table: Table, paths: dict[str, str]) -> Iterator[Problem]:
    if table.landing is None:
        remedy = "Add a server with `type: local`, a `format`, and a `path` such as landing/NAME/{partition}.csv."
        yield table.problem(f"The feed {table.name} does not say where its files land.", remedy)
        return
    if table.is_extracted:
        if table.grain and ":start" not in (table.landing.query or ""):
            message = f"The query of {table.name} would give every partition the same rows."
            yield Problem(table.file, table.landing.line, message, "Filter it by :start and :end.")
        return
    pattern = PathPattern(table.landing.path, table.grain or Grain.DAY)
    mistakes = list(pattern.mistakes())
    if table.landing.format not in FORMATS:
        mistakes.append((f"Tidegate cannot read {table.landing.format} files.", suggest(table.landing.format, FORMATS)))
    if table.grain and not pattern.has_partition:
        mistakes.append((f"{table.name} is partitioned, but its path is not.", "Put {partition} in the path."))
    if paths.setdefault(pattern.path, table.name) != table.name:
        remedy = "Put {object} in the path, or name one server after each table."
        mistakes.append((f"{table.name} and {paths[pattern.path]} land at the same path.", remedy))
    for message, remedy in mistakes:
        yield Problem(table.file, table.landing.line, message, remedy)
