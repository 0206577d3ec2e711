"""`check`, which needs no project."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Unmasked, memory_limit, register
from tidegate.frontends.cli.output import Exit, Output, plain, table

if TYPE_CHECKING:
    from tidegate.quality.rules.file_check import CheckedFile

_FIELDS = ("rule", "column", "outcome", "failed_rows", "severity", "expected", "actual", "message")


def check(
    contract: Annotated[Path, typer.Argument(help="An ODCS contract.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files to hold to it.")],
    name: Annotated[str | None, typer.Option("--table", help="Which of the contract's tables the files hold.")] = None,
    partition: Annotated[str | None, typer.Option(help="Their partition. Default: from each file's name.")] = None,
    timezone: Annotated[str, typer.Option(help="The zone in which a day begins.")] = "UTC",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help="Spill to disk beyond this. Default: 2GB.")] = None,
    unmasked: Unmasked = False,
) -> Output:
    """Hold files to a contract, as a producer's own CI would before sending them.

    Example: tidegate check contracts/sales.odcs.yaml 2026-03-02.csv --junit results.xml
    """
    from tidegate.project.partitions import grain_of
    from tidegate.project.settings.settings_file import known_zone
    from tidegate.quality.classification.masking import masker_of_contract
    from tidegate.quality.rules import file_check

    try:
        known_zone(timezone)
    except ValueError as error:
        raise TidegateError(f"{timezone} is no time zone. {error}") from None
    tables = file_check.read_tables(contract)
    paired = [(path, file_check.table_for(tables, path, name)) for path in files]
    if partition and any(grain_of(partition) is not own.grain for _, own in paired):
        raise TidegateError(f"{partition} is no partition of {paired[0][1].name}. Give one of its grain, or none.")
    checked = list(file_check.check(paired, partition, timezone, memory_limit(memory)))
    if not unmasked:
        checked = [
            replace(each, results=masker_of_contract(own).results(each.results))
            for each, (_, own) in zip(checked, paired, strict=True)
        ]
    if junit:
        _write_junit(checked, junit)
    value = {
        "passed": all(each.passed for each in checked),
        "rows": sum(each.rows for each in checked),
        "results": [
            {field: getattr(result, field) for field in _FIELDS} | {"file": each.file}
            for each in checked
            for result in each.results
        ],
    }
    unreadable = not all(each.readable for each in checked)
    status = Exit.COULD_NOT if unreadable else Exit.FINE if value["passed"] else Exit.DATA_SAID_NO
    return Output(value, (line for each in checked for line in _lines(each)), status)


def _lines(checked: "CheckedFile") -> Iterator[str]:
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


def _write_junit(checked: "list[CheckedFile]", path: Path) -> None:
    from xml.etree.ElementTree import Element, ElementTree, SubElement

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


def add_to(app: typer.Typer) -> None:
    register(app, check, "No project needed")
