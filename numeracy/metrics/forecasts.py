"""How often intervals hold the truth, and how well slips are spotted."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from numeracy.metrics.classes import wilson
from numeracy.text.numerals import value_of

RESAMPLES, FEW_PASSAGES = 500, 30
Statistic = Callable[[np.ndarray], float]  # of [N] weights


def forecast_scores(
    lines: Sequence[Mapping[str, Any]], truths: Sequence[str], threshold: float, passages: np.ndarray, alone: np.ndarray
) -> dict[str, float]:
    """Each line has an `interval`, and the `suspicion` of its numeral, ten times it and a tenth of it.

    The two main scores get 95% intervals, and all are given again for the numerals that are `alone` in their passage.
    """
    ends = ((Decimal(line["interval"][0]), Decimal(line["interval"][1])) for line in lines)
    covered = np.array([low <= value_of(truth) <= high for (low, high), truth in zip(ends, truths, strict=True)])
    suspicions = np.array([line["suspicion"] for line in lines], float)  # zero, which has no slip, has NaNs
    statistics, scores = _statistics(covered, suspicions, threshold), {}
    for name, statistic in statistics.items():
        scores[name] = statistic(np.ones(len(lines)))
        if name in ("interval/coverage80", "slips/auroc"):
            scores[f"{name}_low"], scores[f"{name}_high"] = _interval(statistic, passages)
    for name, statistic in _statistics(covered[alone], suspicions[alone], threshold).items() if alone.any() else ():
        scores[f"unrepeated/{name}"] = statistic(np.ones(alone.sum()))
    return {name: float(value) for name, value in scores.items()}


def _statistics(covered: np.ndarray, suspicions: np.ndarray, threshold: float) -> dict[str, Statistic]:
    flagged, rows = suspicions > threshold, np.flatnonzero(~np.isnan(suspicions[:, 1]))
    ranks = np.unique(suspicions[rows], return_inverse=True)[1].reshape(-1, 3)
    of_slips: dict[str, Statistic] = {
        "slips/auroc": lambda weights: _auroc(ranks, weights[rows]),
        "slips/caught": lambda weights: np.average(flagged[rows, 1:].mean(axis=1), weights=weights[rows]),
    }
    return {
        "interval/coverage80": lambda weights: np.average(covered, weights=weights),
        "slips/false_alarms": lambda weights: np.average(flagged[:, 0], weights=weights),
        **(of_slips if len(rows) else {}),
    }


def _interval(statistic: Statistic, passages: np.ndarray) -> tuple[float, float]:
    """From resampling whole passages. That finds no doubt in a few of them, or in all hits: then Wilson's widens it."""
    names, index = np.unique(passages, return_inverse=True)
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    values = [statistic(np.bincount(draw, minlength=len(names))[index] + 1e-9) for draw in draws]
    low, high = np.percentile(values, [2.5, 97.5]).clip(0, 1)
    if len(names) >= FEW_PASSAGES and 1e-6 < low < high < 1 - 1e-6:
        return low, high
    least, most = wilson(min(statistic(np.ones(len(passages))), 1), len(names))
    return min(low, least), max(high, most)


def _auroc(ranks: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a slip ranks above a correct numeral, ties counting half."""
    correct = np.bincount(ranks[:, 0], weights, ranks.max() + 1)
    beaten = (np.cumsum(correct) - correct / 2) / correct.sum()
    return float(np.average(beaten[ranks[:, 1:]].mean(axis=1), weights=weights))
