"""Building the approximate index: inverted lists of keys compressed to two bits a dimension."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from numeracy.search.exact import CPU, open_exact
from numeracy.search.flat import import_faiss, write_flat_index
from numeracy.search.vectors import checked_blocks
from numeracy.system import terminal
from numeracy.system.storage import written_aside

FEWEST_KEYS = 20_000  # below this, the probed lists would hold most of the keys anyway
COARSE_WIDTH = 128  # the principal components that choose a key's list
SAMPLE_PER_LIST, ITERATIONS = 48, 10
FEWEST_PROBES = 20
TRIAL_QUERIES, TRIAL_K, TRIAL_RECALL = 512, 50, 0.975


def write_approximate_index(keys: np.ndarray, path: Path, seed: int = 0) -> None:
    """Train on a sample of `keys`, add them all, and write a Faiss file. Too few keys get a flat index."""
    faiss = import_faiss("The approximate index")
    if len(keys) < FEWEST_KEYS:
        write_flat_index(keys, path)
        return
    exact = open_exact(keys, None, "torch", CPU)  # also refuses NaN before any training
    random = np.random.default_rng(seed)
    lists = min(round(1.5 * math.sqrt(len(keys))), len(keys) // SAMPLE_PER_LIST)
    index = _trained(faiss, _sample(keys, lists * SAMPLE_PER_LIST, random), lists, random)
    with terminal.progress("Indexing keys", len(keys)) as advance:
        for block in checked_blocks(keys, 16384):
            index.add(block)
            advance(len(block))
    trial = _sample(keys, TRIAL_QUERIES, random)
    neighbours = keys[exact.search(trial, TRIAL_K + 1).ids[:, 1:]]  # the first is the query itself
    faiss.extract_index_ivf(index).nprobe = _probes_needed(faiss, index, trial, neighbours)
    with written_aside(path) as aside, aside.open("wb") as file:
        # Through Python, so that a full disk is an OSError.
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


def _sample(keys: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.asarray(keys[np.sort(random.choice(len(keys), count, replace=False))])


def _trained(faiss: Any, sample: np.ndarray, lists: int, random: np.random.Generator) -> Any:
    centre = sample.mean(0, dtype=np.float64).astype(np.float32)
    centred = sample - centre
    scaled = centred / max(centred.max(), -centred.min(), 1e-30)  # so that the sums cannot overflow
    axes = np.linalg.eigh((scaled.T @ scaled).astype(np.float64))[1].T[::-1]  # rows, strongest first
    mixing = _pairing(len(axes), random)  # [even width, width]
    rotation = mixing @ axes

    leading = mixing.T[:COARSE_WIDTH]
    quantizer = faiss.IndexPreTransform(_linear(faiss, leading), faiss.IndexFlatL2(len(leading)))
    # Codes of the keys themselves, not of residuals, need one look-up table a query instead of one a
    # probed list. That is several times as fast at equal recall.
    inverted = faiss.IndexIVFPQFastScan(quantizer, len(rotation), lists, len(rotation) // 2, 4)
    inverted.by_residual = False
    seed = int(random.integers(2**31))
    means = faiss.Kmeans(len(leading), lists, niter=ITERATIONS, seed=seed)
    means.train(centred @ axes[:COARSE_WIDTH].T.astype(np.float32))
    quantizer.add((means.centroids @ leading).astype(np.float32))
    inverted.pq.cp.seed, inverted.pq.cp.niter = seed, ITERATIONS
    inverted.train(centred[:: max(1, len(centred) // 8192)] @ rotation.T.astype(np.float32))
    return faiss.IndexPreTransform(_linear(faiss, rotation, -rotation @ centre), inverted)


def _pairing(width: int, random: np.random.Generator) -> np.ndarray:
    """A rotation that makes each pair of dimensions one mix of strong components and one of weak ones.

    A pair shares four bits, which then go mostly to the strong half; and all pairs vary alike, which
    Faiss's 8-bit look-up tables need.
    """
    pairs = (width + 1) // 2
    mixing = np.zeros((2 * pairs, 2 * pairs))
    mixing[0::2, :pairs] = np.linalg.qr(random.normal(size=(pairs, pairs)))[0]
    mixing[1::2, pairs:] = np.linalg.qr(random.normal(size=(pairs, pairs)))[0]
    return mixing[:, :width]


def _linear(faiss: Any, matrix: np.ndarray, bias: np.ndarray | None = None) -> Any:
    transform = faiss.LinearTransform(matrix.shape[1], matrix.shape[0], bias is not None)
    faiss.copy_array_to_vector(matrix.astype(np.float32).ravel(), transform.A)
    if bias is not None:
        faiss.copy_array_to_vector(bias.astype(np.float32), transform.b)
    transform.is_trained = True
    return transform


def _probes_needed(faiss: Any, index: Any, queries: np.ndarray, neighbours: np.ndarray) -> int:
    """How many lists hold `TRIAL_RECALL` of the `neighbours` [queries, k, width] of these queries."""
    rotate, inverted = index.chain.at(0).apply, faiss.extract_index_ivf(index)
    visited = inverted.quantizer.search(rotate(queries), inverted.nlist)[1]
    homes = inverted.quantizer.search(rotate(neighbours.reshape(-1, queries.shape[1])), 1)[1]
    turns = np.take_along_axis(visited.argsort(1), homes.reshape(len(queries), -1), 1)
    return max(FEWEST_PROBES, int(np.quantile(turns, TRIAL_RECALL)) + 1)
