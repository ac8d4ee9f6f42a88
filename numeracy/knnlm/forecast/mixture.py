"""The paper's kNN-LM as a `Belief`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from numeracy.datastore.read import Datastore
from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.belief import Belief
from numeracy.knnlm.ranking import Mixture, log_weights
from numeracy.search import Neighbours
from numeracy.text.examples import Example

UNLISTED = 0.15  # the share given to numbers that neither a token nor a neighbour has
LISTED = 200
_STEPS = np.abs(np.subtract.outer(np.arange(scale.BINS), np.arange(scale.BINS)))
_SPREAD = np.exp(-_STEPS / (0.2 * scale.PER_DECADE)) + 1e-4
_SPREAD /= _SPREAD.sum(axis=1, keepdims=True)


class Query(NamedTuple):
    """A masked numeral, encoded and searched for."""

    example: Example
    key: np.ndarray
    lm: np.ndarray | None  # log p_LM over the vocabulary's values
    distances: np.ndarray
    ids: np.ndarray


def as_queries(
    examples: Sequence[Example], keys: np.ndarray, lm: np.ndarray | None, found: Neighbours
) -> Iterator[Query]:
    for row, (example, distances, ids) in enumerate(zip(examples, *found, strict=True)):
        yield Query(example, keys[row], None if lm is None else lm[row], distances[ids >= 0], ids[ids >= 0])


def stored_numbers(datastore: Datastore) -> np.ndarray:
    """[count] each key's value."""
    numerals, of_key = datastore.numerals
    return scale.as_numbers(numerals)[of_key]


class MixtureBeliefs:
    """Ranks as the kNN-LM does. The unlisted share lies near the listed numbers."""

    nearness = 0.0

    def __init__(self, datastore: Datastore, vocabulary: Sequence[str], mixture: Mixture, signs: bool) -> None:
        self.stored, self.vocabulary = stored_numbers(datastore), scale.as_numbers(vocabulary)
        self.mixture, self.k, self.sides = mixture, mixture.k, 2 if signs else 1

    def __call__(self, query: Query) -> Belief:
        lam = 1.0 if query.lm is None else self.mixture.lam
        numbers = [self.stored[query.ids[: self.k]]]
        weights = [lam * np.exp(log_weights(query.distances[None], self.mixture)[0])]
        if query.lm is not None:
            numbers.append(self.vocabulary)
            weights.append((1 - lam) * np.exp(query.lm.astype(np.float64)))
        listed, index = np.unique(np.concatenate(numbers), return_inverse=True)
        exact = np.bincount(index, np.concatenate(weights)).astype(np.float64)
        kept = np.sort(np.argsort(-exact, kind="stable")[: min(LISTED, np.count_nonzero(exact))])
        by_bin = np.bincount(scale.bin_of(listed), exact * (listed != 0), 2 * scale.BINS) + 1e-6
        bins = (by_bin.reshape(2, -1)[: self.sides] @ _SPREAD).ravel()
        listed, exact = listed[kept], exact[kept] * (1 - UNLISTED)
        return Belief(listed, exact, bins * (1 - exact.sum()) / bins.sum())
