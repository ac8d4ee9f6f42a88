"""A long passage, tokenised once. Its examples borrow their context from it, so each costs only its own words."""

import re
from bisect import bisect_left, bisect_right

import numpy as np
from tokenizers import Tokenizer

_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")  # where the tokens of a text are those of its two halves


class LongPassage:
    def __init__(self, backend: Tokenizer, text: str) -> None:
        encoding = backend.encode(text, add_special_tokens=False)
        self.text, self.ids = text, encoding.ids
        self.cuts = [0, *(space.start() for space in _BETWEEN_WORDS.finditer(text)), len(text)]
        self.tokens_before = np.searchsorted([start for start, _ in encoding.offsets], self.cuts).tolist()

    def around(self, start: int, end: int, reach: int, room: int) -> tuple[str, str, range, range] | None:
        """The words that touch a span on each side, and which of `ids` lie beyond them.

        It is None where `reach` characters on a side may hold fewer than `room` tokens, and so limit the context.
        """
        cuts, before = self.cuts, self.tokens_before
        left, right = max(bisect_left(cuts, start) - 1, 0), min(bisect_right(cuts, end), len(cuts) - 1)
        if start > reach and before[left] - before[bisect_left(cuts, start - reach)] <= room:
            return None
        if end + reach < len(self.text) and before[bisect_right(cuts, end + reach) - 1] - before[right] <= room:
            return None
        beyond = range(before[left]), range(before[right], len(self.ids))
        return self.text[cuts[left] : start], self.text[end : cuts[right]], *beyond
