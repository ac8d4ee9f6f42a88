"""Finding a datastore's keys by the words around them, which a mask's embedding largely forgets."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from numeracy.text.examples import Example

REACH = 200  # characters on each side
WORD = re.compile(r"[$#@]?\w+(?:[.,]\d+)*")
NAME = re.compile(r"(?:[$#][^\W\d]|\b[A-Z])\w*")  # tickers, hashtags and capitalised words


def sides_of(example: Example) -> tuple[str, str]:
    """The text before and after the mask. Nothing else of a query may be read: it holds the answer."""
    start, end = example.span or (0, 0)
    return example.text[max(start - REACH, 0) : start], example.text[end : end + REACH]


class LexicalIndex:
    """The cosine of IDF-weighted sets of terms."""

    def __init__(self, pattern: re.Pattern[str], contexts: Iterable[Sequence[str]]) -> None:
        self.pattern, self.columns = pattern, dict[str, int]()
        rows = [[self.columns.setdefault(term, len(self.columns)) for term in self._terms(c)] for c in contexts]
        terms = np.fromiter((column for row in rows for column in row), np.int64)
        keys = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        self.idf = np.log((len(rows) + 1) / np.maximum(np.bincount(terms, minlength=len(self.columns)), 1))
        self.rarest = np.log(len(rows) + 1)
        norms = np.sqrt(np.bincount(keys, self.idf[terms] ** 2, len(rows)))
        shape = (len(self.columns), len(rows))
        self.postings = sparse.csr_array((self.idf[terms] / norms[keys], (terms, keys)), shape)

    def _terms(self, sides: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(term.casefold() for side in sides for term in self.pattern.findall(side)))

    def search(self, sides: Sequence[str], k: int, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `k` keys with the highest cosines, but for the `own` ones, and those cosines."""
        terms = self._terms(sides)
        columns = np.array([self.columns[term] for term in terms if term in self.columns], np.int64)
        weights = self.idf[columns]
        norm = np.sqrt((weights**2).sum() + (len(terms) - len(columns)) * self.rarest**2)
        found = sparse.csr_array((weights / (norm or 1), columns, [0, len(columns)]), (1, len(self.columns)))
        found = found @ self.postings
        others = ~np.isin(found.indices, own)
        keys, cosines = found.indices[others].astype(np.int64), found.data[others]
        best = np.lexsort((keys, -cosines))[:k]
        return keys[best], cosines[best]
