"""Reading keys and queries, and the one computation of distance that every search reports."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch

from numeracy.errors import RunError

LARGEST = 1e15  # squared distances between such vectors still fit in float32
ROUNDING = 2.0**-24  # of one float32 operation, relative
GATHERED = 1 << 18  # floats; few enough to stay in the cache between steps


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A view of a possibly read-only array. Never write to it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(np.asarray(array))


def check_finite(vectors: np.ndarray, name: str, first: int = 0) -> None:
    if vectors.size and not (vectors.min() > -LARGEST and vectors.max() < LARGEST):
        row = first + int(np.argmin((np.abs(vectors) < LARGEST).all(1)))
        raise RunError(
            f"{name} {row} holds NaN, infinity or a value beyond {LARGEST:g}, so it has no nearest "
            "neighbours. The model has diverged, or it overflows in this precision."
        )


def checked_queries(queries: np.ndarray, k: int, width: int) -> np.ndarray:
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    if queries.ndim != 2 or queries.shape[1] != width:
        raise ValueError(f"The keys are {width} wide, but the queries have shape {queries.shape}.")
    queries = np.ascontiguousarray(queries, np.float32)
    check_finite(queries, "Query")
    return queries


def checked_blocks(keys: np.ndarray, rows: int = 4096) -> Iterator[np.ndarray]:
    if keys.ndim != 2 or keys.dtype != np.float32 or not keys.size:
        raise ValueError(f"Keys must be a float32 matrix of one row or more, not {keys.dtype} {keys.shape}.")
    for start in range(0, len(keys), rows):
        block = np.ascontiguousarray(keys[start : start + rows])
        check_finite(block, "Key", start)
        yield block


def distances_to(keys: np.ndarray, queries: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Squared distances from `queries` [n, width] to the keys `ids` [n, m]; inf where an id is -1.

    Each is summed from differences, on the CPU, by one thread, so it depends on its two vectors alone.
    """
    rows, columns = np.nonzero(ids >= 0)
    distances = np.full(ids.shape, np.inf, np.float32)
    distances[rows, columns] = pair_distances(keys, queries, rows, ids[rows, columns])
    return distances


def pair_distances(keys: np.ndarray, queries: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The squared distance from each `queries[rows[i]]` to `keys[ids[i]]`."""
    all_keys, all_queries = as_tensor(keys), as_tensor(queries)
    step = max(1, GATHERED // keys.shape[1])
    distances = np.empty(len(ids), np.float32)
    for start in range(0, len(ids), step):
        part = slice(start, start + step)
        gaps = all_keys.index_select(0, torch.from_numpy(ids[part]))
        gaps -= all_queries.index_select(0, torch.from_numpy(rows[part]))
        distances[part] = gaps.mul_(gaps).sum(1).numpy()
    return distances
