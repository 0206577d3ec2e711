"""The files that `init` writes besides contracts."""

from collections.abc import Mapping

from tidegate.operations.adoption.drafts import comment, inline
from tidegate.project.settings.settings_file import Settings

TEAM = "data"
_DEFINITIONS = '''"""The Dagster code location that workspace.yaml loads. Open it with: tidegate ui"""

from pathlib import Path

import dagster as dg

from tidegate.defs.factory import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions(Path(__file__).parent)
'''
_WORKSPACE = """load_from:
  - python_file:
      relative_path: tidegate_definitions.py
      location_name: tidegate
"""
CODE_LOCATION = {"tidegate_definitions.py": _DEFINITIONS, "workspace.yaml": _WORKSPACE}
_WHY = {
    "timezone": "Where days begin. It is the one that dbt has been using.",
    "mode": "Records what would have been stopped, pages nobody and delivers nothing. Remove it to guard for real.",
    "siblings_wait": "When a product fails its audit on new input, the others that are built from it wait too.",
    "versioned_changes": "A breaking change to a product's contract is released only with a new major version.",
    "strict_contracts": "Nested properties, number formats and physical types block data that breaks them.",
    "monitors": "Stops a load that is unlike the table's earlier ones. Or: low, high, record, off.",
    "select": "dbt's selectors. Those of these models that have no contract are published under their dbt tests alone.",
}
_ROUTES = f"""
teams:
  {TEAM}: {{notify: [console]}}
alerts:
  # It answers for models without a contract too.
  default_team: {TEAM}

# Keep real routes and shared storage in an environment, so that a laptop pages nobody. TIDEGATE_ENV chooses one.
# environments:
#   production:
#     ledger: ${{TIDEGATE_LEDGER_URL}}
"""


def settings_text(settings: Settings, left_out: Mapping[str, str], histories: Mapping[str, str]) -> str:
    """Write what differs from the defaults. The mappings give a reason for each selector and for each model."""
    lines = [*comment("Files of earlier days are ignored."), f"start: {settings.start}"]
    for key, value in settings.model_dump(mode="json", exclude_defaults=True, exclude={"start", "exclude"}).items():
        lines += [*comment(_WHY.get(key, "")), f"{key}: {inline(value)}"]
    if left_out or settings.exclude:
        lines += ["exclude:", *listed(dict.fromkeys(settings.exclude, "") | dict(left_out))]
    if histories:
        lines += comment("Incremental models that go on from their published rows. Any other is built afresh.")
        lines += ["history:", *listed(histories)]
    return "\n".join(lines) + "\n" + _ROUTES


def listed(reasons: Mapping[str, str]) -> list[str]:
    return [line for name, why in reasons.items() for line in (*comment(why, "  "), f"  - {inline(name)}")]
