"""One form for any operation in the registry, and reading it back. Pure.

A form has one step, or several that are carried out in turn. Its first step's `product` is named `0.product`.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import Enum

from tidegate import digests
from tidegate.errors import TidegateError, suggest
from tidegate.frontends.console import permissions
from tidegate.frontends.console.night.links import Link, as_list, as_text, form_address, label_of
from tidegate.frontends.console.night.messages import Paragraph
from tidegate.operations.operation import Input, Operation, Parameter

_PROSE = ("reason", "text")
_KINDS = {int: "number", date: "date", datetime: "datetime-local"}
# No effect depends on them, so it can be shown before they are typed.
_SAID_LATER = ("reason", "text", "title")


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    help: str
    # An input's type, or "select" or "textarea".
    kind: str
    values: list[str]
    many: bool
    required: bool
    # By value.
    choices: Mapping[str, str]


@dataclass(frozen=True)
class Step:
    operation: Operation
    # An empty one has to be filled in.
    values: Mapping[str, object]
    # The fields to show, where the page around the form says the rest. Default: all.
    asked: Collection[str] | None = None
    heading: str = ""
    instead: Sequence[Link] = ()

    @property
    def label(self) -> str:
        return label_of(self.operation, self.values)

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in self.values.items() if value not in ("", None, [], [""])}

    def address(self, release: int) -> str:
        """The same form, for going back to another release."""
        name = "to_release" if self.operation.name == "rollback" else "release"
        return form_address(self.operation, {**self.values, name: release})

    def bind(self) -> Input:
        return permissions.bind(self.operation, self.given)

    def draft(self) -> Input | None:
        """The input as far as its effect goes, or None while too little of it is known."""
        required = {each.name for each in self.operation.parameters if each.required}
        values = dict.fromkeys(required.intersection(_SAID_LATER), "") | self.given
        return permissions.bind(self.operation, values) if required <= values.keys() else None

    def fields(self) -> tuple[list[Field], list[Field]]:
        """Return those that matter, and the others. Whatever a link has filled in is among the first."""
        main, others = list[Field](), list[Field]()
        for each in permissions.offered(self.operation):
            if each.name != "preview":
                matters = each.required or each.name in self.values or each.name in ("first", "last", "reason")
                (main if (matters if self.asked is None else each.name in self.asked) else others).append(
                    self._field(each)
                )
        # What is decided comes before why.
        return sorted(main, key=lambda each: each.name == "reason"), others

    def _field(self, parameter: Parameter) -> Field:
        name, default, choices = parameter.name, parameter.default, dict[str, str]()
        given = self.given.get(name, None if parameter.required or parameter.many else default)
        values = [as_text(each) for each in as_list(given) if each not in (None, "")]
        kind = (
            "textarea"
            if name in _PROSE or re.search(r"\n|.{36}", "".join(values))
            else _KINDS.get(parameter.type, "text")
        )
        if issubclass(parameter.type, Enum):
            kind, choices = "select", {each.value: each.value.replace("-", " ") for each in parameter.type}
        elif parameter.type is bool:
            kind, choices = "checkbox" if default is False else "select", {"true": "yes", "false": "no"}
        elif name in ("first", "last") and values and re.fullmatch(r"\d{4}-\d\d-\d\d", values[0]):
            kind = "date"
        word = parameter.flags[0].partition("/")[0].removeprefix("--") if parameter.flags else name
        word = {"to_release": "to release", "text": self.operation.name.split()[-1]}.get(name, word)
        is_answer = (self.operation.name, name) == ("incident review", "reason")
        label, help_ = ("Answer", "") if is_answer else (re.sub("[-_]", " ", word).capitalize(), parameter.shown.help)
        required = parameter.required or (name in _PROSE and name in self.values)
        return Field(name, label, help_, kind, values, parameter.many, required, choices)


@dataclass(frozen=True)
class ShownEffect:
    """What a step would change for readers."""

    lines: Sequence[str] = ()
    paragraphs: Sequence[Paragraph] = ()
    # Why it cannot be done as it stands.
    problem: str = ""
    # The values of the rollbacks that it is made of, each with the releases to choose from.
    rollbacks: Sequence[Mapping[str, object]] = ()

    @property
    def digest(self) -> str:
        return digests.of(list(self.lines)) if self.lines else ""


@dataclass(frozen=True)
class Form:
    label: str
    steps: list[tuple[Step, ShownEffect]]
    # Two posts with one key are one request.
    key: str


def served(name: str) -> Operation:
    if (words := name.replace("_", " ")) not in permissions.SERVED:
        raise TidegateError(f"The console has no operation {words}. {suggest(words, permissions.SERVED)}")
    return permissions.SERVED[words]


def read_step(operation: Operation, pairs: Iterable[tuple[str, str]]) -> Step:
    """A field named `answers=lucky` gives `lucky=TEXT` to the list `answers`. An empty one overwrites nothing."""
    many, values = {each.name for each in operation.parameters if each.many}, dict[str, object]()
    lists: dict[str, list[str]] = {}
    for written, typed in pairs:
        (name, sign, key), text = written.partition("="), typed.replace("\r\n", "\n").strip()
        if name in many:
            lists.setdefault(name, []).extend([f"{key}{sign}{text}"] if text else [])
        else:
            values[name] = text
    return Step(operation, values | lists)


def read_posted(pairs: Sequence[tuple[str, str]]) -> list[tuple[Step, str]]:
    """Return each step, with the digest of the effect that was shown for it."""
    found = []
    for position, name in enumerate(value for name, value in pairs if name == "operation"):
        own = [(field.partition(".")[2], value) for field, value in pairs if field.startswith(f"{position}.")]
        step = read_step(served(name), own)
        found.append((Step(step.operation, step.given), dict(pairs).get(f"shown.{position}", "")))
    if not found:
        raise TidegateError("The form names no operation. Load its page again.")
    return found
