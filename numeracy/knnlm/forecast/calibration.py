"""Interval widths and alarm thresholds, read off validation numerals (split conformal prediction)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from numeracy.knnlm.forecast.belief import Belief
from numeracy.knnlm.forecast.slips import judge

COVERAGE, FALSE_ALARMS = 0.8, 0.01


@dataclass
class Calibration:
    """Of each validation numeral, ascending: its `Belief.depth`, and its suspicion."""

    depths: list[float]
    suspicions: list[float]

    @classmethod
    def fit(cls, beliefs: Iterable[Belief], truths: np.ndarray) -> "Calibration":
        pairs = [(belief.depth(x), judge(belief, x).suspicion) for belief, x in zip(beliefs, truths, strict=True)]
        return cls(*map(sorted, zip(*pairs, strict=True)))

    def interval(self, belief: Belief, coverage: float = COVERAGE) -> tuple[float, float]:
        missed = math.floor((len(self.depths) + 1) * (1 - coverage) + 1e-9)
        return belief.interval(self.depths[missed - 1] if missed else 0.0)

    @property
    def lowest_rate(self) -> float:
        """Of false alarms, that so many numerals can promise."""
        return 1 / (len(self.suspicions) + 1)

    def threshold(self, false_alarms: float = FALSE_ALARMS) -> float:
        """The suspicion that about this share of correct numerals exceed, or `lowest_rate` if that is more."""
        return self.suspicions[-max(math.floor(false_alarms / self.lowest_rate + 1e-9), 1)]
