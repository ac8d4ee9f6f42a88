"""JSON read one value at a time, so that memory follows the longest row and not the file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from numeracy.errors import UserError
from numeracy.readers import limits

# Objects come as tuples of (key, value), which keeps repeated keys in sight; numbers come as written.
# NaN is how Python and pandas write a missing value.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_float=str,
    parse_int=str,
    parse_constant=lambda name: None if name == "NaN" else name,
)
_CONTENT = re.compile(r"[^ \t\n\ufeff\x1a]")
_BLOCK = 1 << 20
_MARGIN = 16  # a number, word or escape this near the buffer's end may go on in the next block


class JsonStream:
    def __init__(self, path: Path, text: TextIO) -> None:
        self.path, self._text = path, text
        self._buffer, self._at, self._ended = "", 0, False
        self._line, self._counted = 1, 0

    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := _CONTENT.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if self._ended:
                return ""
            self._read_more()
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        """The value that `peek` has just found."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                if self._ended or end + _MARGIN < len(self._buffer):
                    break
            except json.JSONDecodeError as error:
                at_end = error.pos + _MARGIN >= len(self._buffer) or error.msg.startswith("Unterminated")
                if self._ended or not at_end:
                    self._at = error.pos
                    raise self.broken(error.msg.removesuffix(" at").removesuffix(" starting")) from error
            except RecursionError:
                raise limits.too_deep(self.path, f"line {self.line()}") from None
            if len(self._buffer) - self._at > limits.MAX_ROW + _MARGIN:
                raise limits.too_long(self.path, f"line {self.line()}")
            self._read_more()
        if end - self._at > 2 * limits.MAX_DEPTH:
            self._check_limits(value, end)
        self._at = end
        return value

    def items(self) -> Iterator[Any]:
        """The items of the array that `peek` has just found."""
        for _ in self._entries("]"):
            yield self.value()

    def members(self) -> Iterator[str]:
        """The keys of the object that `peek` has just found. The caller reads each key's value."""
        for first in self._entries("}"):
            if first != '"':
                raise self.broken("Expecting a key in double quotes")
            key = self.value()
            if self.peek() != ":":
                raise self.broken("Expecting ':'")
            self._at += 1
            self.peek()
            yield key

    def broken(self, cause: str) -> UserError:
        near = self._buffer[self._at : self._at + 30].partition("\n")[0]
        if not self.peek():
            cause = "the file ends too early"
        detail = f"{cause[0].lower()}{cause[1:]}" + (f", at {near!r}" if near else "")
        return UserError(
            f"{self.path}, line {self.line()}: not valid JSON ({detail}). "
            "Mend it there, or copy the file again if it was cut short."
        )

    def _entries(self, close: str) -> Iterator[str]:
        self._at += 1
        first = self.peek()
        while first != close:
            yield first
            first = self.peek()
            if first == ",":
                self._at += 1
                first = self.peek()
            elif first != close:
                raise self.broken(f"Expecting ',' or '{close}'")
        self._at += 1

    def _read_more(self) -> None:
        self.line()
        rest = self._buffer[self._at :]
        block = self._text.read(max(_BLOCK, len(rest)))  # doubling keeps a long row's cost linear
        self._buffer, self._at, self._counted, self._ended = rest + block, 0, 0, not block

    def _check_limits(self, value: Any, end: int) -> None:
        if end - self._at > limits.MAX_ROW:
            raise limits.too_long(self.path, f"line {self.line()}")
        if self._buffer.count("[", self._at, end) + self._buffer.count("{", self._at, end) <= limits.MAX_DEPTH:
            return
        level = [value] if isinstance(value, list | tuple) else []
        for _ in range(limits.MAX_DEPTH):
            inner = (entry[1] if type(parent) is tuple else entry for parent in level for entry in parent)
            level = [child for child in inner if type(child) in (list, tuple)]
            if not level:
                return
        raise limits.too_deep(self.path, f"line {self.line()}")
