"""Checks the keys and references of many stored files at once. It only ever clears a file: the rules word the rest."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice
from operator import attrgetter

from tidegate.engines.errors import EngineError
from tidegate.project.contracts.rules import Reference, Rule, Unique
from tidegate.project.contracts.tables import Load, Table
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.quality.rules.runner import Counted, RuleRunner

# The keys of a group are held in memory.
_MOST_FILES, _MOST_ROWS = 200, 1_000_000
_ROWS = attrgetter("rows")


def key_rules(table: Table) -> list[Rule]:
    """Return the rules on keys and references that look at other rows."""
    return [rule for rule in table.rules if rule.looks_around and isinstance(rule.test, Unique | Reference)]


def can_be_grouped(table: Table, rule: Rule) -> bool:
    """Each snapshot has the keys of the last, and what a table's own rows refer to changes with each file."""
    return table.load is not Load.SNAPSHOT if isinstance(rule.test, Unique) else table.name not in rule.other_tables


@dataclass(frozen=True)
class _Group:
    files: set[str]
    # By rule: the files that it found nothing in.
    clear: Mapping[str, set[str]]
    # By rule on a key: all files whose keys were compared.
    compared: Mapping[str, set[str]]
    tables: object

    def answers_for(self, file: str, around: RuleContext) -> bool:
        peers = {rule: set(map(_ROWS, around.peers.get(rule, ()))) for rule in self.compared}
        is_covered = all(own <= self.compared[rule] for rule, own in peers.items())
        return file in self.files and is_covered and self.tables == _referred_to(around)


@dataclass
class KeyGroups:
    runner: RuleRunner
    table: Table
    # The number of rows in each stored file, in the order in which they will be asked about.
    row_counts: Mapping[str, int]
    _group: _Group | None = field(default=None, init=False)
    _answered: int = field(default=0, init=False)

    def counted(self, file: str, around: RuleContext) -> Counted:
        """Say which rules no row of the file fails."""
        if not self.row_counts[file]:
            # All empty partitions share it, so it has no place in the order.
            return Counted(0, {}, file)
        if not (self._group and self._group.answers_for(file, around)):
            # Where the rows around keep changing, most of a large group would be checked in vain.
            self._group = self._check(self._from(file, 2 * self._answered or _MOST_FILES), around)
            self._answered = 0
        self._answered += 1
        cleared = (rule for rule, files in self._group.clear.items() if file in files)
        # Two parts with the same rows are one file.
        unshared = (rule for rule in cleared if file not in map(_ROWS, around.peers.get(rule, ())))
        return Counted(self.row_counts[file], dict.fromkeys(unshared, 0), file)

    def _from(self, file: str, most: int) -> list[str]:
        start = list(self.row_counts).index(file)
        files = list(islice(self.row_counts, start, start + min(most, _MOST_FILES)))
        totals = accumulate(self.row_counts[each] for each in files)
        return [each for each, total in zip(files, totals, strict=True) if total <= _MOST_ROWS or each == file]

    def _check(self, files: list[str], around: RuleContext) -> _Group:
        clear, compared = {}, {}
        for rule in (rule for rule in key_rules(self.table) if can_be_grouped(self.table, rule)):
            if isinstance(rule.test, Unique):
                compared[rule.id] = {*files, *map(_ROWS, around.peers.get(rule.id, ()))}
            # The rule meets the same error by itself, and reports it.
            with suppress(EngineError), self.runner.workspace.tidied():
                clear[rule.id] = set(files) - self.runner.files_at_fault(self.table, rule, files, around)
        return _Group(set(files), clear, compared, _referred_to(around))


def _referred_to(around: RuleContext) -> object:
    return {name: (table.digest, files.digest) for name, (table, files) in around.tables.items()}
