"""The manual names only what exists."""

import re
import runpy

import pytest
import typer

from tests.docs.pages import PAGES, ROOT, prose_of, scripts
from tidegate.frontends.cli.commands import build_app

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_references_are_current():
    for name, page in runpy.run_path(str(ROOT / "docs/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "Run: make docs"


@pytest.fixture(scope="module")
def root():
    return typer.main.get_command(build_app())


@each_page
def test_commands_and_their_options_exist(page, root):
    in_prose = [span.split() for span in re.findall(r"`tidegate ([^`]+)`", prose_of(page))]
    for words in in_prose + [words for script in scripts(page) for words in script]:
        command, rest = root, list(words)
        while hasattr(command, "commands") and rest and re.fullmatch(r"[a-z][a-z-]*", rest[0]):
            assert rest[0] in command.commands, words
            command = command.commands[rest.pop(0)]
        # Without a subcommand, `drill` chooses one by its options.
        params = [each for one in (command, *getattr(command, "commands", {}).values()) for each in one.params]
        known = {"--help", "--all", *(name for each in params for name in (*each.opts, *each.secondary_opts))}
        assert {name for word in rest for name in re.findall(r"(?<![\w-])--[a-z][a-z-]*", word)} <= known, words


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                file,
                anchor,
            )
