"""Regression tests from incidents."""

from tidegate.operations.definitions.incidents import MakeFixture, Retest
from tidegate.operations.execution import Call
from tidegate.operations.fixtures import fixture as fixtures
from tidegate.operations.fixtures.creation import make
from tidegate.operations.result import OperationResult, refused_if


def fixture(call: Call, given: MakeFixture) -> OperationResult:
    context = call.load()
    return make(context, given.incident, given.output.absolute() if given.output else context.home.root / "regressions")


def retest(call: Call, given: Retest) -> OperationResult:
    read = fixtures.read_fixture(given.file)
    found = fixtures.retest(call.home, read)
    verdict = f"The fault of incident {read.incident} {'is there' if found else 'is gone'}: {read.title}"
    value = {"passed": not found, "shortfalls": found}
    return OperationResult(value, [verdict, *found], refused_if(found))
