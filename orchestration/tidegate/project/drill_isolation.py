"""A project as a drill's copy sees it: wherever its files say that data comes from or goes, it is in the copy's folder.

Each value that names a place is built anew from the fields that are known to be harmless, so a field that is added
later is left out until someone lists it here.
"""

import re
from dataclasses import replace

from tidegate import digests
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.contracts.rules import Reconcile, Rule
from tidegate.project.contracts.tables import Landing, Table
from tidegate.project.project import Project

LANDING, TOTALS, COPIES = "landing", "totals", "copies"
_MARK = "-drill"
_SUFFIXES = {CopyFormat.CSV: ".csv", CopyFormat.PARQUET: ".parquet", CopyFormat.EXCEL: ".xlsx"}


def confined(project: Project) -> Project:
    if project.digest.endswith(_MARK):
        return project
    return replace(
        project,
        digest=project.digest + _MARK,
        feeds={name: replace(feed, table=_feed(feed.table)) for name, feed in project.feeds.items()},
        copies={name: _copy(copy) for name, copy in project.copies.items()},
    )


def _in_a_path(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name) else re.sub(r"[^\w-]", "_", name) + "-" + digests.of(name)[:8]


def landing_folder(table: Table) -> str:
    return f"{LANDING}/{_in_a_path(table.name)}"


def _feed(table: Table) -> Table:
    assert table.landing
    path = f"{landing_folder(table)}/{'{partition}*' if table.grain else '*'}"
    # A drill lands typed rows again, which no longer have those values.
    dropped = {column.name for column in table.columns if column.dropped}
    return replace(
        table,
        landing=Landing(path, table.landing.format, table.landing.line),
        rules=tuple(_rule(table, rule) for rule in table.rules if rule.column not in dropped),
        earlier=tuple(map(_feed, table.earlier)),
    )


def _rule(table: Table, rule: Rule) -> Rule:
    if not isinstance(rule.test, Reconcile):
        return rule
    file = f"{TOTALS}/{_in_a_path(table.name)}/{'{partition}.' if table.grain else ''}{_in_a_path(rule.id)}.parquet"
    return replace(rule, test=Reconcile(rule.test.sums, file=file, tolerance=rule.test.tolerance))


def _copy(copy: Copy) -> Copy:
    target = f"{COPIES}/{_in_a_path(copy.name)}{_SUFFIXES.get(copy.address.kind, '.duckdb#copy')}"
    return Copy(
        name=copy.name,
        product=copy.product,
        target=copy.target and target,
        managed=copy.managed,
        owner=copy.owner,
        description=copy.description,
        columns=copy.columns,
        where=copy.where,
        provisional=copy.provisional,
        query=copy.query,
        expect=copy.expect,
        also_reads=copy.also_reads,
        consent=copy.consent,
    )
