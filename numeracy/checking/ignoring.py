"""Comments that silence findings in place: `numeracy: ignore`, and `numeracy: off` until `numeracy: on`."""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from numeracy.checking.document import Block, Comment, Document, Place
from numeracy.checking.findings import KINDS, Finding

_ORDER = re.compile(r"\W*numeracy(?::\s*|-)(ignore|off|on)\b(.*)", re.IGNORECASE | re.DOTALL)
_NARROWING = re.compile(rf"[\s,]+({'|'.join(KINDS)}|[-−]?[\d.,]*\d)%?")
_END = Place(sys.maxsize, 0)


def without_ignored(findings: list[Finding], document: Document) -> list[Finding]:
    """`findings` are in the order of their places."""
    places, ignored = [finding.numeral.place[:2] for finding in findings], set[int]()
    for first, last, words in _stretches(document):
        for index in range(bisect_left(places, first[:2]), bisect_left(places, last[:2])):
            numeral = findings[index].numeral
            if not words or words & {findings[index].kind, numeral.standard, *numeral.text.split()}:
                ignored.add(index)
    return [finding for index, finding in enumerate(findings) if index not in ignored]


def _stretches(document: Document) -> Iterator[tuple[Place, Place, set[str]]]:
    """Where each comment starts and stops to hold, and the kinds and numerals that it is narrowed to."""
    orders = [(comment, order) for comment in document.comments if (order := _ORDER.match(comment.text))]
    reach, opened = _Reach(document) if orders else None, list[tuple[Place, set[str]]]()
    for comment, order in sorted(orders, key=lambda pair: pair[0].place[:2]):
        verb, words = order[1].lower(), set(_leading_words(order[2]))
        if verb == "off":
            opened.append((comment.place, words))
        elif verb == "on":
            yield from ((first, comment.place, words) for first, words in opened)
            opened = []
        elif reach:
            yield *reach.of(comment), words
    yield from ((first, _END, words) for first, words in opened)


def _leading_words(text: str) -> Iterator[str]:
    """What follows them is the writer's reason."""
    position = 0
    while match := _NARROWING.match(text, position):
        yield match[1]
        position = match.end()


class _Reach:
    def __init__(self, document: Document) -> None:
        tables = {id(cell): id(table) for table in document.tables for row in table.rows for cell in row}
        units = defaultdict[int, list[Block]](list)
        for block in document.blocks:
            units[tables.get(id(block), id(block))].append(block)
        lines = [{place.line for block in unit for _, place in block.anchors} for unit in units.values()]
        self.lines, self.last_lines = set[int]().union(*lines), sorted(max(unit) for unit in lines if unit)

    def of(self, comment: Comment) -> tuple[Place, Place]:
        """The text that it is attached to; or its line; or, on a line of its own, the next paragraph or table."""
        line = comment.place.line
        if comment.end and comment.end != comment.place:
            return comment.place._replace(column=comment.place.column - 2), comment.end  # a sign may be left out
        if line in self.lines:
            return Place(line, 0), Place(line + 1, 0)
        following = bisect_left(self.last_lines, line)
        return comment.place, Place(self.last_lines[following] + 1, 0) if following < len(self.last_lines) else _END
