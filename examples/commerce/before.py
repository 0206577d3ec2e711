"""Takes a copy of the commerce project back to what it was before the incident."""

import re
import shutil
from pathlib import Path

from examples.commerce.stage import REPOSITORY

STAGING = "dbt_project/models/staging/payments_api/stg_payments_api__payments.sql"
START = "2026-10-10"


def take_back(folder: Path) -> None:
    drop_deduplication(folder)
    (folder / STAGING).with_suffix(".yml").unlink()
    _edit(folder / "contracts/stg_payments_api__payments.odcs.yaml", "primaryKey: true", "required: true")
    _edit(folder / "contracts/daily_revenue.odcs.yaml", "severity: critical", "severity: major")
    for contract in (folder / "contracts").iterdir():
        _edit(contract, r"property: tier, value: \d", "property: audience, value: internal")
    _edit(
        folder / "dbt_project/models/marts/daily_revenue.yml",
        r"daily_revenue\.csv",
        "daily_revenue.csv, provisional: true",
    )
    restore_settings(folder)
    _edit(folder / "tidegate.yaml", r"(?m)^# Who is woken.*\n(.+\n)+", "")


def restore_settings(folder: Path) -> None:
    shutil.copyfile(REPOSITORY / "tidegate.yaml", folder / "tidegate.yaml")
    _edit(folder / "tidegate.yaml", r"start: .*", f"start: {START}")


def drop_deduplication(folder: Path) -> None:
    _edit(folder / STAGING, r"-- A replay.*\nqualify .*\n", "")


def _edit(path: Path, pattern: str, replacement: str) -> None:
    text, found = re.subn(pattern, replacement, path.read_text())
    if not found:
        raise FileNotFoundError(f"{path} is not as the story knows it: it lacks {pattern}. Restore the example's file.")
    path.write_text(text)
