"""The examples that every contestant of the speed benchmark is given."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from numeracy.datamodules.cnd import ComparingNumbers
from numeracy.datamodules.drop import Drop
from numeracy.datamodules.equate import NewsNli
from numeracy.datamodules.finnum import FinNum
from numeracy.encoder.source import ModelSource
from numeracy.text.examples import Example

# name: (work, dataset, examples in a batch, batches in a round on a CPU)
CASES = {
    "keys, FinNum": ("keys", FinNum, 32, 4),
    "keys, DROP": ("keys", Drop, 8, 3),
    "MNP training, FinNum": ("mnp", FinNum, 32, 2),
    "MNP training, DROP": ("mnp", Drop, 4, 2),
    "CND training": ("classify", ComparingNumbers, 32, 4),
    "QNLI training, NewsNLI": ("classify", NewsNli, 32, 2),
}


@dataclass
class Workload:
    """Every round has the same examples."""

    work: str
    model: str
    device: str
    labels: list[str]
    shuffled: list[list[Example]]  # a round's batches, as a shuffled corpus gives them
    by_length: list[list[Example]]  # the same examples, as batches of a corpus sorted by length
    rounds: int
    flops: float  # of the matrix products that a round cannot do without

    @property
    def examples(self) -> list[Example]:
        return [example for batch in self.shuffled for example in batch]

    def schedule(self, batches: list[list[Example]]) -> list[list[Example]]:
        """One batch to warm up, then all rounds."""
        return [batches[-1], *batches * self.rounds]


def make_workload(case: str, data: Path, model: str, device: str, rounds: int, scale: int) -> Workload:
    work, dataset, size, count = CASES[case]
    count, source = count * scale, ModelSource(model)
    module = dataset(
        None if dataset is ComparingNumbers else data,
        tokenizer=source.tokenizer,
        limit=200 if dataset is Drop else 4000,
    )
    split = module.split("train")
    # Passages past the length limit are left out, because the baselines would cut their masks off.
    order = sorted(np.flatnonzero(~split.tokens.cut).tolist(), key=lambda row: split.tokens.lengths[row])
    # Batches from all along the sorted corpus: the tuned baseline pads as little as it would on all of it.
    starts = [int((index + 0.5) / count * (len(order) - size)) for index in range(count)]
    rows = [order[start : start + size] for start in starts]
    by_length = [[split.examples[row] for row in batch] for batch in rows]
    mixed = random.Random(0).sample([example for batch in by_length for example in batch], size * count)
    shuffled = [mixed[start : start + size] for start in range(0, len(mixed), size)]
    lengths = [int(split.tokens.lengths[row]) for batch in rows for row in batch]
    return Workload(work, model, device, module.labels, shuffled, by_length, rounds, _flops(work, source, lengths))


def _flops(work: str, source: ModelSource, lengths: list[int]) -> float:
    config = source.config
    width, inner, depth = config.hidden_size, config.intermediate_size, config.num_hidden_layers

    def layer(tokens: int, queries: int) -> float:
        return 2 * (2 * tokens * width**2 + queries * (2 * width**2 + 2 * width * inner + 2 * tokens * width))

    whole_layers = depth - (2 if work == "keys" else 1)
    head = 2 * width * config.vocab_size if work == "mnp" else 0
    forward = sum(whole_layers * layer(length, length) + layer(length, 1) + head for length in lengths)
    return forward if work == "keys" else 3 * forward
