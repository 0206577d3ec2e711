"""If `dbt build` fails, Tidegate blocks. If it succeeds, Tidegate publishes the same rows. Or else it has said so."""

import pytest

from tests.comparison import adapter_cases, own_cases, shared_cases
from tests.comparison.comparing import compare, names

pytestmark = pytest.mark.long
CASES = [*adapter_cases.CASES, *own_cases.CASES, *shared_cases.CASES]


def pytest_generate_tests(metafunc):
    cases = [case for case in CASES if case.in_sample or metafunc.config.getoption("--comparison") == "all"]
    metafunc.parametrize("case", cases, ids=[case.name for case in cases])


def test_beside_plain_dbt(case, tmp_path, monkeypatch, quick_jinja, record_property):
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)
    for name, value in {"HOME": str(tmp_path), **case.environment}.items():
        monkeypatch.setenv(name, value)
    record_property("case", case.name)
    record_property("builds", len(case.steps))

    found = compare(case, tmp_path)

    allowed = {(each.kind, subject): each for each in case.named for subject in each.subjects.split()}
    wrong = [
        f"{key} is not named, in step {step}: {evidence}"
        for key, (step, evidence) in found.differences.items()
        if key not in allowed or allowed[key].since != step
    ]
    wrong += [f"{key} no longer differs" for key in allowed if key not in found.differences]
    wrong += [
        f"{command} does not say {each.words!r} of {each.cause or subject}"
        for (_, subject), each in allowed.items()
        for command, text in found.said.items()
        if not names(text, each.cause or subject, each.words)
    ]
    if wrong:
        pytest.fail("\n".join([*wrong, "", *found.said.values()]), pytrace=False)
    record_property(
        "named", [f'{case.name}: {each.kind}: {each.cause or each.subjects} ("{each.words}")' for each in case.named]
    )
