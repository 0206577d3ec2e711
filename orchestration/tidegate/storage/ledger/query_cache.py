"""Answers from the ledger, kept until anything is written to it. One command asks the same thing many times."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import ColumnElement, Connection, Engine, select

from tidegate.storage.ledger import schema

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
_TURN = select(schema.turns.c.turn)
_Answers = WeakKeyDictionary[Engine, tuple[object, dict[Hashable, Any]]]
_answers = _Answers()
_scope: ContextVar[tuple[list[str], _Answers] | None] = ContextVar("scope", default=None)


@contextmanager
def only_tables(names: Iterable[str]) -> Iterator[None]:
    """Meanwhile, this thread's long reads of batches and published rows leave out every other table. For pages."""
    token = _scope.set((sorted(names), _Answers()))
    try:
        yield
    finally:
        _scope.reset(token)


def in_scope(tx: Connection, name: ColumnElement[str]) -> list[ColumnElement[bool]]:
    """Return the condition of `only_tables` on a column of tables' names. A writer always sees everything."""
    scope = None if tx.get_execution_options().get("writing", True) else _scope.get()
    return [name.in_(scope[0])] if scope else []


def recall(tx: Connection, question: Hashable, read: Callable[[], Answer]) -> Answer:
    options = tx.get_execution_options()
    if options.get("writing", True):
        return read()
    # The turn changes with every write, and never within a transaction that only reads.
    if (turn := options.get("turn")) is None:
        tx.execution_options(turn=(turn := tx.scalar(_TURN)))
    answers = scope[1] if (scope := _scope.get()) else _answers
    kept_at, known = answers.get(tx.engine, (None, {}))
    if kept_at != turn:
        answers[tx.engine] = turn, (known := {})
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
