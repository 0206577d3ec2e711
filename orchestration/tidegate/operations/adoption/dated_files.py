"""Finds the date in files' names."""

import re
from collections.abc import Sequence

from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.partitions import Grain

_SPELLINGS = (
    (Grain.DAY, "{partition}", r"\d{4}-\d\d-\d\d"),
    (Grain.DAY, "{partition:%Y_%m_%d}", r"\d{4}_\d\d_\d\d"),
    (Grain.DAY, "{partition:%Y%m%d}", r"\d{8}"),
    (Grain.MONTH, "{partition}", r"\d{4}-\d\d"),
    (Grain.MONTH, "{partition:%Y_%m}", r"\d{4}_\d\d"),
)


def partition_in(pattern: PathPattern, path: str) -> str | None:
    name = path.removeprefix(pattern.folder)
    try:
        key = pattern.partition(name) if pattern.matches(name) else ""
    except ValueError:
        return None
    # A serial number can pass for a date in a far century.
    return key if "1970" < key < "2100" else None


def dated_glob(glob: str, paths: Sequence[str]) -> PathPattern | None:
    """Return the glob with `{partition}` at the `*` where every one of its files has a date."""
    # A folder like `day=2026-03-01` also gives the rows a column.
    named = re.findall(r"(\w+=)[^/]*/", paths[0]) if paths else []
    for grain, placeholder, _ in _SPELLINGS:
        for star in re.finditer(r"(?<!\*)\*(?!\*)", glob):
            for lead in ("", *named, "*"):
                pattern = PathPattern(glob[: star.start()] + lead + placeholder + glob[star.start() :], grain)
                if paths and all(partition_in(pattern, path) for path in paths):
                    return pattern
    return None


def dated_name(path: str) -> PathPattern | None:
    """Return the pattern of files that are named like this one, but for its date."""
    for grain, placeholder, shape in _SPELLINGS:
        pattern = PathPattern(re.sub(rf"(?<!\d){shape}(?!\d)", placeholder, path), grain)
        if pattern.has_partition and partition_in(pattern, path):
            return pattern
    return None
