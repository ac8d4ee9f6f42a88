"""What a model believes about one masked numeral."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from numeracy.knnlm import scale
from numeracy.metrics.values import TOP
from numeracy.text.numerals import value_of

PROPOSED = 60  # likely values whose tolerance is also tried at its far end


@dataclass
class Belief:
    """Probabilities, summing to 1, for each listed numeral and for any other number in each bin.

    Numerals are exact and canonical. Floats only place them on the number line.
    """

    numerals: list[str]  # ascending
    exact: np.ndarray
    bins: np.ndarray  # [BINS], or [2 * BINS] where numerals can be negative

    def probability(self, numerals: Sequence[str]) -> np.ndarray:
        """A listed numeral is never less likely than it would be unlisted."""
        numbers = scale.as_numbers(numerals)
        bins = scale.bin_of(numbers)
        binned = np.where(bins < len(self.bins), self.bins[bins % len(self.bins)], 0) * scale.share_of_bin(numbers)
        return np.maximum([self._listed.get(numeral, 0) for numeral in numerals], binned)

    @cached_property
    def _listed(self) -> dict[str, float]:
        return dict(zip(self.numerals, self.exact.tolist(), strict=True))

    @cached_property
    def _numbers(self) -> np.ndarray:
        return scale.as_numbers(self.numerals)

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All the probability as ascending points, the mass on each, and its index if it is a listed one."""
        points = np.concatenate([self._numbers, scale.POINTS[: len(self.bins) * scale.PARTS]])
        order = np.argsort(points, kind="stable")
        mass = np.concatenate([self.exact, np.repeat(self.bins / scale.PARTS, scale.PARTS)])
        return points[order], mass[order], order

    def _numeral_at(self, point: int) -> str:
        points, _, index = self._points
        return self.numerals[index[point]] if index[point] < len(self.numerals) else scale.as_numeral(points[point])

    def depth(self, numeral: str) -> float:
        """The smaller of P(≤ numeral) and P(≥ numeral). `interval(tail)` holds it while that is at least `tail`."""
        mass = self._points[1]
        first, last = (
            bisect(range(len(mass)), value_of(numeral), key=lambda point: Decimal(self._numeral_at(point)))
            for bisect in (bisect_left, bisect_right)
        )
        return float(min(mass[:last].sum(), mass[first:].sum()))

    def interval(self, tail: float) -> list[str]:
        """The narrowest range that leaves less than `tail`, at most a half, on each side."""
        mass = self._points[1]
        low, high = (int(np.searchsorted(np.cumsum(side), min(tail, 0.5))) for side in (mass, mass[::-1]))
        return list(map(self._numeral_at, sorted((low, len(mass) - 1 - high))))

    def ranked(self, nearness: float = 0.0) -> dict[str, float]:
        """The best listed numerals. Each also earns `nearness` times the probability within 10% that it adds."""
        chosen = self._greedy(self._numbers, self.exact, nearness, 0.1)
        return {self.numerals[at]: float(self.exact[at]) for at in chosen}

    def covering(self, tolerance: float) -> list[str]:
        """Numerals that together are likely to come within `tolerance`, a share of the truth."""
        likely = np.argsort(-self.exact, kind="stable")[:PROPOSED]
        # Within 10%, 5.5 covers both 5 and 6. Of equal proposals the first wins, so listed numbers lead.
        proposals = np.concatenate([self._numbers[likely], self._points[0], self._numbers[likely] * (1 + tolerance)])
        firsts = np.sort(np.unique(proposals, return_index=True)[1])
        chosen = firsts[self._greedy(proposals[firsts], np.zeros(len(firsts)), 1.0, tolerance)]
        return [self.numerals[likely[at]] if at < len(likely) else scale.as_numeral(proposals[at]) for at in chosen]

    def _greedy(self, proposals: np.ndarray, own: np.ndarray, nearness: float, tolerance: float) -> list[int]:
        points, mass = self._points[0], self._points[1].copy()
        ends = np.sort([proposals / (1 + tolerance) * (1 - 1e-12), proposals / (1 - tolerance) * (1 + 1e-12)], axis=0)
        first, last = np.searchsorted(points, ends[0], "left"), np.searchsorted(points, ends[1], "right")
        own, chosen = own.copy(), []
        for _ in range(min(TOP, len(proposals))):
            below = np.concatenate([[0], np.cumsum(mass)])
            chosen.append(best := int(np.argmax(own + nearness * np.round(below[last] - below[first], 12))))
            own[best], mass[first[best] : last[best]] = -np.inf, 0
        return chosen
