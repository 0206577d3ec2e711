"""YAML 1.2 documents in which every value knows its line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from tidegate.errors import InvalidProject, Problem, suggest

MAX_BYTES = 16 * 1024 * 1024
# Counted with aliases expanded: a few lines of nested aliases can stand for billions of values.
MAX_VALUES = 500_000
MAX_DEPTH = 64
_PASTED_SPACE = re.compile(r"^[ -]*(\w+:)?\xa0", re.MULTILINE)

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class YamlNode:
    """A value and its place. Looking up what is not there gives a false node on the parent's line."""

    file: str
    line: int
    value: Any = None
    # A scalar as it was written, so that the code `010` is not taken for ten.
    text: str = ""
    children: Mapping[str | int, "YamlNode"] = field(default_factory=dict)

    def __getitem__(self, key: str | int) -> "YamlNode":
        return self.children.get(key, YamlNode(self.file, self.line))

    def __contains__(self, key: str) -> bool:
        return key in self.children

    def __iter__(self) -> Iterator["YamlNode"]:
        return iter(self.children.values())

    def __bool__(self) -> bool:
        return self.value is not None

    def at(self, path: "list[str | int] | tuple[str | int, ...]") -> "YamlNode":
        return self[path[0]].at(path[1:]) if path else self

    def one_or_many(self) -> list["YamlNode"]:
        return list(self) if isinstance(self.value, list) else [self] if self else []

    def problem(self, message: str, remedy: str, *, warning: bool = False) -> Problem:
        return Problem(self.file, self.line, message, remedy, warning)

    def error(self, message: str, remedy: str) -> InvalidProject:
        return InvalidProject([self.problem(message, remedy)])


def parse(content: bytes, file: str) -> YamlNode:
    top = YamlNode(file, 1)
    if len(content) > MAX_BYTES:
        raise top.error(f"The file is larger than {MAX_BYTES >> 20} MB.", "Split it.")
    try:
        composed = YAML(typ="safe", pure=True).compose(text := decode(content, file))
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if pasted := _PASTED_SPACE.search(text):
            raise _no_break_space(YamlNode(file, text.count("\n", 0, pasted.end()) + 1)) from None
        raise YamlNode(file, mark.line + 1 if mark else 1).error(
            f"This is not valid YAML: {error.problem}.",
            "Indent with spaces, and quote text that holds a colon, a brace or a #.",
        ) from None
    except YAMLError as error:
        raise top.error(f"This is not valid YAML: {str(error).splitlines()[0]}.", "Save it as plain text.") from None
    except RecursionError:
        raise top.error(f"Values are nested more than {MAX_DEPTH} deep.", "Flatten them.") from None
    return top if composed is None else _Builder(file).build(composed, composed.start_mark.line + 1, 0)


def _no_break_space(place: YamlNode) -> InvalidProject:
    message = "This line has a no-break space, as text from a web page may, and YAML takes that for a letter."
    return place.error(message, "Type a plain space in its place.")


def decode(content: bytes, file: str) -> str:
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        place = YamlNode(file, content[: error.start].count(b"\n") + 1)
        raise place.error("This line is not UTF-8 text.", "Save the file as UTF-8.") from None


class _Builder:
    def __init__(self, file: str) -> None:
        self.file = file
        self.built = 0

    def build(self, composed: Any, line: int, depth: int) -> YamlNode:
        self.built += 1
        if self.built > MAX_VALUES or depth > MAX_DEPTH:
            message = f"With its aliases expanded, the file has over {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            raise YamlNode(self.file, line).error(message, "Split it, or remove the aliases that repeat each other.")
        children: dict[str | int, YamlNode]
        if isinstance(composed, SequenceNode):
            children = {
                index: self.build(item, item.start_mark.line + 1, depth + 1)
                for index, item in enumerate(composed.value)
            }
            return YamlNode(self.file, line, [child.value for child in children.values()], children=children)
        if isinstance(composed, MappingNode):
            children = self._entries(composed, depth)
            return YamlNode(self.file, line, {key: child.value for key, child in children.items()}, children=children)
        # JSON escapes an emoji as two halves.
        text = composed.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return YamlNode(self.file, line, _scalar(str(composed.tag).rpartition(":")[2], text), text)

    def _entries(self, composed: MappingNode, depth: int) -> dict[str | int, YamlNode]:
        merged: dict[str | int, YamlNode] = {}
        own: dict[str | int, YamlNode] = {}
        for key, value in composed.value:
            child = self.build(value, key.start_mark.line + 1, depth + 1)
            if not isinstance(key.value, str):
                raise child.error("A list or a mapping stands where a key belongs.", "Quote text that has braces.")
            if key.value.startswith("\xa0"):
                raise _no_break_space(child)
            if key.value == "<<":
                for source in reversed(child.one_or_many()):
                    merged.update(source.children)
            elif key.value in own:
                raise child.error(f"{key.value} is already set on line {own[key.value].line}.", "Keep one of the two.")
            else:
                own[key.value] = child
        return merged | own


def _scalar(tag: str, text: str) -> object:
    """Dates and times stay text, as in JSON, which the contract standard is written against."""
    if tag == "null":
        return None
    if tag == "bool":
        return text.lower() == "true"
    if tag == "int" and re.fullmatch(r"[-+]?\d{1,100}", text):
        return int(text)
    if tag == "float" and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", text) and isfinite(float(text)):
        return float(text)
    return text


class Section(BaseModel):
    """A mapping in a user's file. An unknown key is a mistake."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_empty_entries(cls, value: object) -> object:
        """A key with nothing under it, as when its entries are commented out, is an empty mapping or list."""
        if not isinstance(value, dict):
            return value
        fields = cls.model_fields.items()
        groups = {each.alias or name for name, each in fields if isinstance(each.default, dict | tuple | BaseModel)}
        return {key: item for key, item in value.items() if item is not None or key not in groups}


def matching(pattern: str | re.Pattern[str], remedy: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(remedy)
        return text

    return AfterValidator(checked)


def read_model(model: type[Model], node: YamlNode, value: object) -> Model:
    """Validate `value`, which stands at `node`, and report each mistake on its own line."""
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            path = error["loc"]
            name = ".".join(map(str, path)) or "This"
            if error["type"] == "extra_forbidden":
                message, remedy = f"{name} is no setting.", suggest(str(path[-1]), _field_names(model))
            elif error["type"] == "missing":
                message, remedy = f"{name} is missing.", "Add it."
            elif error["input"] is None:
                message, remedy = f"{name} has no value.", "Give it one, or remove the line."
            elif error["type"] == "string_type" and isinstance(error["input"], int | float):
                message, remedy = f"{name} is not valid.", "It is text, so put it in quotes."
            elif error["type"] == "model_type":
                message, remedy = f"{name} is not valid.", "Write it as `key: value` pairs."
            else:
                message, remedy = f"{name} is not valid.", error["msg"].removeprefix("Value error, ").rstrip(".") + "."
            problems.append(node.at(path).problem(message, remedy))
        raise InvalidProject(problems) from None


def _field_names(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())}


class Problems(list[Problem]):
    """Gathers mistakes, so that one pass reports them all. As a context, it notes an `InvalidProject` and goes on."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InvalidProject):
            self.extend(error.problems)
        return isinstance(error, InvalidProject)

    def raise_errors(self) -> None:
        if any(not problem.warning for problem in self):
            raise InvalidProject(self)
