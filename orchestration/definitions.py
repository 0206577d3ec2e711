"""The code location that workspace.yaml loads."""

from pathlib import Path

import dagster as dg

from tidegate.defs.factory import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions(Path(__file__).parent.parent)
