"""What a search returns, and how results are joined and compared."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

LOW_BITS = 0xFFFFFFFF  # where an id goes when it is packed with a distance
TIE = 2e-6  # relative; about what the order of summation does to a distance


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
    # The bits of floats that are not negative order as they do, so one integer sort settles ties too.
    bits = distances.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    entries = np.sort(bits << 32 | ids & LOW_BITS)[:, :k]
    best = no_neighbours(len(ids), k)
    best.distances[:, : entries.shape[1]] = (entries >> 32).astype(np.int32).view(np.float32)
    best.ids[:, : entries.shape[1]] = ((entries + 1) & LOW_BITS) - 1  # all ones is -1
    return best


def merge(parts: Sequence[Neighbours], offsets: Sequence[int], k: int) -> Neighbours:
    """Join the results of the same queries over several key sets, whose ids start at `offsets`."""
    ids = [np.where(part.ids < 0, -1, part.ids + offset) for part, offset in zip(parts, offsets, strict=True)]
    return nearest(np.hstack([part.distances for part in parts]), np.hstack(ids), k)


def recall(found: Neighbours, exact: Neighbours) -> float:
    """The share of the exact neighbours that were found. A key that ties with the last stands for it."""
    wanted = exact.ids >= 0
    if not wanted.any():
        return 1.0
    last = np.where(wanted, exact.distances, 0).max(1, keepdims=True)
    too_far = wanted.sum(1) - (found.distances <= last * (1 + TIE)).sum(1)
    # Spare copies of the last neighbour do not make up for a nearer one.
    nearer = (exact.distances < last * (1 - 2 * TIE)).sum(1) - (found.distances < last * (1 - TIE)).sum(1)
    return float(1 - np.maximum(too_far, nearer).clip(min=0).sum() / wanted.sum())
