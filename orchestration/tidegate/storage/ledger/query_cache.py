"""Answers from the ledger, kept until anything is written to it. One command asks the same thing many times."""

from collections.abc import Callable, Hashable, Iterable, Set
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, select

from tidegate.storage.ledger import schema

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
_TURN = select(schema.turns.c.turn)
_answers: WeakKeyDictionary[Engine, tuple[object, dict[Hashable, Any]]] = WeakKeyDictionary()


def recall(tx: Connection, question: Hashable, read: Callable[[], Answer]) -> Answer:
    options = tx.get_execution_options()
    if options.get("writing", True):
        return read()
    # The turn changes with every write, and never within a transaction that only reads.
    if (turn := options.get("turn")) is None:
        tx.execution_options(turn=(turn := tx.scalar(_TURN)))
    kept_at, known = _answers.get(tx.engine, (None, {}))
    if kept_at != turn:
        _answers[tx.engine] = turn, (known := {})
    if question not in known:
        known[question] = read()
    answer: Any = known[question]
    return answer.copy() if isinstance(answer, list | dict) else answer  # type: ignore[return-value]


def cached_query(
    read: Callable[Concatenate[Connection, Arguments], Answer],
) -> Callable[Concatenate[Connection, Arguments], Answer]:
    """For a function of the ledger and its arguments alone, which returns frozen values, or a list or dict of them."""

    @wraps(read)
    def ask(tx: Connection, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        frozen: Any = tuple(map(_frozen, arguments))
        return recall(tx, (read, frozen, *options.items()), lambda: read(tx, *frozen, **options))

    return ask


def _frozen(argument: object) -> object:
    if isinstance(argument, Set):
        return frozenset(argument)
    return tuple(argument) if isinstance(argument, Iterable) and not isinstance(argument, str | tuple) else argument
