"""Stable fingerprints of files and values."""

import hashlib
import json
from pathlib import Path

_ENCODER = json.JSONEncoder(sort_keys=True, default=str)


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of(*values: object) -> str:
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()
