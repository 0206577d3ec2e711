import jinja2
import pytest


@pytest.fixture(scope="module")
def compiled_templates():
    return {}


@pytest.fixture
def quick_jinja(monkeypatch, compiled_templates):
    """Each of a case's many invocations of dbt would compile the same built-in macros."""
    compile_anew = jinja2.Environment.compile

    def compile_once(environment, source, *arguments, **options):
        if arguments or options or not isinstance(source, str) or not type(environment).__module__.startswith("dbt"):
            return compile_anew(environment, source, *arguments, **options)
        key = type(environment), source
        if key not in compiled_templates:
            compiled_templates[key] = compile_anew(environment, source)
        return compiled_templates[key]

    monkeypatch.setattr(jinja2.Environment, "compile", compile_once)


def pytest_terminal_summary(terminalreporter):
    ran = [each for outcome in ("passed", "failed") for each in terminalreporter.stats.get(outcome, ())]
    if not (cases := [(each, facts) for each in ran if "case" in (facts := dict(each.user_properties))]):
        return
    terminalreporter.section("Tidegate beside plain dbt")
    for line in (line for _, facts in cases for line in facts.get("named", ())):
        terminalreporter.line(line)
    named = sum(report.passed and bool(facts["named"]) for report, facts in cases)
    failed, builds = sum(report.failed for report, _ in cases), sum(facts["builds"] for _, facts in cases)
    terminalreporter.line(
        f"Tried {len(cases)} projects in {builds} builds: {len(cases) - named - failed} came out the same, "
        f"{named} differed only as init and validate say, and {failed} failed the comparison."
    )
