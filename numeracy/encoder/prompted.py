"""A decoder as a classifier with no training: the likelihood of each answer after the example."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from numeracy.encoder.decoder import CACHED, Decoder, Ids
from numeracy.encoder.framing import framed
from numeracy.encoder.methods import Methods
from numeracy.encoder.tokens import Batch
from numeracy.system.terminal import warn
from numeracy.text.examples import Example, options_of
from numeracy.text.notations import get_notation

BLANK = "___"
REACH = 4096  # characters on each side of a mask


class Prompted(Decoder):
    """The prompt is the shots, the text, any second text, the classes and `Answer:`. A question's options are not
    shown, but scored as its answers."""

    def __init__(self, model: Any, tokenizer: Any, methods: Methods, labels: list[str]) -> None:
        super().__init__(model)
        self.backend, self.notation = framed(tokenizer), get_notation(methods.notation)
        self.labels, self.wording, self._warned = labels, methods.wording, False
        solved = (self._asked(text, pair) + self._answers(pair)[labels.index(x)] for text, pair, x in methods.shots)
        self.shots = "".join(f"{shot}\n" for shot in solved)

    def _asked(self, text: str, pair: str) -> str:
        lines = [text, pair, f"Choose one: {'; '.join(self.wording)}"] if self.wording else [text]
        return "\n".join([*map(self.notation, filter(None, lines)), "Answer:"])

    def _answers(self, pair: str) -> list[str]:
        """The line break keeps an answer from gaining by being the start of another."""
        return [f" {self.notation(answer)}\n" for answer in self.wording or options_of(pair, len(self.labels))]

    def classify(self, batch: Batch) -> Tensor:
        prompts, answers = zip(*map(self._encoded, batch.examples), strict=True)
        longest, room = max(map(len, prompts)), max(len(ids) for own in answers for ids in own)
        if longest + room > self.limit and not self._warned:
            warn(f"Some prompts lose their start, as the model reads {self.limit:,} tokens. Use fewer shots.")
            self._warned = True
        # Where one is cut, each runs alone, so that how much it loses does not depend on the others.
        at_once = 1 if longest + room > self.limit else max(CACHED // (len(self.labels) * (longest + room)), 1)
        scores: list[Tensor] = []
        for at in range(0, len(prompts), at_once):
            some = answers[at : at + at_once]
            parents, rests = [row for row, own in enumerate(some) for _ in own], [ids for own in some for ids in own]
            context = self.start(prompts[at : at + at_once], max(map(len, rests)))
            scores += self.continued(context, parents, rests).split(list(map(len, some)))
        return torch.stack([F.pad(own, (0, len(self.labels) - len(own)), value=-torch.inf) for own in scores])

    def _encoded(self, example: Example) -> tuple[Ids, list[Ids]]:
        prompt = self.backend.encode(self.shots + self._asked(example.masked(BLANK, REACH), example.pair)).ids[:-1]
        written = [":", *(f":{answer}" for answer in self._answers(example.pair))]
        colon, *encoded = self.backend.encode_batch_fast(written, add_special_tokens=False)
        return prompt, [encoding.ids[len(colon) :][: self.limit // 2] for encoding in encoded]
