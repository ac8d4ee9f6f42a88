"""Signs that a corpus is not the prose that its scores will be taken for."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from numeracy.text.examples import Passage

MANY, SHARE, TIMES = 50, 0.25, 10  # of numerals: a passage's count, its share, and its ratio to the usual count
_DIGITS = re.compile(r"\d[\d,.]*")
_TOKENISED = re.compile(r"\d(?: @[,.]@ \d+| , \d{3}\b| \. \d+ ?%)")


def doubts_about(passages: Sequence[Passage]) -> Iterator[tuple[int, str]]:
    """The index of a passage, and what is wrong with it."""
    counts = np.array([len(_DIGITS.findall(passage.text)) for passage in passages], np.int64)
    if (most := counts.max(initial=0)) >= max(MANY, SHARE * counts.sum()):
        others = np.sort(counts[counts > 0])[:-1]
        if len(others) and most >= TIMES * np.median(others):
            yield (
                int(counts.argmax()),
                f"holds {most:,} of the {counts.sum():,} numerals, so it will rule the training or the scores. "
                "Remove it if it is not prose, or else cut it up.",
            )
    split = [(index, found) for index, passage in enumerate(passages) if (found := _TOKENISED.search(passage.text))]
    if split:
        index, found = split[0]
        yield (
            index,
            f"has a number that a tokeniser took apart, '{found[0]}', which is read as two numerals. "
            f"{len(split):,} passage(s) have one. Join them, as in 12,500 and 3.5.",
        )
