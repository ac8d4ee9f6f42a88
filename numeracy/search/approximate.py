"""Approximate search: compressed keys in the nearest lists propose, and true distances rank."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from numeracy.errors import UserError
from numeracy.search.exact import CPU, batches, open_exact
from numeracy.search.flat import foreign, import_faiss, read_index
from numeracy.search.neighbours import Index, Neighbours, nearest, no_neighbours
from numeracy.search.training import TRIAL_K
from numeracy.search.vectors import checked_queries

WIDENING = 4
LATE_SHARE = 0.05  # of the neighbours, that may come from the last quarter of the candidates


class ApproximateIndex:
    def __init__(self, keys: np.ndarray, index: Any, probes: int | None) -> None:
        self.keys, self.index = np.ascontiguousarray(keys, np.float32), index
        self.inverted = import_faiss("The approximate index").extract_index_ivf(index)
        self.probes, self.trained_probes = probes, self.inverted.nprobe

    @functools.cached_property
    def exact(self) -> Index:
        return open_exact(self.keys, None, "auto", CPU)

    def search(self, queries: np.ndarray, k: int) -> Neighbours:
        queries = checked_queries(queries, k, self.keys.shape[1])
        # The build chose its probes for TRIAL_K neighbours; more of them spread over more lists.
        probes = self.probes or round(self.trained_probes * max(1, k / TRIAL_K))
        self.inverted.nprobe = min(probes, self.inverted.nlist)
        found = no_neighbours(len(queries), k)
        doubtful = np.ones(len(queries), bool)
        for widening in (1, WIDENING):
            count = (2 * k + 28) * widening
            for rows in batches(doubtful, count) if count < len(self.keys) else []:
                (found.distances[rows], found.ids[rows]), doubtful[rows] = self._rank(queries[rows], k, count)
        if doubtful.any():
            found.distances[doubtful], found.ids[doubtful] = self.exact.search(queries[doubtful], k)
        return found

    def _rank(self, queries: np.ndarray, k: int, count: int) -> tuple[Neighbours, np.ndarray]:
        """The best `k` of `count` candidates, and for each query whether that was too few candidates.

        Where the codes are too coarse to order a dense region, neighbours keep turning up to the end.
        """
        ids = self.index.search(queries, count)[1]
        distances = self._distances(queries, ids)
        best = nearest(distances, ids, k)
        early = count * 3 // 4
        watched = max(k, early // 2)  # with a small k, one neighbour is too little evidence
        reach = np.partition(distances[:, :early], watched - 1)[:, watched - 1, None]
        late = (distances[:, early:] < reach).sum(1)
        return best, (late > LATE_SHARE * watched + 1) | (best.ids[:, -1] < 0)

    def _distances(self, queries: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """As `vectors.distances_to` but for the order of summation, and in less than half the time."""
        faiss = import_faiss("The approximate index")
        distances, present = np.empty(ids.shape, np.float32), np.maximum(ids, 0)
        pointers = [faiss.swig_ptr(array) for array in (distances, queries, self.keys, present)]
        faiss.fvec_L2sqr_by_idx(*pointers, self.keys.shape[1], *ids.shape)
        distances[ids < 0] = np.inf
        return distances


def open_approximate(keys: np.ndarray, path: Path, probes: int | None = None) -> Index:
    """Open what `write_approximate_index` wrote. `probes` overrides how many lists a query visits."""
    if probes is not None and probes < 1:
        raise UserError(f"The approximate index needs at least 1 probe, not {probes}.")
    faiss = import_faiss("The approximate index")
    index = read_index(path, keys)
    if isinstance(index, faiss.IndexFlatL2):
        return open_exact(keys, None, "auto", CPU)
    if faiss.try_extract_index_ivf(index) is None:
        raise foreign(path)
    return ApproximateIndex(keys, index, probes)
