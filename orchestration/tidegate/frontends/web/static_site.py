"""Puts the site in its folder. It replaces and removes only files that it wrote itself."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from tidegate.errors import TidegateError
from tidegate.frontends.web.facts import read_facts
from tidegate.frontends.web.pages import render
from tidegate.next_action import NextAction
from tidegate.pipeline.queries.role_queries import chosen_role
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context, edited_since_loaded
from tidegate.storage.records import audit_log
from tidegate.storage.store.files import atomic_write

_LISTING = ".tidegate-site.json"
_PAGES = ("table-*.html", "incident-[0-9]*.html", "postmortem-[0-9]*.html")


@dataclass(frozen=True)
class WrittenSite:
    folder: Path
    role: str | None
    pages: int
    release: int
    made_at: datetime
    warnings: list[str]


def default_folder(home: ProjectPaths) -> Path:
    # A drill's copy has the real project's settings, and must not write over its site.
    return home.path("site" if home.settings.drills.is_copy else home.settings.site.folder)


def was_made(home: ProjectPaths) -> bool:
    return (default_folder(home) / _LISTING).is_file()


def write_site(context: Context, folder: Path | None = None, role: str | None = None) -> WrittenSite:
    home = context.home
    folder = (folder or default_folder(home)).absolute()
    if folder.exists() and not folder.is_dir():
        raise TidegateError(f"{folder} is a file. Name a folder for the site.")
    role = chosen_role(context, role, home.settings.site.role)
    home.cache.mkdir(parents=True, exist_ok=True)
    # Without it, a slow older site could overwrite a newer one.
    with FileLock(home.cache / "site.lock"):
        own = _written_before(folder, role)
        facts = read_facts(context, role)
        files, warnings = render(context, facts)
        if foreign := sorted(name for name in files.keys() - own if (folder / name).exists()):
            raise TidegateError(f"{folder / foreign[0]} is not the site's own file. Move it, or name another folder.")
        if role and (left := sorted({path.name for each in _PAGES for path in folder.glob(each)} - own)):
            raise TidegateError(
                f"{folder / left[0]} looks like a page of an earlier site, and may show more than the role {role} "
                "may read. Remove the folder, or name another."
            )
        audit_log.note_read(context, "wrote the site", facts.tables, None, subject=role or "everyone")
        folder.mkdir(parents=True, exist_ok=True)
        # Listed first, so that whatever an interrupted attempt leaves is known to be the site's.
        _put(folder, {_LISTING: json.dumps({"role": role, "files": sorted({*own, *files})})})
        for path in (*(folder / name for name in own - files.keys()), *folder.glob(f".{'[0-9a-f]' * 32}.partial")):
            path.unlink(missing_ok=True)
        _put(folder, files)
        _put(folder, {_LISTING: json.dumps({"role": role, "files": sorted(files)})})
    if edited_since_loaded(context):
        warnings.append(
            f"The project's files have changed since they were last read. To read them again: {NextAction('validate')}"
        )
    pages = sum(name.endswith(".html") for name in files)
    return WrittenSite(folder, role, pages, facts.release, facts.state.now, warnings)


def _written_before(folder: Path, role: str | None) -> set[str]:
    path = folder / _LISTING
    if not path.exists():
        return set()
    try:
        listing = json.loads(path.read_bytes())
        names, was_for = {name for name in listing["files"] if re.fullmatch(r"\w[\w.-]*", name)}, listing["role"]
    except (ValueError, LookupError, TypeError):
        raise TidegateError(f"{path} is damaged. Remove the site's folder, and make it again.") from None
    # Whoever is served this folder would otherwise get more than their role, the next time that it is refreshed.
    if was_for is not None and was_for != role:
        raise TidegateError(
            f"The site in {folder} is for the role {was_for}. "
            "Name that role, with --role or `site.role`, or remove the folder, or choose another."
        )
    return names


def _put(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        with atomic_write(folder / name) as partial:
            partial.write_text(text, encoding="utf-8", errors="replace")
