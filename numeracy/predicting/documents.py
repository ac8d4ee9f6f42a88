"""A document's numerals, each with its place and with a passage of bounded length around it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from numeracy.errors import UserError
from numeracy.text.examples import Example
from numeracy.text.styles import Style, Written

LONGEST = 600  # characters in a passage, which makes the work proportional to the document's length
UNITS = {"line": re.compile(r"[^\n]+"), "paragraph": re.compile(r"[^\n]*\S[^\n]*(?:\n[^\S\n]*\S[^\n]*)*")}
_SKIPPED = re.compile(r"(?:https?://|\bwww\.)\S+|\x1b\[[0-9;]*[A-Za-z]")
_BREAKS = (re.compile(r".*[.!?][\"')]*\s", re.DOTALL), re.compile(r".*\s", re.DOTALL))


class Place(NamedTuple):
    line: int  # from 1
    column: int  # from 1, in characters
    written: str
    example: Example  # in the standard form


def blanked(text: str) -> str:
    """With spaces in place of web addresses and terminal colour codes."""
    return _SKIPPED.sub(lambda found: " " * len(found[0]), text)


def places_in(document: str, style: Style, unit: str) -> list[Place]:
    if unit not in UNITS:
        raise UserError(f"unit={unit} must be {' or '.join(UNITS)}.")
    document = re.sub(r"\r\n?", "\n", document)
    line_starts = [0, *(match.end() for match in re.finditer("\n", document))]
    places = []
    for match in UNITS[unit].finditer(document):
        text = blanked(match[0].replace("\n", " "))
        for start, end, numerals in _passages(text, style.find(text)):
            passage, spans = style.rewrite(text, numerals, start, end)
            for numeral, span in zip(numerals, spans, strict=True):
                line = bisect_right(line_starts, offset := match.start() + numeral.start)
                example = Example(passage, numeral.standard, span=span)
                places.append(Place(line, offset - line_starts[line - 1] + 1, numeral.text, example))
    return places


def _passages(text: str, numerals: list[Written]) -> Iterator[tuple[int, int, list[Written]]]:
    """Cut after a sentence if possible, and never within a numeral."""
    start, first = len(text) - len(text.lstrip()), 0
    while first < len(numerals):
        end = start + LONGEST
        if end < len(text):
            breaks = (pattern.match(text, start + LONGEST // 4, end) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), end)
        last = bisect_right(numerals, end - 1, first, key=lambda numeral: numeral.start)
        if last > first:
            end = max(end, numerals[last - 1].end)
            yield start, start + len(text[start:end].rstrip()), numerals[first:last]
        start, first = end, last
