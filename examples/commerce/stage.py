"""The folder in which the demo plays, and what the demo may remove there.

A marker inside the state folder says that the demo made that state, and lists the files that it landed.
"""

import hashlib
import json
import shutil
from pathlib import Path

from tidegate.project.settings.settings_file import FILE_NAME, Settings, find_project

REPOSITORY = Path(__file__).resolve().parents[2]
PROJECT = (FILE_NAME, "contracts", "dbt_project", "incident_playbooks")
LANDING = "landing"
STATE = ".tidegate"
FINANCE_COPY = "exports/finance/daily_revenue.csv"
OUTPUTS = (FINANCE_COPY, f"{FINANCE_COPY}.labels.json", "published.duckdb")
STORY = f"{STATE}/story"
MARKER = f"{STATE}/demo.json"
ELSEWHERE = "play in a new folder: python -m examples.commerce.demo --folder FOLDER"


class Refusal(Exception):
    """The demo would touch something that it did not make."""


def prepare(folder: Path) -> None:
    """Leave `folder` holding the project and no data, or refuse and change nothing."""
    if not (folder / FILE_NAME).exists():
        copy_project(folder)
    settings = find_project(folder).settings
    for name in ("state", "ledger", "store", "warehouse"):
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise Refusal(f"{folder / FILE_NAME} sets `{name}`, and the demo would write there. Remove that setting.")
    if foreign := _foreign(folder):
        listed = ", ".join(foreign[:3]) + (f" and {len(foreign) - 3} more" if len(foreign) > 3 else "")
        raise Refusal(
            f"{folder} holds what the demo did not make: {listed}. Nothing was changed.\nMove it away, or {ELSEWHERE}"
        )
    for name in (*_landed(folder), *OUTPUTS):
        (folder / name).unlink(missing_ok=True)
    # The marker goes last, so that a clearing that was interrupted can be finished.
    if (folder / STATE).exists():
        shutil.rmtree(folder / STATE)
    (folder / STATE).mkdir()
    (folder / MARKER).write_text("{}")


def claim(folder: Path, files: list[Path]) -> None:
    """Record that the demo landed `files` as they are now."""
    made = json.loads((folder / MARKER).read_text())
    made |= {path.relative_to(folder).as_posix(): _digest(path) for path in files if path.exists()}
    (folder / MARKER).write_text(json.dumps(made, indent=2))


def copy_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is neither an empty folder nor a copy of the project. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in PROJECT:
        (shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copyfile)(REPOSITORY / name, folder / name)


def _foreign(folder: Path) -> list[str]:
    if not (folder / MARKER).exists():
        return [*(name for name in (STATE, *OUTPUTS) if (folder / name).exists()), *_landed(folder)]
    made = json.loads((folder / MARKER).read_text())
    return [name for name in _landed(folder) if made.get(name) != _digest(folder / name)]


def _landed(folder: Path) -> list[str]:
    paths = (folder / LANDING).rglob("*")
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_symlink() or path.is_file())


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
