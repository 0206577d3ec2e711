"""The code location that workspace.yaml loads."""

from pathlib import Path

import dagster as dg

from tidegate.defs.location import load


@dg.definitions
def definitions() -> dg.Definitions:
    return load(Path(__file__).parent.parent)
