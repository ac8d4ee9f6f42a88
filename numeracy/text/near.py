"""Near-duplicates: texts that differ from a training text by a word, or that mostly repeat its phrases."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np

from numeracy.text.examples import Example, hash_text

SHORTEST = 5  # words; shorter texts that differ by one have little in common
PHRASE, SHARE = 4, 0.7  # a text is near when this share of its runs of so many words is in training
_WORD = re.compile(r"[^\W\d_]+")
_BASE = np.uint64(0x9E3779B97F4A7C15)  # odd, so that its powers stay distinct modulo 2**64
_BLOCK = 20_000


def near_duplicates(examples: Sequence[Example], training: Sequence[Example]) -> np.ndarray:
    """[examples] bool. Numerals, case and punctuation do not count. Time grows with the words, not with the pairs."""
    texts = list(dict.fromkeys((example.text, example.pair) for example in examples))
    trained = list(dict.fromkeys((example.text, example.pair) for example in training))
    (edits, edit_of), (phrases, phrase_of) = _hashes(texts)
    wanted = np.unique(np.concatenate([edits, phrases]))
    found = np.zeros(len(wanted), bool)
    for start in range(0, len(trained) if len(wanted) else 0, _BLOCK):
        for hashes, _ in _hashes(trained[start : start + _BLOCK]):
            at = np.minimum(np.searchsorted(wanted, hashes := np.sort(hashes)), len(wanted) - 1)
            found[at[wanted[at] == hashes]] = True
    edited = np.bincount(edit_of, found[np.searchsorted(wanted, edits)], len(texts)) > 0
    shared = np.bincount(phrase_of, found[np.searchsorted(wanted, phrases)], len(texts))
    repeated = shared > SHARE * np.bincount(phrase_of, minlength=len(texts)).clip(PHRASE)
    near = dict(zip(texts, (edited | repeated).tolist(), strict=True))
    return np.array([near[example.text, example.pair] for example in examples], bool)


def _hashes(texts: Sequence[tuple[str, str]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Hashes, and the text of each: first of every text whole and less each one word, then of its phrases.

    Two texts share one of the former exactly when they are a word apart.
    """
    split = [found if len(found := _WORD.findall(" ".join(text).casefold())) >= SHORTEST else [] for text in texts]
    lengths = np.array(list(map(len, split)), np.int64)
    words = np.fromiter(map(cache(hash_text), chain.from_iterable(split)), np.uint64)
    text_of, ends = np.repeat(np.arange(len(texts)), lengths), np.cumsum(lengths)
    here, first, last = np.arange(len(words)), (ends - lengths)[text_of], ends[text_of]
    # Sums of each word times a power of the base: by its place in its text, and by the place before that.
    powers = _BASE ** np.arange(lengths.max(initial=0) + 1, dtype=np.uint64)
    placed, moved = (np.cumsum(np.insert(words * powers[here - first + by], 0, 0)) for by in (1, 0))
    whole, less_one = placed[last] - placed[first], placed[here] - placed[first] + moved[last] - moved[here + 1]
    yield np.concatenate([whole[here == first], less_one]), np.concatenate([text_of[here == first], text_of])
    starts = here[here + PHRASE <= last]
    runs = words[starts[:, None] + np.arange(PHRASE)] * _BASE ** np.arange(PHRASE, dtype=np.uint64)
    yield ~runs.sum(axis=1, dtype=np.uint64), text_of[starts]
