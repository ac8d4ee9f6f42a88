"""Computed relations between an example's numerals, as named features, and the weights that a head gives them.

The names are part of the stored format: a saved model's weights are looked up by them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from numeracy.relations import inference, questions
from numeracy.system.storage import read_versioned, write_json
from numeracy.text.examples import Example

FILE, FORMAT = "relations.json", 1
BY_TASK = {"qnli": inference.relations, "qqa": questions.relations}


def matrix(task: str, examples: Sequence[Example], names: Sequence[str]) -> np.ndarray:
    """[examples, names]"""
    column, values = {name: index for index, name in enumerate(names)}, np.zeros((len(examples), len(names)))
    for row, example in enumerate(examples):
        for name, value in BY_TASK[task](example).items():
            if name in column:
                values[row, column[name]] = value
    return values


@dataclass
class Relations:
    task: str
    weights: dict[str, list[float]]  # one for each label

    def adjust(self, examples: Sequence[Example], logits: np.ndarray) -> np.ndarray:
        """The model's [examples, labels] logits, with the relations' added, as log-probabilities."""
        weights = np.array(list(self.weights.values())).reshape(-1, logits.shape[1])
        logits = logits + matrix(self.task, examples, list(self.weights)) @ weights
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def save(self, model: Path) -> None:
        write_json(model / FILE, {"format": FORMAT, "task": self.task, "weights": self.weights})

    @classmethod
    def load(cls, model: Path) -> "Relations":
        saved = read_versioned(model / FILE, FORMAT)
        return cls(saved["task"], saved["weights"])
