"""What comes with an installation: `demo` and `schema`."""

import json
import sys
from contextlib import redirect_stdout
from importlib import import_module

from tidegate.bundled import bundled
from tidegate.incidents.playbooks.definition import Playbook
from tidegate.operations.definitions.setup import Demo, Schema, SchemaFile
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult
from tidegate.project.settings.json_schema import schema_of, settings_schema


def demo(call: Call, given: Demo) -> OperationResult:
    whole = given.folder.resolve()
    sys.path.insert(0, str(bundled("")))
    with redirect_stdout(sys.stderr if "--json" in sys.argv else sys.stdout):
        import_module("examples.commerce.demo").main(["--folder", str(whole)])
    return OperationResult({"folder": str(whole)}, ())


def schema(call: Call, given: Schema) -> OperationResult:
    found = settings_schema() if given.file is SchemaFile.SETTINGS else schema_of(Playbook, "A Tidegate playbook")
    return OperationResult(found, json.dumps(found, indent=2).splitlines())
