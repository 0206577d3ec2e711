"""What the manual's pages show."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [text for language, text in _BLOCK.findall(page.read_text()) if language in languages]


def prose_of(page):
    return _BLOCK.sub("", page.read_text())


def scripts(page):
    """Return the arguments of each `tidegate` command, block by block. What a shell would do with them is dropped."""
    found = [
        re.findall(r"^(?:\$ )?tidegate (.*)", text.replace("\\\n", ""), re.M)
        for text in blocks(page, "sh", "console", "")
    ]
    return [
        [shlex.split(re.split(r" (?:&&|>|\|) ", line)[0], comments=True) for line in lines] for lines in found if lines
    ]
