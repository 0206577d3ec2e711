"""Where a source's control files lie."""

from glob import escape
from pathlib import Path, PurePosixPath

from tidegate import digests
from tidegate.project.landing_paths import PathPattern
from tidegate.project.partitions import Grain
from tidegate.project.rules import Reconcile
from tidegate.project.settings import Home
from tidegate.project.tables import Table


def _spelled(table: Table, test: Reconcile, partition: str) -> str:
    return PathPattern(test.file or "", table.grain or Grain.DAY).spell(partition)


def control_path(home: Home, table: Table, test: Reconcile, partition: str, name: str) -> Path:
    landed = PurePosixPath(name)
    return home.path(_spelled(table, test, partition).replace("{stem}", landed.stem).replace("{file}", landed.name))


def control_digest(home: Home, table: Table, test: Reconcile, partition: str, name: str) -> str | None:
    try:
        return digests.of_file(control_path(home, table, test, partition, name)) if test.file else None
    except OSError:
        return None


def is_control_file(home: Home, table: Table, partition: str, path: Path) -> bool:
    """A control file may lie where the feed's own path would match it."""
    tests = (rule.test for rule in table.rules if isinstance(rule.test, Reconcile) and rule.test.file)
    patterns = (escape(str(home.path(_spelled(table, test, partition)))) for test in tests)
    return any(path.match(pattern.replace("{stem}", "*").replace("{file}", "*")) for pattern in patterns)
