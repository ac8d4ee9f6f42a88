"""What a search returns, and how results are joined and compared."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Neighbours(NamedTuple):
    distances: np.ndarray  # [queries, k] float32 squared L2, ascending, ties by lower id; inf for none
    ids: np.ndarray  # [queries, k] int64; -1 for none


class Index(Protocol):
    def search(self, queries: np.ndarray, k: int) -> Neighbours:
        """The `k` nearest keys of each of `queries` [n, width]."""
        ...


def no_neighbours(queries: int, k: int) -> Neighbours:
    return Neighbours(np.full((queries, k), np.inf, np.float32), np.full((queries, k), -1, np.int64))


def nearest(distances: np.ndarray, ids: np.ndarray, k: int) -> Neighbours:
    """The best `k` of each row's candidates, in order, padded if there are fewer."""
    order = np.lexsort((ids, distances))[:, :k]
    best = no_neighbours(len(ids), k)
    best.distances[:, : order.shape[1]] = np.take_along_axis(distances, order, 1)
    best.ids[:, : order.shape[1]] = np.take_along_axis(ids, order, 1)
    return best


def merge(parts: Sequence[Neighbours], offsets: Sequence[int], k: int) -> Neighbours:
    """Join the results of the same queries over several key sets, whose ids start at `offsets`."""
    ids = [np.where(part.ids < 0, -1, part.ids + offset) for part, offset in zip(parts, offsets, strict=True)]
    return nearest(np.hstack([part.distances for part in parts]), np.hstack(ids), k)


def recall(found: Neighbours, exact: Neighbours) -> float:
    """The share of the exact neighbours that were found. Any key that ties with the last one stands for it."""
    wanted = exact.ids >= 0
    if not wanted.any():
        return 1.0
    last = np.where(wanted, exact.distances, -np.inf).max(1, keepdims=True)
    inside = np.minimum((found.distances < last).sum(1), (exact.distances < last).sum(1))
    tied = np.minimum((found.distances == last).sum(1), (exact.distances == last).sum(1))
    return float((inside + tied).sum() / wanted.sum())
