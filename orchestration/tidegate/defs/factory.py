"""What the `tidegate_definitions.py` of a user's project imports."""

from tidegate.frontends.dagster.factory import build_definitions

__all__ = ["build_definitions"]
