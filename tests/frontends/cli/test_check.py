from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.harness import day, tidegate

CONTRACT = Path(__file__).parents[2] / "shop/contracts/receipts.odcs.yaml"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, *rows, header="receipt,branch,state,amount"):
        Path(name).write_text("\n".join([header, *rows]) + "\n")
        return name

    return write


def not_passed(ran):
    return {r["rule"]: (r["outcome"], r["failed_rows"]) for r in ran.json["results"] if r["outcome"] != "passed"}


def test_a_good_file_passes_and_says_what_could_not_be_run(file):
    ran = tidegate("check", CONTRACT, file(f"{day(1)}.csv", "A,01,paid,1"), "--json")
    assert (ran.status, ran.json["passed"], ran.json["rows"]) == (0, True, 1)
    assert not_passed(ran) == {"branch.in.branches": ("skipped", 0)}
    assert "it needs the table branches" in tidegate("check", CONTRACT, f"{day(1)}.csv").out
    assert [path.name for path in Path().iterdir()] == [f"{day(1)}.csv"]


def test_a_bad_file_fails_in_the_table_in_json_and_in_junit(file):
    name = file("any.csv", "A,01,paid,1", "A,01,<lost>\x1b,1", ",01,paid,1.005")
    ran = tidegate("check", CONTRACT, name, "--json", "--junit", "out/results.xml")
    assert (ran.status, ran.json["passed"]) == (1, False)
    assert not_passed(ran) == {
        "receipt.required": ("failed", 1),
        "primary_key": ("failed", 1),
        "state.enum": ("failed", 1),
        "amount.type": ("failed", 1),
        "day.partitioned": ("skipped", 0),
        "branch.in.branches": ("skipped", 0),
    }
    (suite,) = ElementTree.parse("out/results.xml").getroot()
    assert (suite.get("failures"), suite.get("skipped")) == ("4", "2")
    assert "<lost>" in suite.find("testcase[@name='state.enum']/failure").get("message")
    assert "(line 3 of any.csv)" in tidegate("check", CONTRACT, name).out


def test_a_key_is_unique_across_the_files(file):
    ran = tidegate("check", CONTRACT, file("a.csv", "A,01,paid,1"), file("b.csv", "A,01,paid,1"), "--json")
    assert [(r["file"], r["rule"]) for r in ran.json["results"] if r["outcome"] == "failed"] == [
        ("b.csv", "primary_key")
    ]


def test_the_partition_can_be_given(file):
    name = file("any.csv", f"{day(2)},A,01,paid,1", header="day,receipt,branch,state,amount")
    assert [tidegate("check", CONTRACT, name, "--partition", day(n)).status for n in (1, 2)] == [1, 0]


@pytest.mark.parametrize("rows", [None, ["A,01"]], ids=["missing", "ragged"])
def test_a_file_that_cannot_be_read_exits_2(file, rows):
    ran = tidegate("check", CONTRACT, file("x.csv", *rows) if rows else "x.csv", "--json")
    assert (ran.status, ran.json["passed"], not_passed(ran)) == (2, False, {"readable": ("errored", 0)})
