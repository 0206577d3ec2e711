"""Where a source's control files lie."""

from collections.abc import Callable
from glob import escape
from pathlib import Path, PurePosixPath

from tidegate import digests
from tidegate.project.landing_paths import PathPattern
from tidegate.project.partitions import Grain
from tidegate.project.platform_settings import is_on_s3
from tidegate.project.rules import Reconcile
from tidegate.project.settings import Home
from tidegate.project.tables import Table
from tidegate.store.buckets import Buckets


def _spelled(table: Table, test: Reconcile, partition: str) -> str:
    return PathPattern(test.file or "", table.grain or Grain.DAY).spell(partition)


def _place(home: Home, written: str) -> Path | str:
    return written if is_on_s3(written) else home.path(written)


def control_path(home: Home, table: Table, test: Reconcile, partition: str, name: str) -> Path | str:
    """Return a path, or a URL on S3."""
    landed = PurePosixPath(name)
    return _place(home, _spelled(table, test, partition).replace("{stem}", landed.stem).replace("{file}", landed.name))


def local_control(home: Home, place: Path | str, spare: Callable[[str], Path]) -> Path | None:
    """Return a file to read, unless it has not landed. `spare` names a new one with a suffix."""
    if isinstance(place, Path):
        return place if place.exists() else None
    try:
        return Buckets(home.settings.s3).download(place, spare("".join(PurePosixPath(place).suffixes)))
    except FileNotFoundError:
        return None


def control_digest(home: Home, table: Table, test: Reconcile, partition: str, name: str) -> str | None:
    if not test.file:
        return None
    place = control_path(home, table, test, partition, name)
    try:
        return digests.of_file(place) if isinstance(place, Path) else Buckets(home.settings.s3).digest(place)
    except OSError:
        return None


def is_control_file(home: Home, table: Table, partition: str, path: Path | str) -> bool:
    """A control file may lie where the feed's own path would match it."""
    tests = (rule.test for rule in table.rules if isinstance(rule.test, Reconcile) and rule.test.file)
    patterns = (escape(str(_place(home, _spelled(table, test, partition)))) for test in tests)
    return any(Path(path).match(pattern.replace("{stem}", "*").replace("{file}", "*")) for pattern in patterns)
