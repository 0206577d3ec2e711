"""The tutorial and the on-call page are typed as a reader would type them, and print what they show."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.docs.pages import ROOT, blocks
from tests.docs.transcripts import Shell, Step, Typed, differences, steps
from tidegate import clock

NOW = datetime(2026, 5, 15, 9, tzinfo=UTC)


@pytest.fixture(scope="module", autouse=True)
def on_the_pages_day():
    with clock.fixed_at(NOW):
        yield


def steps_of(page):
    return list(steps(blocks(ROOT / "docs" / page, "sh", "console")))


def assert_as_shown(typed, refused):
    if found := differences(typed):
        pytest.fail(found, pytrace=False)
    assert [(each.step.command, each.status) for each in typed if each.status] == [(each, 1) for each in refused]


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Return what was typed, and the project as it was before the steps at which the on-call page takes it up."""
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "shop").mkdir()
    shell, typed = Shell(folder / "shop"), []
    install, *rest = steps_of("start/tutorial.md")
    assert "pip install" in install.command
    for step in rest:
        for name, start in {"paged": "tidegate quarantine show", "wrong": "tidegate hold"}.items():
            if step.command.startswith(start):
                shutil.copytree(shell.folder, folder / name)
        typed.append(shell.type(step))
    return typed, folder


@pytest.mark.long
def test_the_tutorial_prints_what_it_shows(tutorial):
    typed, folder = tutorial
    assert_as_shown(typed, refused=["tidegate run", "tidegate incident close 2"])
    (excerpt,) = blocks(ROOT / "docs/start/tutorial.md", "yaml")
    assert excerpt in (folder / "shop/contracts/sales.odcs.yaml").read_text()


@pytest.mark.long
def test_the_on_call_page_alone_gets_through_an_incident(tutorial):
    _, folder = tutorial
    shell, typed = Shell(folder / "shop"), []
    for step in steps_of("guides/on-call.md"):
        for name, start in {"paged": "tidegate alert ack", "wrong": "tidegate hold"}.items():
            if step.command.startswith(start):
                # Back in the same place, because a delivery is on record for its path.
                shutil.rmtree(shell.folder)
                shutil.copytree(folder / name, shell.folder)
        if step.command.endswith(" fix"):
            shutil.copy(shell.folder / "good.sql", shell.folder / "models/daily_sales.sql")
        typed.append(shell.type(step))
    assert_as_shown(typed, refused=["tidegate incident close 2"])


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("one 1\ntwo 2\n", True),
        ("...\ntwo ...\n...\n", True),
        ("one 1\n", False),
        ("one ...\n", False),
        ("...\ntwo 3\n", False),
        ("two 2\n...\none 1\n", False),
    ],
)
def test_only_dots_stand_for_output_that_a_page_leaves_out(shown, same):
    assert (not differences([Typed(Step("count", shown), 0, "one 1\ntwo 2\n")])) == same
