"""`check`, which needs no project."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.operations.definitions.files import Check
from tidegate.operations.execution import Call
from tidegate.operations.formatting import plain, table
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.project.documents import Problems
from tidegate.project.partitions import grain_of
from tidegate.quality.classification.masking import masker_of_contract
from tidegate.quality.rules import file_check
from tidegate.quality.rules.file_check import CheckedFile

_FIELDS = ("rule", "column", "outcome", "failed_rows", "severity", "expected", "actual", "message")


def check(call: Call, given: Check) -> OperationResult:
    problems = Problems()
    tables = file_check.read_tables(given.contract, problems)
    warnings = list(dict.fromkeys(map(str, problems)))
    paired = [(path, file_check.table_for(tables, path, given.table)) for path in given.files]
    if given.partition and any(grain_of(given.partition) is not own.grain for _, own in paired):
        name = paired[0][1].name
        raise TidegateError(f"{given.partition} is no partition of {name}. Give one of its grain, or none.")
    checked = list(file_check.check(paired, given.partition, given.timezone or "UTC", given.memory or "2GB"))
    if not given.unmasked:
        checked = [
            replace(each, results=masker_of_contract(own).results(each.results))
            for each, (_, own) in zip(checked, paired, strict=True)
        ]
    if given.junit:
        _write_junit(checked, given.junit)
    value = {
        "passed": all(each.passed for each in checked),
        "rows": sum(each.rows for each in checked),
        "results": [
            {field: getattr(result, field) for field in _FIELDS} | {"file": each.file}
            for each in checked
            for result in each.results
        ],
        "warnings": warnings,
    }
    unreadable = not all(each.readable for each in checked)
    status = ExitStatus.FAILED if unreadable else ExitStatus.FINE if value["passed"] else ExitStatus.REFUSED
    return OperationResult(value, [*(line for each in checked for line in _lines(each)), *warnings], status)


def _lines(checked: CheckedFile) -> Iterator[str]:
    if not checked.readable:
        yield checked.results[0].message
        return
    noted = [result for result in checked.results if result.outcome != "passed"]
    passed = f"{len(checked.results) - len(noted)} of {prose.count(len(checked.results), 'rule')} passed"
    yield f"{checked.file}: {'passes' if checked.passed else 'FAILS'}. {prose.count(checked.rows, 'row')}, {passed}."
    if noted:
        noted.sort(key=lambda result: (result.outcome == "skipped", not result.blocks))
        rows = ((r.rule, r.outcome, r.severity, r.failed_rows or None, r.message) for r in noted)
        yield from table(("rule", "outcome", "severity", "rows", "finding"), rows, indent="  ")


def _write_junit(checked: list[CheckedFile], path: Path) -> None:
    def text(value: str) -> str:
        return plain(value).encode(errors="backslashreplace").decode().replace("\ufffe", "").replace("\uffff", "")

    root = Element("testsuites")
    for each in checked:
        suite = SubElement(root, "testsuite", name=text(each.file), tests=str(len(each.results)))
        for result in each.results:
            case = SubElement(suite, "testcase", classname=text(each.file), name=text(result.rule))
            if result.outcome == "skipped" or result.blocks:
                tag = {"failed": "failure", "errored": "error", "skipped": "skipped"}[result.outcome]
                SubElement(case, tag, message=text(result.message))
            elif result.outcome != "passed":
                SubElement(case, "system-out").text = text(f"{result.severity}: {result.message}")
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
