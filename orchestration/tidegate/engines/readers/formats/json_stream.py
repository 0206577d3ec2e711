"""Taking JSON values one at a time from a text of any size, with every digit of their numbers."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.gzip_files import CHUNK
from tidegate.engines.readers.results import UnreadableFile
from tidegate.prose import quoted

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Number(str):
    """A number as it was written."""

    __slots__ = ()


class Stream:
    def __init__(self, text: TextIO, name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at = "", 0
        self._decoder = json.JSONDecoder(
            parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=self._object
        )
        self.line = 1

    def peek(self) -> str:
        """Move to the next character that is not a space and return it, or return nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if not self._fill():
                return ""
        self._advance(found.start())
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                # Only a fault at the buffer's edge may be no fault at all.
                at_edge = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if at_edge and self._fill():
                    continue
                self._advance(error.pos)
                raise self.invalid(error.msg.removesuffix(" at").removesuffix(" starting").lower()) from None
            except RecursionError:
                raise self._too_deep() from None
            if end < len(self._buffer) - 16 or not self._fill():
                self._advance(end)
                return value

    def elements(self) -> Iterator[None]:
        """Stop before each element of an array, for the caller to take it."""
        return self._items("[", "]")

    def members(self) -> Iterator[str]:
        """Give each key of an object, and stop before its value for the caller to take it."""
        for _ in self._items("{", "}"):
            if self.peek() != '"':
                raise self.invalid("expecting a name in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def finish(self) -> None:
        if self.peek():
            raise self.invalid("more text follows the end")

    def text(self, value: Any, depth: int = 1) -> str:
        """Write a value back as JSON."""
        if isinstance(value, Number):
            return value
        if isinstance(value, dict | list) and depth >= limits.NESTING:
            raise self._too_deep()
        if isinstance(value, dict):
            return "{" + ",".join(f"{_encode(key)}:{self.text(item, depth + 1)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(self.text(item, depth + 1) for item in value) + "]"
        return _encode(value)

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, character: str) -> None:
        if (found := self.peek()) != character:
            raise self.invalid(f"expecting '{character}'" if found else "it ends too soon")
        self._at += 1

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        if len(self._buffer) - self._at > limits.ROW_BYTES:
            raise staging.too_long(f"line {self.line}", self._name)
        if more := self._text.read(CHUNK):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise UnreadableFile(
                    f"The record at line {self.line} of {self._name} has the key {quoted(key)} twice. Remove one."
                )
            members[key] = value
        return members

    def invalid(self, reason: str) -> UnreadableFile:
        return UnreadableFile(
            f"{self._name} is not valid JSON at line {self.line}: {reason}. "
            "If the file was cut off, have it sent again. Otherwise, correct it there."
        )

    def _too_deep(self) -> UnreadableFile:
        return UnreadableFile(
            f"The record at line {self.line} of {self._name} is nested more than {limits.NESTING} deep. Flatten it."
        )
