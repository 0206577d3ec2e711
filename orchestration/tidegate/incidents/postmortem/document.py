"""A postmortem as a frozen value that has no format yet. Every text in it is plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Paragraph:
    text: str
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True)
class Heading:
    text: str
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    kind: Literal["bullets"] = "bullets"


@dataclass(frozen=True)
class FactList:
    pairs: dict[str, str]
    kind: Literal["facts"] = "facts"


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The positions of the columns that hold figures.
    figures: Sequence[int] = ()
    kind: Literal["grid"] = "grid"


@dataclass(frozen=True)
class Question:
    key: str
    prompt: str
    answer: str
    kind: Literal["question"] = "question"


@dataclass(frozen=True)
class GraphNode:
    name: str
    # The word under its name.
    role: Literal["feed", "product", "consumer", "missed by lineage"]


@dataclass(frozen=True)
class Graph:
    places: Sequence[GraphNode]
    # As positions in `places`.
    flows: Sequence[tuple[int, int]]
    kind: Literal["graph"] = "graph"


Block = Paragraph | Heading | Bullets | FactList | Grid | Question | Graph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Postmortem:
    title: str
    status: str
    short: bool
    # Document control, approvals and revisions.
    front: Sequence[Section]
    body: Sequence[Section]

    @property
    def questions(self) -> list[Question]:
        return [block for section in self.body for block in section.blocks if isinstance(block, Question)]


def grid_or(nothing: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Block:
    return Grid(header, rows) if rows else Paragraph(nothing)
