"""Examples to tokens: reframe, mask, tokenise in batches, and cut to the length limit."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from numeracy.encoder.tokens import SPECIAL, Tokens
from numeracy.errors import UserError
from numeracy.system.storage import cache_dir, fingerprint, fingerprint_texts
from numeracy.system.terminal import progress
from numeracy.text.examples import Example
from numeracy.text.notations import Notation, Original

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

CACHE_FORMAT = 1
CACHED_FROM = 20_000  # examples; fewer are tokenised as fast as they are loaded
CHUNK = 2048
PROBE = "Caf\u00e9 PRICES rose  12.5%,\tto $1,234,567 in\n\u6771\u4eac's 3rd \ufb01nal [MASK] <mask>"
CHARACTERS_PER_TOKEN = 8  # how far from a mask text is read, for each token of the limit


class Row(NamedTuple):
    ids: list[int]
    words: list[int]
    mask: int
    second: int
    cut: bool


class Tokeniser:
    """A model's tokenizer with a notation and a length limit. Special tokens in the text are plain text."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase", notation: Notation, max_length: int) -> None:
        if missing := notation.tokens and sorted(set(notation.tokens) - set(tokenizer.get_vocab())):
            raise UserError(f"The tokenizer lacks the notation's tokens {missing}. Add them to it first.")
        self.tokenizer, self.notation, self.max_length = tokenizer, notation, max_length
        self.backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True
        self.has_types = "token_type_ids" in tokenizer.model_input_names
        probe = self.backend.encode("a")
        first, last = probe.special_tokens_mask.index(0), probe.special_tokens_mask[::-1].index(0)
        self.opening, self.closing = probe.ids[:first], probe.ids[len(probe) - last :]

    @cached_property
    def fingerprint(self) -> str:
        """Of the vocabulary and of how a probe is cut. The tokenizer's own JSON varies between library releases."""
        return fingerprint(self.backend.get_vocab(), self.backend.encode(PROBE).ids, self.tokenizer.mask_token_id)

    def __call__(self, examples: Sequence[Example], words: bool = False, reframed: str | None = None) -> Tokens:
        """With `words`, also record how many words each token is from the mask.

        `reframed` is a fingerprint of the reframed examples, where the caller has one already.
        """
        if len(examples) < CACHED_FROM:
            return self._tokenise(examples, words)
        # The originals decide `pushed`, so they are part of the key.
        sides = chain(self._sides(examples, self.notation), self._sides(examples, Original()))
        masked = examples[0].span is not None
        settings = json.loads(self.backend.to_str()), self.has_types, self.tokenizer.mask_token_id
        text = reframed or fingerprint_texts(chain.from_iterable(sides))
        key = fingerprint(CACHE_FORMAT, settings, self.max_length, words, masked, text)
        path = cache_dir() / "tokens" / f"{key}.npz"
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):  # absent or damaged
            return Tokens.load(path)
        tokens = self._tokenise(examples, words)
        with suppress(OSError):  # a read-only or full cache only costs time
            tokens.save(path)
        return tokens

    def _sides(self, examples: Sequence[Example], notation: Notation) -> Iterator[tuple[str, str]]:
        """For each example, its two segments, or the text on either side of its mask."""
        reach = self.max_length * CHARACTERS_PER_TOKEN
        for text, same_text in groupby(examples, lambda example: example.text):
            group = list(same_text)
            if group[0].span is None:
                yield from ((notation(text), notation(example.pair)) for example in group)
                continue
            reframed, spans = notation.with_spans(text, [example.span or (0, 0) for example in group])
            for start, end in spans:
                yield reframed[max(start - reach, 0) : start], reframed[end : end + reach]

    def _tokenise(self, examples: Sequence[Example], words: bool) -> Tokens:
        masked = {example.span is not None for example in examples}
        if len(masked) > 1:
            raise UserError("Some examples have a span to mask and some have none. Give all of them one.")
        encode = self._around_masks if True in masked else self._segments
        parts = []
        with progress("Tokenising", len(examples)) as advance:
            for start in range(0, max(len(examples), 1), CHUNK):
                chunk = examples[start : start + CHUNK]
                rows = encode(list(self._sides(chunk, self.notation)), words)
                cut = np.array([row.cut for row in rows], dtype=bool)
                pushed = np.zeros_like(cut)
                if cut.any() and not isinstance(self.notation, Original):
                    too_long = [chunk[index] for index in np.flatnonzero(cut).tolist()]
                    pushed[cut] = [not row.cut for row in encode(list(self._sides(too_long, Original())), False)]
                parts.append(
                    Tokens(
                        ids=np.fromiter(chain.from_iterable(row.ids for row in rows), np.int32),
                        words=np.fromiter(chain.from_iterable(row.words for row in rows), np.int16),
                        lengths=np.array([len(row.ids) for row in rows], np.int32),
                        masks=np.array([row.mask for row in rows], np.int32),
                        seconds=np.array([row.second for row in rows], np.int32),
                        cut=cut,
                        pushed=pushed,
                    )
                )
                advance(len(chunk))
        return Tokens.join(parts)

    def _segments(self, sides: list[tuple[str, str]], words: bool) -> list[Row]:
        inputs = [(text, pair) if pair else text for text, pair in sides]
        encodings = self.backend.encode_batch_fast(inputs)
        too_long = {index for index, encoding in enumerate(encodings) if len(encoding) > self.max_length}
        for index in too_long:
            encodings[index] = self._cut(*sides[index])
        rows = []
        for index, encoding in enumerate(encodings):
            second = len(encoding) - (encoding.type_ids.count(1) if self.has_types else 0)
            rows.append(Row(encoding.ids, [], 0, second, index in too_long))
        return rows

    def _cut(self, text: str, pair: str) -> Encoding:
        """Shorten the longer segment first."""
        room = self.max_length - self.backend.num_special_tokens_to_add(bool(pair))
        kept = _share(room, *(len(self.backend.encode(side, add_special_tokens=False)) for side in (text, pair)))
        first, second = (self._first_tokens(side, count) for side, count in zip((text, pair), kept, strict=True))
        return self.backend.post_process(first, second if pair else None)

    def _first_tokens(self, text: str, count: int) -> Encoding:
        encoding = self.backend.encode(text, add_special_tokens=False)
        # The second cut replaces the overflow of the first with one token. Otherwise `post_process` would
        # pair every overflowing piece of one segment with every piece of the other.
        encoding.truncate(count + 1)
        encoding.truncate(count)
        return encoding

    def require_mask(self) -> int:
        if self.tokenizer.mask_token_id is None:
            raise UserError(
                f"The model {self.tokenizer.name_or_path} has no mask token, so it cannot be shown a masked "
                "numeral. Choose a masked language model, such as model=bert."
            )
        return self.tokenizer.mask_token_id

    def _around_masks(self, sides: list[tuple[str, str]], words: bool) -> list[Row]:
        mask_id = self.require_mask()
        mask = self.backend.get_added_tokens_decoder().get(mask_id)
        encode = self.backend.encode_batch if words else self.backend.encode_batch_fast
        # RoBERTa's mask stands for a word together with the space before it.
        lefts = [left.rstrip() if mask and mask.lstrip else left for left, _ in sides]
        rights = [right.lstrip() if mask and mask.rstrip else right for _, right in sides]
        room = self.max_length - len(self.opening) - len(self.closing) - 1
        rows = []
        for left, right in zip(
            encode(lefts, add_special_tokens=False), encode(rights, add_special_tokens=False), strict=True
        ):
            before, after = _share(room, len(left), len(right))
            dropped = len(left) - before
            ids = [*self.opening, *left.ids[dropped:], mask_id, *right.ids[:after], *self.closing]
            distances = self._distances(left.word_ids[dropped:], right.word_ids[:after]) if words else []
            cut = len(left) + len(right) > room
            rows.append(Row(ids, distances, len(self.opening) + before, len(ids), cut))
        return rows

    def _distances(self, left: list, right: list) -> list[int]:
        return [
            *[SPECIAL] * len(self.opening),
            *(word - left[-1] - 1 for word in left),
            0,
            *(word + 1 for word in right),
            *[SPECIAL] * len(self.closing),
        ]


def _share(room: int, first: int, second: int) -> tuple[int, int]:
    """How many tokens each of two sides keeps: half the room each, and what the other leaves."""
    kept = min(first, max(room // 2, room - second))
    return kept, min(second, room - kept)
