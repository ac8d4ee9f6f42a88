"""Reading keys and queries, and the one computation of distance that every search reports."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from numeracy.errors import RunError

LARGEST = 1e15  # squared distances between such vectors still fit in float32
ROUNDING = 2.0**-24  # of one float32 operation, relative
GATHERED = 3 << 15  # floats; few enough to stay in the cache between steps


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
    keys = np.asarray(keys)  # indexing a `memmap` is slower than indexing a view of it
    distances = np.full(ids.shape, np.inf, np.float32)
    rows, columns = np.nonzero(ids >= 0)
    wanted, sums = ids[rows, columns], np.empty(len(rows), np.float32)
    step = max(1, GATHERED // keys.shape[1])

    def measure(starts: range) -> None:
        for start in starts:
            part = slice(start, start + step)
            gaps, owners = keys[wanted[part]], rows[part]
            gaps -= queries[owners[0] if owners[0] == owners[-1] else owners]
            np.einsum("ij,ij->i", gaps, gaps, out=sums[part])

    starts = range(0, len(rows), step)
    threads = min(torch.get_num_threads(), len(starts) // 8)
    if threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(measure, [starts[thread::threads] for thread in range(threads)]))
    else:
        measure(starts)
    distances[rows, columns] = sums
    return distances
