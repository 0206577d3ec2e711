"""`landing` and `copies` in the settings: where an environment keeps what the contracts and the exposures name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from tidegate.errors import Problem, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.servers import without_secret
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import FILE_NAME

_Move = Callable[[str], str]


def relocate_feeds(tables: dict[str, Table], landing: str | Mapping[str, str], problems: Problems) -> dict[str, Table]:
    """`landing` is a folder that all relative paths start from, or a new path or database for each named feed."""

    def below(path: str) -> str:
        is_relative = isinstance(landing, str) and "://" not in path and not path.startswith(("${", "~"))
        if is_relative and is_on_s3(landing):
            return f"{str(landing).rstrip('/')}/{PurePath(path).as_posix()}" if not path.startswith("/") else path
        return PurePath(str(landing), path).as_posix() if is_relative else path

    def database(path: str) -> str:
        return path if is_on_s3(landing) else below(path)

    def moved(table: Table) -> Table:
        if table.landing is None:
            return table
        old = table.landing.path
        place = named.get(table.name) or (database(old) if table.is_extracted else below(old))
        new = without_secret(place, YamlNode(FILE_NAME, 1))
        controls = tuple(
            replace(rule, test=_moved_control(rule.test, {old: new}, below, database))
            if isinstance(rule.test, rules.Reconcile)
            else rule
            for rule in table.rules
        )
        earlier = tuple(map(moved, table.earlier))
        return replace(table, landing=replace(table.landing, path=new), rules=controls, earlier=earlier)

    named = {} if isinstance(landing, str) else landing
    feeds = [name for name, table in tables.items() if table.landing]
    for name in named.keys() - feeds:
        problems.append(Problem(FILE_NAME, 1, f"`landing` names {name}, which is no feed.", suggest(name, feeds)))
    return {name: moved(table) for name, table in tables.items()} if landing else tables


def _moved_control(
    test: rules.Reconcile, databases: Mapping[str, str], below: _Move, elsewhere: _Move
) -> rules.Reconcile:
    database = test.database and (databases.get(test.database) or elsewhere(test.database))
    return replace(test, database=database, file=test.file and below(test.file))


def relocate_copies(manifest: dict[str, Any], copies: Mapping[str, str | None], problems: Problems) -> None:
    """Change the exposures before they are read, so that a new place is checked like any. None drops a copy."""
    declared: dict[str, list[dict[str, Any]]] = {}
    for exposure in manifest["exposures"].values():
        for meta in (exposure.get("meta") or {}, exposure["config"].get("meta") or {}):
            if isinstance(meta.get("tidegate"), dict):
                declared.setdefault(exposure["name"], []).append(meta)
    for name, target in copies.items():
        if name not in declared:
            message = f"`copies` names {name}, which is not a copy."
            problems.append(Problem(FILE_NAME, 1, message, suggest(name, declared)))
        for meta in declared.get(name, ()):
            if target:
                meta["tidegate"]["copy"] = target
            else:
                del meta["tidegate"]
