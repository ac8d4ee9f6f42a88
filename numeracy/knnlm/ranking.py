"""The kNN-LM itself: from neighbours and p_LM to ranked numerals (Sakamoto and Aizawa, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numeracy.metrics.values import TOP, Values


@dataclass(frozen=True)
class Mixture:
    """The paper's settings are the defaults."""

    k: int = 50
    lam: float = 0.2  # the weight of p_kNN
    temperature: float = 1.0
    squared: bool = True


class Candidates(Values):
    """Every value that can be predicted, numbered in ascending order. Ties go to the smaller value."""

    def __init__(self, vocabulary: Sequence[str], stored: Sequence[str] = ()) -> None:
        """`vocabulary` names the columns of p_LM, in ascending order; `stored` are a datastore's numerals."""
        super().__init__([*vocabulary, *stored])
        self._of_column = self.ids(vocabulary)
        self._column_of = np.full(len(self.values), -1)
        self._column_of[self._of_column] = np.arange(len(vocabulary))

    def rank_lm(self, lm: np.ndarray) -> np.ndarray:
        """[B, vocabulary] log p_LM to [B, TOP] ids."""
        return _best(np.broadcast_to(self._of_column, lm.shape), lm)

    def rank_knn(self, values: np.ndarray, distances: np.ndarray, mixture: Mixture) -> np.ndarray:
        """[B, k] ids of the neighbours' values, and their squared distances, to [B, TOP] ids."""
        return _best(*_sum_by_value(values[:, : mixture.k], log_weights(distances, mixture)))

    def rank_mixed(
        self, values: np.ndarray, distances: np.ndarray, lm: np.ndarray, lm_best: np.ndarray, mixture: Mixture
    ) -> np.ndarray:
        """`lm_best` is `rank_lm(lm)`: no other value can reach the top without a neighbour."""
        values = np.hstack([values[:, : mixture.k], lm_best])
        weights = np.hstack([log_weights(distances, mixture), np.full(lm_best.shape, -np.inf)])
        values, knn = _sum_by_value(values, weights)
        columns = np.where(values >= 0, self._column_of[values], -1)
        from_lm = np.where(columns >= 0, np.take_along_axis(lm, columns, 1).astype(np.float64), -np.inf)
        with np.errstate(divide="ignore"):
            return _best(values, np.logaddexp(np.log(mixture.lam) + knn, np.log1p(-mixture.lam) + from_lm))


def log_weights(distances: np.ndarray, mixture: Mixture) -> np.ndarray:
    """The log-softmax of minus the distances. Logs keep far neighbours in order where weights would be 0."""
    distances = distances[:, : mixture.k].astype(np.float64)
    logits = -(distances if mixture.squared else np.sqrt(distances)) / mixture.temperature
    total = np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return logits - np.where(np.isfinite(total), total, 0)  # a query may have no neighbour at all


def _sum_by_value(values: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row by value and sum the weights of equal values into one slot. The others get id -1."""
    order = np.argsort(values, axis=1, kind="stable")
    values, logs = np.take_along_axis(values, order, 1), np.take_along_axis(logs, order, 1)
    first = np.ones(values.shape, bool)
    first[:, 1:] = values[:, 1:] != values[:, :-1]
    sums = np.full(values.shape, -np.inf)
    sums[first] = np.logaddexp.reduceat(logs.ravel(), np.flatnonzero(first))
    return np.where(first, values, -1), sums


def _best(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[B, TOP] values by falling score, padded with -1. Values ascend in a row, and argmax takes the first."""
    scores, rows = scores.copy(), np.arange(len(scores))
    ranked = np.full((len(scores), TOP), -1, np.int64)
    for place in range(min(TOP, scores.shape[1])):
        best = scores.argmax(axis=1)
        ranked[:, place] = np.where(np.isfinite(scores[rows, best]), values[rows, best], -1)
        scores[rows, best] = -np.inf
    return ranked
