"""Edits to a YAML file that leave every other character as it is. Dumping it again would change its layout."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from tidegate.operations.adoption.drafts import inline, list_item


def child(node: Node | None, key: str) -> Any:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def items(node: Node | None) -> list[Any]:
    return list(node.value) if isinstance(node, SequenceNode) else []


def named(node: Node | None, name: str, key: str = "name") -> Any:
    return next((item for item in items(node) if (own := child(item, key)) and own.value == name), None)


def scalars(node: Node | None, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], ScalarNode]]:
    """Yield each with the keys above it. A custom property counts as a key."""
    if isinstance(node, ScalarNode):
        yield path, node
    for item in items(node):
        yield from scalars(item, path)
    for key, value in node.value if isinstance(node, MappingNode) else ():
        custom = key.value == "value" and child(node, "property")
        yield from scalars(value, (*path, (custom or key).value))


class YamlText:
    """After an edit, look nodes up again from `root`: those from before have the old positions."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.root = YAML(typ="safe", pure=True).compose(text)

    def replace(self, values: Mapping[ScalarNode, str]) -> None:
        self._splice(*((node.start_mark.index, self._end(node), inline(value)) for node, value in values.items()))

    def replace_plainly(self, node: ScalarNode, value: str) -> None:
        """For a value that needs no quotes. It keeps any that were there."""
        quote = node.style if node.style in ("'", '"') else ""
        self._splice((node.start_mark.index, self._end(node), f"{quote}{value}{quote}"))

    def rewrite(self, node: ScalarNode, value: str) -> None:
        """Keep the lines of a text that is written on several."""
        if node.style not in ("|", ">"):
            return self.replace({node: value})
        written = self.text[node.start_mark.index : self._end(node)]
        header, _, body = written.partition("\n")
        indent = " " * min(len(line) - len(line.lstrip()) for line in body.splitlines() if line.strip())
        lines = "".join(f"\n{indent}{line}".rstrip(" ") for line in value.rstrip("\n").split("\n"))
        return self._splice((node.start_mark.index, self._end(node), "|" + header[1:].rstrip("\r") + lines))

    def set(self, mapping: MappingNode, key: str, value: object) -> None:
        """None takes the key out."""
        spans = [(name.start_mark.index, self._end(own)) for name, own in mapping.value]
        place = next((index for index, (name, _) in enumerate(mapping.value) if name.value == key), None)
        entry = f"{key}: {inline(value)}"
        if place is not None and value is None:
            self._cut(mapping, spans, place)
        elif place is not None:
            self._splice((*spans[place], entry))
        elif value is not None and mapping.flow_style:
            self._splice((spans[-1][1], spans[-1][1], f", {entry}"))
        elif value is not None:
            end = self._line_end(spans[-1][1])
            self._splice((end, end, f"\n{' ' * mapping.value[0][0].start_mark.column}{entry}"))

    def insert(self, sequence: SequenceNode, place: int, value: Mapping[str, object] | str) -> None:
        """Write it as its neighbour is written."""
        near = sequence.value[max(place - 1, 0)]
        start, end = near.start_mark.index, self._end(near)
        if sequence.flow_style:
            return self._splice((end, end, f", {inline(value)}") if place else (start, start, f"{inline(value)}, "))
        start = self._item_start(near)
        indent = self.text[start : self.text.index("-", start)]
        lines = [f"{indent}- {inline(value)}"]
        if isinstance(value, Mapping):
            lines = list_item(value, indent, may_be_one_line=bool(near.flow_style))
        written, end = "\n".join(lines), self._line_end(end)
        return self._splice((end, end, f"\n{written}") if place else (start, start, f"{written}\n"))

    def remove(self, sequence: SequenceNode, item: Node) -> None:
        if sequence.flow_style:
            spans = [(each.start_mark.index, self._end(each)) for each in sequence.value]
            return self._cut(sequence, spans, sequence.value.index(item))
        return self._cut_lines(self._item_start(item), self._end(item))

    def _cut(self, holder: Any, spans: list[tuple[int, int]], place: int) -> None:
        start, end = spans[place]
        if not holder.flow_style and place:
            self._cut_lines(self.text.rfind("\n", 0, start) + 1, end)
        elif place:
            self._splice((spans[place - 1][1], end, ""))
        else:
            self._splice((start, spans[1][0] if spans[1:] else end, ""))

    def _cut_lines(self, start: int, end: int) -> None:
        self._splice((start, self._line_end(end) + len(self._newline), ""))

    def _item_start(self, item: Node) -> int:
        """Return where the line with its dash begins."""
        return [found.start() for found in re.finditer(r"(?m)^ *-\s", self.text[: item.start_mark.index])][-1]

    def _line_end(self, index: int) -> int:
        return index + len(re.split(r"\r?\n", self.text[index:], maxsplit=1)[0])

    def _end(self, node: Any) -> int:
        """The parser's own end of a block takes in the comments and empty lines after it."""
        if isinstance(node, ScalarNode) or node.flow_style:
            return len(self.text[: node.end_mark.index].rstrip())
        return self._end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        for start, end, new in sorted(edits, reverse=True):
            self.text = self.text[:start] + new.replace("\n", self._newline) + self.text[end:]
        if edits:
            self.root = YAML(typ="safe", pure=True).compose(self.text)
