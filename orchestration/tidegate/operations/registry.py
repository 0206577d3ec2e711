"""Every operation, by the section of the help that lists it."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

from tidegate.operations.operation import Operation, defined_in

_MODULES = "setup daily files containment monitors recovery incidents learning tracing governance tokens"
# What the first word stands for, in a name of two.
GROUPS = {
    "contract": "Contract versions, and what their owners did.",
    "quarantine": "See and resolve the batches that were stopped.",
    "drift": "Decide about shifts in the data.",
    "monitor": "See and answer what is unusual for a table.",
    "alert": "See and answer alerts.",
    "incident": "Run an incident, from its opening to its proof.",
    "breach": "The personal data check. It documents, and gives no legal advice.",
    "finding": "Which control failed and how, and the actions that repair it.",
    "drill": "Practise on a fault in an isolated copy. `drill` starts one; `drill --all` needs no people.",
    "lineage": "Exchange OpenLineage events, and add readers that send none.",
    "access": "Classes of columns, roles, and the scan for personal data.",
    "privacy": "Export or erase one person's data.",
    "audit": "The record of who did or read what.",
    "state": "Work with all that Tidegate keeps.",
    "token": "Tokens for the HTTP API, and who is signed in to the console.",
}


def _modules() -> Iterator[ModuleType]:
    return (import_module(f"tidegate.operations.definitions.{name}") for name in _MODULES.split())


def find(name: str) -> Operation | None:
    """Load no more definitions than it takes."""
    return next((each for module in _modules() for each in defined_in(module) if each.name == name), None)


def by_section(*more: ModuleType) -> dict[str, list[Operation]]:
    """`more` define the operations that concern a front end itself."""
    found: dict[str, list[Operation]] = {}
    for module in (*_modules(), *more):
        for each in defined_in(module):
            found.setdefault(each.section or module.SECTION, []).append(each)
    return found
