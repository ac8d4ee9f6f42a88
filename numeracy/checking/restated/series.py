"""The rows and columns of a document's tables, found by the words that name them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from numeracy.checking.document import Document
from numeracy.checking.grids import CHANGE, Line, grid_of

from .mentions import topic_of, words_of

_SCALES = {1e3: r"thousand|['’‘]000|000['’]?s", 1e6: r"million|[$€£]m\b", 1e9: r"billion|[$€£]bn\b"}


@dataclass(frozen=True, eq=False)
class Series:
    """A row, or a column where the rows are years."""

    line: Line
    across: list[Line]
    name: frozenset[str]
    context: frozenset[str]  # the words of its section, and of the table's headings
    title: str
    scales: tuple[float, ...]  # what its figures may be counted in; the text may leave that unsaid too
    position: int  # how many tables come before its own

    @cached_property
    def topics(self) -> frozenset[str]:
        return frozenset(map(topic_of, self.name))

    @cached_property
    def names_change(self) -> bool:
        return bool(CHANGE.search(self.line.heading + self.title[-60:]))


def series_in(document: Document) -> Iterator[Series]:
    for position, table in enumerate(document.tables):
        grid = grid_of(table)
        is_turned = sum(bool(re.fullmatch(r"\D{0,8}\d{4}\W*", row.heading)) for row in grid.rows) > len(grid.rows) / 2
        lines, across = (grid.columns, grid.rows) if is_turned else (grid.rows, grid.columns)
        headings = " ".join([grid.title, *(line.heading for line in grid.columns)])
        shared, said = frozenset(words_of(headings)), _scales(headings)
        for line in (line for line in lines if not line.is_empty):
            # A total is named by its section, or by the table.
            name = words_of(re.sub(r"\([^)]*\)", "", line.heading)) or words_of(line.section or grid.title[-120:])
            own = f"{line.section} {line.heading}"
            scales = _scales(own) or said or (1e3, 1e6, 1e9)
            yield Series(line, across, frozenset(name), shared | {*words_of(own)}, grid.title, (1, *scales), position)


def _scales(words: str) -> tuple[float, ...]:
    return tuple(scale for scale, pattern in _SCALES.items() if re.search(pattern, words, re.IGNORECASE))
