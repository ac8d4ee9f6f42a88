"""From a query's evidence to its candidates, each with a row of features."""

from typing import NamedTuple

import numpy as np

from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.mixture import Query
from numeracy.knnlm.fusion.evidence import Evidence, Source

RADII = np.array([0.02, 0.06, 0.2, 0.6])  # in decades: about 5%, 15%, 60% and fourfold
SIZES = np.array([-2, -1, -0.3, 0.3, 0.8, 1.3, 1.8, 2.4, 3, 4, 5.5, 7.5])  # powers of ten that describe a size
LEAST = 1e-5


class Described(NamedTuple):
    """The candidates are the listed `numbers`, then the bins."""

    numbers: np.ndarray
    features: np.ndarray  # [candidates, features] float16

    def index_of(self, number: float) -> int:
        """A number that no source proposed counts as its bin, so the network never sees the answer inserted."""
        listed = np.flatnonzero(self.numbers == number)
        return int(listed[0] if len(listed) else len(self.numbers) + scale.bin_of(np.array([number]))[0])


def describe(evidence: Evidence, query: Query) -> Described:
    own = evidence.own_keys(query)
    sources = list(evidence.sources(query, own))
    numbers = np.unique(np.concatenate([[0.0], *map(_proposals, sources)]))
    candidates = np.concatenate([numbers, scale.CENTRES[: scale.BINS * (2 if evidence.style.signs else 1)]])
    listed = np.zeros((len(candidates), 9))
    listed[: len(numbers)] = _form(numbers, evidence.frequencies(numbers, own))
    sizes = np.abs(scale.position(candidates)) + scale.LOWEST - 1
    columns = [listed, np.exp(-(np.subtract.outer(sizes, SIZES) ** 2)), sizes[:, None] / 6, candidates[:, None] < 0]
    radii = RADII[: 0 if "nearness" in evidence.without else None]
    columns += [_masses(source, candidates, len(numbers), radii) for source in sources]
    return Described(numbers, np.hstack(columns).astype(np.float16))


def _proposals(source: Source) -> np.ndarray:
    shares = (source.weights / (source.weights.sum(axis=0) + 1e-300)).sum(axis=1)
    numbers, index = np.unique(source.numbers, return_inverse=True)
    return numbers[np.argsort(-np.bincount(index, shares, len(numbers)), kind="stable")[: source.proposed]]


def _form(numbers: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    digits, _ = scale.digits_of(numbers)
    whole = numbers % 1 == 0
    kinds = [np.ones(len(numbers)), whole, numbers % 5 == 0, numbers % 0.5 == 0, digits == 1, digits == 2, digits > 3]
    return np.stack([*kinds, whole & (numbers >= 1900) & (numbers < 2100), np.log1p(frequencies) / 3], axis=1)


def _masses(source: Source, candidates: np.ndarray, listed: int, radii: np.ndarray) -> np.ndarray:
    """For each way of weighing: the log weight on the candidate itself, within each radius of it, and in all."""
    order = np.argsort(source.numbers, kind="stable")
    numbers, ways = source.numbers[order], source.weights.shape[1]
    below = np.vstack([np.zeros(ways), np.cumsum(source.weights[order], axis=0)])
    same = below[np.searchsorted(numbers, candidates, "right")] - below[np.searchsorted(numbers, candidates, "left")]
    same[listed:] = 0
    positions, centres = scale.position(numbers), scale.position(candidates)[:, None]
    near = below[np.searchsorted(positions, centres + radii)] - below[np.searchsorted(positions, centres - radii)]
    masses = np.hstack([same, near.reshape(len(candidates), -1), np.broadcast_to(below[-1], same.shape)])
    return np.log1p(masses.astype(np.float32) / LEAST) / 6
