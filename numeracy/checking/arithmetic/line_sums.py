"""What a row or a column of a table may be the sum of."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

from numeracy.checking.grids import Line

REACH = 30  # lines that a sum may span, unless its heading says that it is a total
# The matching digits that a sum needs: under the heading "Total", for neighbouring lines, and for any other choice.
NAMED, NEIGHBOURS, ANY = 0.5, 2.2, 4.0
_LESS = re.compile(r"\W*(?:less|minus|deduct)\b", re.IGNORECASE)


class Sum(NamedTuple):
    terms: tuple[tuple[int, int], ...]  # each line's index and sign
    needs: float

    @classmethod
    def of(cls, run: list[int], needs: float) -> "Sum":
        return cls(tuple((n, 1) for n in run), needs)

    def with_any_signs(self) -> Iterator["Sum"]:
        """Only for a short sum, since a long one would fit anything."""
        for signs in product((1, -1), repeat=len(self.terms) - 1) if len(self.terms) <= 4 else ():
            yield self._replace(terms=tuple((n, sign) for (n, _), sign in zip(self.terms, (1, *signs), strict=True)))


class Ledger:
    """Goes through the lines in order, and keeps track of those that no total has taken in yet."""

    def __init__(self, lines: list[Line], sideways: bool) -> None:
        self.lines, self.sideways = lines, sideways
        self.pending: list[int] = []
        self.totals: list[int] = []

    def enter(self, index: int, own: Sum | None) -> None:
        taken = {term for term, _ in own.terms} if own else set()
        if taken and max(taken) < index:
            tail = -len(taken) - REACH
            self.pending[tail:] = [n for n in self.pending[tail:] if n not in taken]
            self.totals.append(index)
        elif not own and self.lines[index].is_total:
            self.totals.append(index)
        self.pending.append(index)

    def sums(self, index: int, before: list[int], after: list[int]) -> Iterator[Sum]:
        """The likeliest first."""
        line, pending = self.lines[index], self.pending
        is_named = line.is_total or not (line.heading or self.sideways)
        if self.sideways:  # amounts and percentages often alternate
            pending, before, after = (self._alike(line, own) for own in (pending, before, after))
        runs = [self._since_total(pending)] if is_named else []
        runs += [pending[-size:] for size in range(min(len(pending), REACH), 1, -1)]
        runs += [before[-size:] for size in range(2, min(len(before), 12) + 1) if before[-size:] != pending[-size:]]
        for run in runs:
            yield from self._of_run(run, NAMED if is_named else NEIGHBOURS) if len(run) > 1 else ()
        for size in range(min(len(after), REACH if is_named else 8), 1, -1):  # the total comes first
            yield Sum.of(after[:size], NAMED + 1 if is_named else ANY)
        is_change = self.sideways and line.is_change and not line.is_percent
        near = {*before[-6:], *self.totals[-4:], *pending[:1], *pending[-8:], *(after[:4] if is_change else [])}
        for first, second in combinations(sorted(near), 2):
            yield Sum(((first, 1), (second, -1)), NAMED + 1 if is_change else ANY)
            yield Sum.of([first, second], ANY)
        subtotals = self.totals[-REACH:]
        for run in ([n for n in before if n not in subtotals], subtotals):
            if len(run) > 2 and is_named:
                yield Sum.of(run, NEIGHBOURS)

    def _alike(self, line: Line, others: list[int]) -> list[int]:
        return [n for n in others[-REACH:] if self.lines[n].is_percent == line.is_percent]

    def _since_total(self, pending: list[int]) -> list[int]:
        run = pending[bisect_right(pending, self.totals[-1]) if self.totals else 0 :]
        return run if len(run) > 1 else pending[-REACH:]

    def _of_run(self, run: list[int], needs: float) -> Iterator[Sum]:
        signs = [-1 if self._is_subtracted(self.lines[n]) else 1 for n in run]
        if -1 in signs:
            yield Sum(tuple(zip(run, signs, strict=True)), needs)
        yield Sum.of(run, needs)
        yield from Sum.of(run, NEIGHBOURS if len(run) == 2 else ANY).with_any_signs()
        if len(run) > 4:
            yield Sum(((run[0], 1), *((n, -1) for n in run[1:])), ANY)

    @staticmethod
    def _is_subtracted(line: Line) -> bool:
        return bool(_LESS.match(line.heading)) and any(value > 0 for value in line.values[:REACH] if value)
