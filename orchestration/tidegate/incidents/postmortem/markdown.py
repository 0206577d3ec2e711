"""A postmortem as Markdown, and the answers that people have written into that file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tidegate import digests, prose
from tidegate.errors import TidegateError
from tidegate.incidents.postmortem import document as doc

_UNANSWERED = "_Not answered yet. Write here, between the two marks._"
_OPENING = re.compile(r"<!--\s*answer ([\w-]+) (\w+)\s*-->")
_ANSWER = re.compile(rf"{_OPENING.pattern}(.*?)<!--\s*end\s*-->", re.DOTALL)
_SEAL = re.compile(r"<!-- Written by tidegate postmortem\. .*? (\w+) -->")


def _text(text: str) -> str:
    """At the start of a line, it must not begin a list or underline a heading either."""
    return re.sub(r"^(\d+(?=[.)] )|)([-+=.)])(?= |-|=)", r"\1\\\2", prose.markdown(text))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], figures: Sequence[int] = ()) -> Iterator[str]:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, *rows)]
    rule = "|".join("--:" if position in figures else "---" for position in range(len(header)))
    yield from (lines[0], f"|{rule}|", *lines[1:])


def _mermaid(graph: doc.Graph) -> Iterator[str]:
    yield from ("```mermaid", "flowchart TD")
    for position, place in enumerate(graph.places):
        name = re.sub(r"[^\w .-]", lambda match: f"#{ord(match[0])};", place.name)
        yield f'  n{position}["{name} ({place.role})"]'
    for source, target in graph.flows:
        yield f"  n{source} {'-.->' if graph.places[target].role == 'missed by lineage' else '-->'} n{target}"
    yield "```"


def _block(block: doc.Block) -> Iterator[str]:
    match block:
        case doc.Paragraph(text):
            yield _text(text)
        case doc.Heading(text):
            yield f"### {text}"
        case doc.Bullets(items):
            yield from (f"- {_text(item)}" for item in items)
        case doc.FactList(pairs):
            yield from (f"- **{_text(label)}:** {_text(value)}" for label, value in pairs.items())
        case doc.Grid(header, rows, figures):
            yield from _table(header, rows, figures)
        case doc.Graph():
            yield from _mermaid(block)
        case doc.Question(key, prompt, answer):
            # People write their answers as Markdown, so only tags are disarmed.
            shown = answer.replace("<", "&lt;") or _UNANSWERED
            yield from (f"**{prompt}**", "", f"<!-- answer {key} {_mark(shown)} -->", "", shown, "", "<!-- end -->")


def _mark(text: str) -> str:
    """Editors change line ends and the spaces before them."""
    return digests.of(text.split())[:8]


def render(postmortem: doc.Postmortem) -> str:
    lines = [f"# {_text(postmortem.title)}", ""]
    for section in (*postmortem.front, *postmortem.body):
        lines += [f"## {section.title}", ""]
        lines += [line for block in section.blocks for line in (*_block(block), "")]
    text = "\n".join(lines)
    seal = f"<!-- Written by tidegate postmortem. Only answers are kept when it runs again. {_frame(text)} -->"
    return f"{text}\n{seal}\n"


def _frame(text: str) -> str:
    return _mark(_SEAL.sub("", _ANSWER.sub("", text)))


@dataclass(frozen=True)
class Edits:
    # Only those that differ from what was written there, so that an old file does not undo a newer answer.
    answers: dict[str, str]
    # Something else was changed too, and writing the file again would lose it.
    elsewhere: bool


def read_edits(text: str, shown: str) -> Edits:
    found = _ANSWER.findall(text)
    if len(found) != len(_OPENING.findall(text)):
        raise TidegateError(f"An answer in {shown} has lost its closing mark. Put `<!-- end -->` back after it.")
    answers = {
        key: "\n".join(written.replace(_UNANSWERED, "").splitlines()).strip().replace("&lt;", "<")
        for key, mark, written in found
        if _mark(written) != mark
    }
    seal = _SEAL.search(text)
    return Edits(answers, not seal or seal[1] != _frame(text))
