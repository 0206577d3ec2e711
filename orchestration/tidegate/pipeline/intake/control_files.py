"""Where a source's control files lie."""

from glob import escape
from pathlib import Path, PurePosixPath

from tidegate import digests
from tidegate.errors import TidegateError
from tidegate.open_files import has_writer
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.rules import Reconcile
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import Grain
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.store.buckets import Buckets
from tidegate.storage.store.files import atomic_write


def _spelled(table: Table, test: Reconcile, partition: str) -> str:
    return PathPattern(test.file or "", table.grain or Grain.DAY).spell(partition)


def _place(home: ProjectPaths, written: str) -> Path | str:
    return written if is_on_s3(written) else home.path(written)


def _control_place(home: ProjectPaths, table: Table, test: Reconcile, partition: str, name: str) -> Path | str:
    landed = PurePosixPath(name)
    return _place(home, _spelled(table, test, partition).replace("{stem}", landed.stem).replace("{file}", landed.name))


def _buckets(home: ProjectPaths, table: Table, url: str) -> Buckets:
    # It loads Jinja, which `status` can do without.
    from tidegate.engines.readers.source_access import feed_buckets

    return feed_buckets(home, table, url)


def control_path(home: ProjectPaths, table: Table, test: Reconcile, partition: str, name: str) -> Path:
    """One that is on S3 is fetched afresh."""
    place = _control_place(home, table, test, partition, name)
    if isinstance(place, Path):
        if has_writer(place):
            raise TidegateError(f"{home.shown(place)} is still open for writing")
        return place
    content = _buckets(home, table, place).read(place)
    if content is None:
        raise TidegateError(f"{place} has not landed")
    path = home.cache / "control-files" / digests.of(place)[:16] / PurePosixPath(place).name
    with atomic_write(path) as staged:
        staged.write_bytes(content)
    return path


def control_digest(home: ProjectPaths, table: Table, test: Reconcile, partition: str, name: str) -> str | None:
    if not test.file:
        return None
    place = _control_place(home, table, test, partition, name)
    if isinstance(place, Path) and has_writer(place):
        # Like one that has not landed: once it is closed, the batch is judged again.
        return None
    try:
        return digests.of_file(place) if isinstance(place, Path) else _buckets(home, table, place).digest(place)
    except OSError:
        return None


def control_being_written(home: ProjectPaths, table: Table, partition: str, name: str) -> Path | None:
    tests = (rule.test for rule in table.rules if isinstance(rule.test, Reconcile) and rule.test.file)
    places = (_control_place(home, table, test, partition, name) for test in tests)
    return next((place for place in places if isinstance(place, Path) and has_writer(place)), None)


def is_control_file(home: ProjectPaths, table: Table, partition: str, path: Path | str) -> bool:
    """A control file may lie where the feed's own path would match it."""
    tests = (rule.test for rule in table.rules if isinstance(rule.test, Reconcile) and rule.test.file)
    patterns = (escape(str(_place(home, _spelled(table, test, partition)))) for test in tests)
    return any(Path(path).match(pattern.replace("{stem}", "*").replace("{file}", "*")) for pattern in patterns)
