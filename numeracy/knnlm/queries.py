"""Masked numerals, encoded and searched for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from numeracy.datastore.read import Own
from numeracy.text.examples import Example, text_hashes


class Query(NamedTuple):
    example: Example
    own: Own
    key: np.ndarray  # [width]
    lm: np.ndarray | None  # [vocabulary values] log p_LM, if the encoder has an LM head
    distances: np.ndarray  # [k] to its nearest keys...
    ids: np.ndarray  # [k] ...which are -1 where there are too few


@dataclass
class Queries:
    """The fields of N `Query`."""

    examples: Sequence[Example]
    own: Sequence[Own]
    keys: np.ndarray
    lm: np.ndarray | None
    distances: np.ndarray
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, rows: np.ndarray) -> "Queries":
        examples, own = [self.examples[row] for row in rows], [self.own[row] for row in rows]
        lm = None if self.lm is None else self.lm[rows]
        return Queries(examples, own, self.keys[rows], lm, self.distances[rows], self.ids[rows])

    def __iter__(self) -> Iterator[Query]:
        lm = [None] * len(self) if self.lm is None else self.lm
        return map(Query, self.examples, self.own, self.keys, lm, self.distances, self.ids)


def own_passages(examples: Sequence[Example]) -> list[Own]:
    return [(passage,) for passage in text_hashes(examples).tolist()]
