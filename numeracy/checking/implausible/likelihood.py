"""How likely a decoder finds each of several wordings of one stretch of a text."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
import transformers

from numeracy.encoder.source import ModelSource
from numeracy.system.hardware import fastest_dtype, tune_cpu_memory

BEFORE, AFTER = 400, 40  # characters of context: the least before a slot, and the most after it
WINDOW, WORDINGS = 1200, 40  # one pass holds at most this many characters of the text, and about this many wordings


class Slot(NamedTuple):
    start: int
    end: int
    wordings: Sequence[str]


class Likelihood(NamedTuple):
    own: float  # the log-probability of the wording
    after: float  # and of the text that follows it


class Decoder:
    def __init__(self, source: ModelSource, device: torch.device) -> None:
        tune_cpu_memory()
        self.tokenizer, self.device = source.tokenizer, device
        self.model = source.load(transformers.AutoModelForCausalLM, dtype=fastest_dtype(device)).to(device).eval()

    def __call__(self, text: str, slots: Sequence[Slot]) -> Iterator[dict[str, Likelihood]]:
        """For each of `slots`, which are in the order of the text."""
        window: list[Slot] = []
        for slot in slots:
            is_full = sum(len(each.wordings) for each in window) >= WORDINGS
            if window and (is_full or slot.start - window[0].start > WINDOW - BEFORE):
                yield from self._score(text, window)
                window = []
            window.append(slot)
        if window:
            yield from self._score(text, window)

    def _encode(self, text: str) -> transformers.BatchEncoding:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True)

    def _score(self, text: str, slots: list[Slot]) -> Iterator[dict[str, Likelihood]]:
        first = max(slots[0].start - BEFORE, 0)
        first = max(text.find(" ", first, slots[0].start), first) if first else 0
        trunk = self._encode(text[first : slots[-1].start])
        ids, ends = [self.tokenizer.eos_token_id, *trunk.input_ids], [0, *(end for _, end in trunk.offset_mapping)]
        forks, branches, owns = [], [], []
        for start, end, wordings in slots:
            # The token before a numeral may merge with it, so a branch spells that one again.
            fork = max(sum(first + stop < start for stop in ends) - 1, 0)
            lead, rest = text[first + ends[fork] : start], _following(text, end)
            for wording in wordings:
                branch = self._encode(lead + wording + rest)
                forks.append(fork)
                branches.append([ids[fork], *branch.input_ids])
                owns.append(sum(begin < len(lead + wording) for begin, _ in branch.offset_mapping))
        scores = zip(self._branches(ids, forks, branches), owns, strict=True)
        likelihoods = (Likelihood(sum(each[:own]), sum(each[own:])) for each, own in scores)
        for slot in slots:
            yield {wording: next(likelihoods) for wording in slot.wordings}

    @torch.inference_mode()
    def _branches(self, trunk: list[int], forks: list[int], branches: list[list[int]]) -> list[list[float]]:
        """The log-probability of each token of a branch but its first. A branch continues `trunk[:fork]`.

        All stand in one sequence, whose mask hides them from each other, so the trunk is read once.
        """
        trunk = trunk[: max(forks)]
        sizes = [len(branch) - 1 for branch in branches]
        ids = [*trunk, *(token for branch in branches for token in branch[:-1])]
        positions = [*range(len(trunk))]
        sees = torch.ones(len(ids), len(ids), dtype=torch.bool).tril()  # [query, key]
        for fork, size, at in zip(forks, sizes, accumulate(sizes, initial=len(trunk)), strict=False):
            positions += range(fork, fork + size)
            sees[at : at + size, fork:at] = False
        mask = torch.zeros(sees.shape, dtype=self.model.dtype).masked_fill(~sees, torch.finfo(self.model.dtype).min)
        logits = self.model(
            input_ids=torch.tensor([ids], device=self.device),
            position_ids=torch.tensor([positions], device=self.device),
            attention_mask=mask[None, None].to(self.device),
            logits_to_keep=sum(sizes),
            use_cache=False,
        ).logits[0]  # [tokens of the branches, vocabulary]
        targets = torch.tensor([token for branch in branches for token in branch[1:]], device=self.device)
        chunks = zip(logits.split(32), targets.split(32), strict=True)  # small enough for the processor's cache
        losses = [torch.nn.functional.cross_entropy(rows.float(), wanted, reduction="none") for rows, wanted in chunks]
        return [each.tolist() for each in torch.cat(losses).neg().cpu().split(sizes)]


def _following(text: str, end: int) -> str:
    """Whole words, to the end of the paragraph at most."""
    rest = text[end : end + AFTER + 1]
    paragraph, mark, _ = rest.partition("\n")
    return paragraph + mark if mark or len(rest) <= AFTER else rest.rpartition(" ")[0] or rest
