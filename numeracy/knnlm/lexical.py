"""Finding a datastore's keys by the words around them, which a mask's embedding largely forgets."""

import re
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from numeracy.text.examples import Example

REACH = 200  # characters on each side
POSTINGS, SHORTLIST = 24_000, 1500  # the most keys that a query reads from the lists, and then scores whole
WORD = re.compile(r"[$#@]?\w+(?:[.,]\d+)*")
NAME = re.compile(r"(?:[$#][^\W\d]|\b[A-Z])\w*")  # tickers, hashtags and capitalised words


def sides_of(example: Example) -> tuple[str, str]:
    """The text before and after the mask. Nothing else of a query may be read: it holds the answer."""
    start, end = example.span or (0, 0)
    return example.text[max(start - REACH, 0) : start], example.text[end : end + REACH]


class LexicalIndex:
    """The cosine of IDF-weighted sets of terms. It is exact while a query's terms have at most `budget` postings."""

    def __init__(self, pattern: re.Pattern[str], contexts: Iterable[Sequence[str]], budget: int | None) -> None:
        self.pattern, self.budget, self.columns = pattern, budget, dict[str, int]()
        terms, ends = array("i"), [0]
        for sides in contexts:
            terms.extend(self.columns.setdefault(term, len(self.columns)) for term in self._terms(sides))
            ends.append(len(terms))
        count = len(ends) - 1
        self.terms_of = sparse.csr_array((np.ones(len(terms), np.int8), terms, ends), (count, len(self.columns)))
        self.idf = np.log((count + 1) / np.bincount(self.terms_of.indices, minlength=len(self.columns)))
        self.rarest, self.norms = np.log(count + 1), np.sqrt(self.terms_of @ self.idf**2)
        # Each term lists its keys by falling weight, so a list that is cut keeps those that it helps most.
        by_norm = np.argsort(self.norms, kind="stable").astype(np.int32)
        lists = self.terms_of[by_norm].tocsc()
        self.starts, self.postings = lists.indptr, by_norm[lists.indices]

    def _terms(self, sides: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(term.casefold() for side in sides for term in self.pattern.findall(side)))

    def search(self, sides: Sequence[str], k: int, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `k` keys with the highest cosines, but for the `own` ones, and those cosines."""
        terms = self._terms(sides)
        columns = np.array([self.columns[term] for term in terms if term in self.columns], np.int64)
        weights = self.idf[columns]
        norm = np.sqrt((weights**2).sum() + (len(terms) - len(columns)) * self.rarest**2)
        weights, lengths = weights / (norm or 1), self.starts[columns + 1] - self.starts[columns]
        is_cut = self.budget is not None and lengths.sum() > self.budget
        scores, touched = np.zeros(len(self.norms)), [own[:0]]
        scores[own] = -np.inf
        lengths = self._cut(lengths, weights) if is_cut else lengths
        for column, weight, length in zip(columns, weights, lengths, strict=True):
            keys = self.postings[self.starts[column] : self.starts[column] + length].astype(np.int64)
            before = scores[keys]
            touched.append(keys[before == 0])
            scores[keys] = before + weight * (self.idf[column] / self.norms[keys])
        keys = np.concatenate(touched)
        cosines = scores[keys]
        if is_cut:
            keys, query = _highest(keys, cosines, SHORTLIST)[0], np.zeros(len(self.idf))
            query[columns] = weights * self.idf[columns]
            cosines = self.terms_of[keys] @ query / self.norms[keys]
        return _highest(keys, cosines, k)

    def _cut(self, lengths: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The budget is shared by what each term can add to a cosine. What a rare term leaves goes to the others."""
        lengths, left, shares = lengths.copy(), self.budget or 0, weights**2
        order = np.argsort(lengths, kind="stable")
        for term, rest in zip(order, np.cumsum(shares[order[::-1]])[::-1], strict=True):
            lengths[term] = min(lengths[term], int(left * shares[term] / rest))
            left -= lengths[term]
        return lengths


def _highest(keys: np.ndarray, cosines: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Ties go to the lower key. Only those that reach the k-th cosine are sorted."""
    if len(keys) > k:
        enough = cosines >= np.partition(cosines, -k)[-k]
        keys, cosines = keys[enough], cosines[enough]
    best = np.lexsort((keys, -cosines))[:k]
    return keys[best], cosines[best]
