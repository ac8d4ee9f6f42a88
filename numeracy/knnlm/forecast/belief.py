"""What a model believes about one masked numeral."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from numeracy.knnlm.forecast import scale
from numeracy.knnlm.ranking import TOP

PROPOSED = 60  # likely values whose tolerance is also tried at its far end


@dataclass
class Belief:
    """Probabilities, summing to 1, for each listed number and for any other number in each bin."""

    numbers: np.ndarray  # ascending
    exact: np.ndarray
    bins: np.ndarray  # [BINS], or [2 * BINS] where numerals can be negative

    def probability(self, numbers: np.ndarray) -> np.ndarray:
        """A listed number is never less likely than it would be unlisted."""
        bins = scale.bin_of(numbers)
        binned = np.where(bins < len(self.bins), self.bins[bins % len(self.bins)], 0) * scale.share_of_bin(numbers)
        return np.maximum((numbers[:, None] == self.numbers) @ self.exact, binned)

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        """All the probability as ascending points, and the mass on each."""
        points = np.concatenate([self.numbers, scale.POINTS[: len(self.bins) * scale.PARTS]])
        order = np.argsort(points, kind="stable")
        return points[order], np.concatenate([self.exact, np.repeat(self.bins / scale.PARTS, scale.PARTS)])[order]

    def depth(self, number: float) -> float:
        """The smaller of P(≤ number) and P(≥ number). `interval(tail)` holds it while that is at least `tail`."""
        points, mass = self._points
        return float(min(mass[points <= number].sum(), mass[points >= number].sum()))

    def interval(self, tail: float) -> tuple[float, float]:
        """The narrowest range that leaves less than `tail`, at most a half, on each side."""
        points, mass = self._points
        low, high = (int(np.searchsorted(np.cumsum(side), min(tail, 0.5))) for side in (mass, mass[::-1]))
        low, high = sorted((low, len(points) - 1 - high))
        return float(points[low]), float(points[high])

    def ranked(self, nearness: float = 0.0) -> np.ndarray:
        """The best listed numbers. Each also earns `nearness` times the probability within 10% that it adds."""
        return self._greedy(self.numbers, self.exact, nearness, 0.1)

    def covering(self, tolerance: float) -> np.ndarray:
        """Numbers that together are likely to come within `tolerance`, a share of the truth."""
        likely = self.numbers[np.argsort(-self.exact, kind="stable")[:PROPOSED]]
        # Within 10%, 5.5 covers both 5 and 6. Of equal proposals the first wins, so listed numbers lead.
        proposals = np.concatenate([likely, self._points[0], likely * (1 + tolerance)])
        return self._greedy(proposals, np.zeros(len(proposals)), 1.0, tolerance)

    def _greedy(self, proposals: np.ndarray, own: np.ndarray, nearness: float, tolerance: float) -> np.ndarray:
        points, mass = self._points[0], self._points[1].copy()
        ends = np.sort([proposals / (1 + tolerance) * (1 - 1e-12), proposals / (1 - tolerance) * (1 + 1e-12)], axis=0)
        first, last = np.searchsorted(points, ends[0], "left"), np.searchsorted(points, ends[1], "right")
        own, chosen = own.copy(), []
        for _ in range(min(TOP, len(proposals))):
            below = np.concatenate([[0], np.cumsum(mass)])
            best = int(np.argmax(own + nearness * np.round(below[last] - below[first], 12)))
            chosen.append(proposals[best])
            own[proposals == proposals[best]], mass[first[best] : last[best]] = -np.inf, 0
        return np.array(chosen)
