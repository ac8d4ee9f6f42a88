"""The sources of evidence for a masked numeral. Each is some numbers, with several ways to weigh them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from numeracy.datastore.read import Datastore
from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.mixture import Query, stored_numbers
from numeracy.knnlm.fusion.lexical import NAME, WORD, LexicalIndex, sides_of
from numeracy.text.examples import text_hashes
from numeracy.text.styles import Style

K = 128  # neighbours by embedding, and again by words and by names


class Source(NamedTuple):
    numbers: np.ndarray  # [n]
    weights: np.ndarray  # [n, ways]
    proposed: int  # how many of its heaviest numbers become candidates


class Evidence:
    """No source looks at the query's own passage in the datastore, so training numerals are fair queries."""

    def __init__(
        self, datastore: Datastore, window: str, vocabulary: Sequence[str], signs: bool, without: Collection[str]
    ) -> None:
        self.datastore, self.window, self.without, self.style = datastore, window, without, Style(signs=signs)
        self.stored, self.vocabulary = stored_numbers(datastore), scale.as_numbers(vocabulary)
        self.distinct, self.counts = np.unique(self.stored, return_counts=True)
        self._by_passage = np.argsort(datastore.passage_hashes, kind="stable")
        self._passages = datastore.passage_hashes[self._by_passage]
        contexts = [sides_of(datastore.example(key)) for key in range(datastore.count * ("words" not in without))]
        self.indexes = [LexicalIndex(pattern, contexts) for pattern in (WORD, NAME) if contexts]

    def own_keys(self, query: Query) -> np.ndarray:
        passage = text_hashes([query.example])[0]
        return self._by_passage[slice(*(np.searchsorted(self._passages, passage, side) for side in ("left", "right")))]

    def frequencies(self, numbers: np.ndarray, own: np.ndarray) -> np.ndarray:
        """How many keys of other passages have each number."""
        at = np.minimum(np.searchsorted(self.distinct, numbers), len(self.distinct) - 1)
        counts = np.where(self.distinct[at] == numbers, self.counts[at], 0)
        return counts - (numbers[:, None] == self.stored[own]).sum(axis=1)

    def sources(self, query: Query, own: np.ndarray) -> Iterator[Source]:
        if query.lm is not None and "lm" not in self.without:
            yield Source(self.vocabulary, np.exp(query.lm.astype(np.float64))[:, None], 80)
        distances = query.distances[:K].astype(np.float64)
        # Distances scale with the model and the layer, so each query's own neighbours give the unit.
        unit = max(distances.mean(), 1e-9) if len(distances) else 1.0
        if "neighbours" not in self.without:
            weights = np.exp(-np.outer(distances / unit - 1, [1, 6, 20]).clip(-15))
            yield Source(self.stored[query.ids[:K]], weights / K, 40)
        sides = sides_of(query.example)
        for index in self.indexes:
            yield self._alike(*index.search(sides), own, query.key, unit)
        if "copies" not in self.without:
            yield self._copies(*sides)

    def _alike(self, keys: np.ndarray, cosines: np.ndarray, own: np.ndarray, key: np.ndarray, unit: float) -> Source:
        """Keys in similar words: alone, and where their embedding also says that they fill a similar slot."""
        others = ~np.isin(keys, own)
        keys, cosines = keys[others], cosines[others]
        best = np.lexsort((keys, -cosines))[:K]
        keys, cosines = keys[best], cosines[best]
        distances = ((self.datastore.keys(self.window, keys) - key) ** 2).sum(axis=1, dtype=np.float64)
        slot = np.exp(-np.outer(distances / unit - 1, [2, 5]).clip(-15))
        return Source(
            self.stored[keys], np.stack([cosines**3, cosines**2 * slot[:, 0], cosines**3 * slot[:, 1]], 1), 40
        )

    def _copies(self, left: str, right: str) -> Source:
        """The passage's other numerals: all, the last before, the first after, and those marked like the mask."""
        before, after = self.style.find(left), self.style.find(right)
        marks = [
            (side[max(found.start - 1, 0) : found.start], side[found.end : found.end + 1])
            for side, numerals in ((left, before), (right, after))
            for found in numerals
        ]
        places = np.arange(len(marks)) - len(before)
        alike = [mark == (left[-1:], right[:1]) for mark in marks]
        weights = np.stack([np.ones(len(marks)), places == -1, places == 0, np.array(alike, bool)], axis=1)
        return Source(scale.as_numbers(found.standard for found in before + after), weights, 30)
