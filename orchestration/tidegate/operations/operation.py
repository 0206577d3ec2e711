"""How an operation is defined: a typed input, with all that a front end needs in order to offer it."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from enum import Enum, auto
from functools import cached_property
from types import ModuleType, NoneType, UnionType
from typing import Any, ClassVar, TypeVar, dataclass_transform, get_args, get_origin

from annotated_types import Interval
from pydantic import TypeAdapter, ValidationError

from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.console import Right


class Effect(Enum):
    """What an operation changes, and so what `execute` does after its handler."""

    # It is a look-up. Its read may go on the audit log, and an option may record an answer or send a test.
    READS = auto()
    # Nothing follows. Either nobody has to be told, or the handler has seen to it.
    WRITES = auto()
    # Alerts, incidents and notices are brought up to date.
    NOTIFIES = auto()
    # The warehouse and the managed copies are written first, and one that cannot be written fails the operation.
    DELIVERS = auto()
    # The same, but such a copy is only named: the operation's own record stands.
    RELABELS = auto()


@dataclass(frozen=True)
class Argument:
    """A field that is given by its position on the command line."""

    help: str = ""
    metavar: str | None = None


@dataclass(frozen=True)
class Option:
    """A field that is given by a flag, which is the field's name unless `flags` has others."""

    help: str = ""
    metavar: str | None = None
    flags: Sequence[str] = ()
    panel: str | None = None
    on_command_line: bool = True
    # Dagster has no login and keeps its logs, so it offers nothing that unmasks data or names a file.
    in_dagster: bool = True
    # The right that it takes in the console, beside the operation's own. With None, it is not offered there.
    needs: Right | None = Right.READ


@dataclass(frozen=True)
class Parameter:
    name: str
    # Of one value, where it takes `many`.
    type: type
    many: bool
    default: Any
    shown: Argument | Option
    bounds: Interval

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def flags(self) -> Sequence[str]:
        return () if isinstance(self.shown, Argument) else self.shown.flags or [f"--{self.name.replace('_', '-')}"]


class Input:
    """The arguments of one operation. Its docstring is the operation's help."""

    operation: ClassVar["Operation"]

    def __init__(self, **values: object) -> None:
        vars(self).update(values)


@dataclass(frozen=True)
class Operation:
    # The words of its command.
    name: str
    input: type[Input]
    # `module:function` in `handlers`. It is imported only when it runs, so that `hold` stays quick.
    handler: str
    effect: Effect
    # The arguments of a typical command.
    example: str = ""
    # A Dagster job of its own. Without one, it is a choice in `look_up` or `run_operation`.
    job: str | None = None
    on_command_line: bool = True
    in_dagster: bool = True
    # The help of `--project`, or None if it works without a project.
    project: str | None = "The project's folder. Default: this one, or the nearest above it."
    # Its heading in the help, if that is not the `SECTION` of its module.
    section: str | None = None
    # The right that it takes in the console and its API. With None, it is not offered there.
    needs: Right | None = None
    # It builds, or reads whole tables, so the console gives it a process of its own.
    is_long: bool = False

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.input.__doc__ or "")

    @property
    def handler_path(self) -> str:
        return self.handler if self.handler.startswith("tidegate.") else f"tidegate.operations.handlers.{self.handler}"

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [_parameter(each.name, each.type, each.default) for each in fields(self.input)]  # type: ignore[arg-type]

    def values_of(self, action: NextAction) -> dict[str, object]:
        """Name a next action's arguments by this operation's fields."""
        positions = [each for each in self.parameters if not each.flags]
        found = list(zip(positions[: len(action.arguments)], action.arguments, strict=True))
        # The second of `--send/--keep` means False.
        flags = {
            flag: (each, not position)
            for each in self.parameters
            for pair in each.flags
            for position, flag in enumerate(pair.split("/"))
        }
        for flag, value in action.options.items():
            if flag not in ("--help", "--project"):
                found.append((flags[flag][0], flags[flag][1] if value is True else value))
        return {each.name: [*v] if isinstance(v, tuple) else [v] if each.many else v for each, v in found}

    def bind(self, values: Mapping[str, object]) -> Input:
        """Turn what a front end was given into the typed input."""
        for given in (each for value in values.values() for each in (value if isinstance(value, list) else [value])):
            if isinstance(given, str) and re.search("[\ud800-\udfff]", given):
                raise TidegateError(f"{given[:80]!a} is not UTF-8 text. Set the terminal's encoding, or type it again.")
        try:
            return TypeAdapter(self.input).validate_python(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise TidegateError(f"{first['input']} is not valid for `{first['loc'][0]}`. {first['msg']}.") from None


def _parameter(name: str, annotation: Any, default: Any) -> Parameter:
    kind, *notes = get_args(annotation)
    if isinstance(kind, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    many = get_origin(kind) is Sequence
    shown = next(each for each in notes if isinstance(each, Argument | Option))
    bounds = next((each for each in notes if isinstance(each, Interval)), Interval())
    return Parameter(name, get_args(kind)[0] if many else kind, many, default, shown, bounds)


_Given = TypeVar("_Given", bound=Input)


@dataclass_transform(kw_only_default=True)
def operation(
    name: str, handler: str, effect: Effect, example: str = "", **more: Any
) -> Callable[[type[_Given]], type[_Given]]:
    """Make a class the input of an operation. `more` are the other fields of `Operation`."""
    if more.get("in_dagster", True):
        # What Dagster may not offer names files or shows secrets, and is served only where `needs` says so.
        more.setdefault("needs", Right.READ if effect is Effect.READS else Right.RESPOND)

    def define(given: type[_Given]) -> type[_Given]:
        given.operation = Operation(name, given, handler, effect, example, **more)
        # Generating methods for every input would add a tenth to the time of `hold`.
        return dataclass(init=False, repr=False, eq=False, kw_only=True)(given)

    return define


def defined_in(module: ModuleType) -> list[Operation]:
    classes = (each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__)
    return [each.operation for each in classes if issubclass(each, Input) and "operation" in vars(each)]
