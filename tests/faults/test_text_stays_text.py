"""Awkward text in every argument of the commands, and in the names and values of landed files."""

import csv
import io
import random

import pytest
import typer

from tests.conftest import copy_of
from tests.faults.texts import AWKWARD, NOT_UTF8
from tests.harness import day, tidegate
from tests.incidents.support import declare
from tidegate import digests
from tidegate.frontends.cli.commands import build_app

# These start servers or other programs, or leave the project unusable on purpose.
LEFT_OUT = ("ui", "demo", "worker", "init", "serve", "lineage serve", "state move", "drill")
# Values that get a command past its other arguments, by the argument's name.
USUAL = {
    "number": "1",
    "batch": "2",
    "first": day(2),
    "last": day(2),
    "partition": day(2),
    "through": day(2),
    "feed": "receipts",
    "column": "total",
    "rule": "not-negative",
    "failure": "wrong-value",
    "consumer": "ledger_sheet",
    "owner": "finance",
    "sql": "select 1",
    "left": "takings@published",
    "right": "exports/takings.csv",
    "contract": "contracts/receipts.odcs.yaml",
    "files": f"landing/receipts/{day(1)}.csv",
}


def every_command(group, *path):
    for name, command in group.commands.items():
        if not " ".join((*path, name)).startswith(LEFT_OUT):
            yield from (
                every_command(command, *path, name) if hasattr(command, "commands") else [((*path, name), command)]
            )


def command_lines():
    """Yield each command once for each of its arguments, with None in that one's place."""
    for path, command in every_command(typer.main.get_command(build_app())):
        taking = [each for each in command.params if not getattr(each, "is_flag", False) and each.name != "project"]
        for chosen in taking:
            line = list(path)
            for each in taking:
                is_option = each.opts[0].startswith("-")
                before_it = (
                    not is_option and not chosen.opts[0].startswith("-") and taking.index(each) < taking.index(chosen)
                )
                if each is chosen or each.required or before_it or each.name == "reason":
                    usual = USUAL.get(each.name, "takings")
                    line += [*each.opts[:1] * is_option, None if each is chosen else usual]
            yield line


def landed(shop):
    return {path: digests.of_file(path) for path in shop.root.glob("landing/**/*.csv")}


@pytest.mark.parametrize("half", [0, 1])
def test_no_argument_causes_a_traceback_or_costs_a_file(shop, half, tmp_path_factory, monkeypatch, sized, seed, tally):
    declare(shop)
    shop.land(4, 40, state="lost")
    shop.run()
    chance, faults, lines = random.Random(seed), [], list(command_lines())[half::2]
    for number, line in enumerate(chance.sample(lines, sized(40, len(lines)))):
        if number % 10 == 0:
            own = copy_of(shop.root, tmp_path_factory.mktemp("arguments"))
            monkeypatch.chdir(own.root)
        files = landed(own)
        for text in chance.sample([*AWKWARD, NOT_UTF8], sized(1, 6)):
            try:
                assert tidegate(*(text if word is None else word for word in line)).status in (0, 1, 2)
                assert tidegate("history").status == tidegate("incident", "list").status == 0
            except Exception as error:
                faults.append((line, text[:30], repr(error)[:200]))
            tally("awkward arguments")
        assert landed(own) == files
    assert faults == []


def test_reasons_and_titles_come_back_as_they_were_given(shop):
    texts = [text.strip() for text in AWKWARD if text.strip()]
    for text in texts:
        assert shop.json("hold", "takings", "--reason", text)["hold"]["reason"] == text
    assert [hold["reason"] for hold in shop.json("status")["holds"]] == texts
    assert "\x1b" not in shop.cli("status").out
    assert (shop.totals(), shop.cli("audit", "verify").status) == ({1: 15, 2: 20, 3: 30}, 0)


def test_names_and_values_of_files_go_through_as_data(shop):
    texts = [text for text in AWKWARD if text.strip()]
    towns = io.StringIO()
    csv.writer(towns).writerows([("branch", "town"), *((f"B{n}", text) for n, text in enumerate(texts))])
    shop.write("landing/branches.csv", towns.getvalue())
    for number, text in enumerate(texts):
        name = f"{day(4)} {number} {text[:60].replace('/', '|')}.csv"
        shop.write(f"landing/receipts/{name}", f"receipt,branch,state,amount\nT{number},B{number},paid,1\n")
    files = landed(shop)
    assert not shop.run().data_said_no
    assert sorted(shop.rows(f"select town from takings where day = '{day(4)}'")) == sorted((text,) for text in texts)
    assert (shop.cli("verify").status, shop.cli("site").status, landed(shop)) == (0, 0, files)
    assert not any("<script>alert" in page.read_text() for page in shop.root.glob("site/**/*.html"))
    assert [path.name for path in shop.root.parent.iterdir()] == [shop.root.name]
