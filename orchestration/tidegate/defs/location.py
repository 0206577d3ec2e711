"""The code location of a project without a `workspace.yaml`. `TIDEGATE_PROJECT` names its folder."""

import dagster as dg

from tidegate.defs.factory import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions()
