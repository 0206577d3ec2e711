"""The code location of a project without a `workspace.yaml`. `TIDEGATE_PROJECT` names its folder."""

import gc
from pathlib import Path

import dagster as dg


def load(root: Path | None = None) -> dg.Definitions:
    """For a process that is Tidegate's alone. What it loads lasts, so the collector need never look at it."""
    gc.disable()
    try:
        from tidegate.frontends.dagster.factory import build_definitions

        return build_definitions(root)
    finally:
        gc.freeze()
        gc.enable()


@dg.definitions
def definitions() -> dg.Definitions:
    return load()
