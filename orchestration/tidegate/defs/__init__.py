"""The two modules that users' `workspace.yaml` and `tidegate_definitions.py` name. The code is in `frontends`."""
