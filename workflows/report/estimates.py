"""A score with its 95% interval, and arithmetic on such scores."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from numeracy.metrics.classes import Z_95, wilson

STUDENT_95 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    seeds: int | None = 1
    spread: float | None = None  # the standard deviation over seeds

    @property
    def below(self) -> float:
        return max(self.value - self.low, 0.0)

    @property
    def above(self) -> float:
        return max(self.high - self.value, 0.0)

    def minus(self, other: "Estimate") -> "Estimate":
        """Newcombe's interval, which takes the two for independent."""
        value = self.value - other.value
        below, above = math.hypot(self.below, other.above), math.hypot(self.above, other.below)
        return Estimate(value, value - below, value + above)

    def differs_from(self, other: "Estimate") -> bool:
        difference = self.minus(other)
        return difference.low > 0 or difference.high < 0


def share(value: float, count: int, design_effect: float = 1.0) -> Estimate:
    """Examples that are not independent count as `design_effect` times fewer."""
    return Estimate(value, *wilson(value, max(round(count / design_effect), 1)))


def student(freedom: int) -> float:
    """The 97.5% point of Student's t. Beyond the table, Fisher's expansion is good to 0.003."""
    if freedom <= len(STUDENT_95):
        return STUDENT_95[freedom - 1]
    z = Z_95
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def over_seeds(runs: Sequence[Estimate], least: float = 0.0) -> Estimate:
    """Seeds share their test data, so its noise does not shrink. The noise of their mean is added to it."""
    if len(runs) == 1:
        return runs[0]
    values = [run.value for run in runs]
    mean, spread = statistics.fmean(values), statistics.stdev(values)
    noise = student(len(runs) - 1) * spread / math.sqrt(len(runs))
    below = math.hypot(statistics.fmean(run.below for run in runs), noise)
    above = math.hypot(statistics.fmean(run.above for run in runs), noise)
    return Estimate(mean, max(mean - below, least), min(mean + above, 1.0), len(runs), spread)


def over_datasets(columns: Sequence[Estimate]) -> Estimate:
    """The plain mean of scores on independent test sets."""
    mean = statistics.fmean(column.value for column in columns)
    below = math.hypot(*(column.below for column in columns)) / len(columns)
    above = math.hypot(*(column.above for column in columns)) / len(columns)
    return Estimate(mean, mean - below, mean + above, seeds=None)
