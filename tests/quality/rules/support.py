"""A contract's text and a file in, the rules' results out."""

from tidegate.engines.factory import in_process
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.files import read_file
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import ReadingMode, read_contract
from tidegate.quality.rules.runner import RuleRunner


def contract(columns, table="", top="", version="v3.2.0", mode=None):
    """Return the table `t`, and the contract's warnings."""
    text = f"""{{apiVersion: {version}, kind: DataContract, id: t, version: '1', {top}
        schema: [{{name: t, {table} properties: [{columns}]}}]}}"""
    problems = Problems()
    read = read_contract(text.encode(), "t.yaml", problems, mode or ReadingMode())
    problems.raise_errors()
    return read.tables[0], [problem.message for problem in problems]


def judged(space, table, path):
    """Return the typed rows, the results that did not pass, and by rule the failing rows' lines."""
    typed, runner = read_file(space, path, table, name=f"t{path.suffix}"), RuleRunner(in_process(space))
    results = runner.results(RowsUnderTest(table, typed, f"t{path.suffix}"))
    lines = {
        rule: sorted(line for (line,) in space.rows(f"select _tidegate_line from {rows}"))
        for rule, rows in runner.at_fault.items()
    }
    return typed, {result.rule: result for result in results if result.outcome != "passed"}, lines


def written(space, suffix, content):
    path = space.new_file(suffix)
    path.write_text(content, encoding="utf-8")
    return path
