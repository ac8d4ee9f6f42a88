"""How often intervals hold the truth, and how well slips are spotted."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 500


def forecast_scores(
    covered: np.ndarray, suspicions: np.ndarray, threshold: float, passages: np.ndarray | None = None
) -> dict[str, float]:
    """`suspicions` is [N, 3]: of each numeral, ten times it and a tenth of it. Zero, which has no slip, has NaNs.

    With `passages`, the two main scores get 95% intervals from resampling whole passages.
    """
    slips = suspicions[:, 1:]
    scores = {"interval/coverage80": covered.mean(), "slips/false_alarms": (suspicions[:, 0] > threshold).mean()}
    statistics: dict[str, Callable[[np.ndarray], float]] = {
        "interval/coverage80": lambda weights: float(np.average(covered, weights=weights))
    }
    if (rows := np.flatnonzero(~np.isnan(slips[:, 0]))).size:
        _, ranks = np.unique(suspicions[rows], return_inverse=True)
        statistics["slips/auroc"] = lambda weights: _auroc(ranks.reshape(-1, 3), weights[rows])
        scores["slips/auroc"] = statistics["slips/auroc"](np.ones(len(covered)))
        scores["slips/caught"] = (slips[rows] > threshold).mean()
    if passages is not None:
        names, index = np.unique(passages, return_inverse=True)
        for name, statistic in statistics.items():
            generator = np.random.default_rng(0)
            draws = (generator.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
            values = [statistic(np.bincount(draw, minlength=len(names))[index] + 1e-9) for draw in draws]
            scores[f"{name}_low"], scores[f"{name}_high"] = np.percentile(values, [2.5, 97.5])
    return {name: float(value) for name, value in scores.items()}


def _auroc(ranks: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a slip ranks above a correct numeral, ties counting half."""
    correct = np.bincount(ranks[:, 0], weights, ranks.max() + 1)
    beaten = (np.cumsum(correct) - correct / 2) / correct.sum()
    return float(np.average(beaten[ranks[:, 1:]].mean(axis=1), weights=weights))
