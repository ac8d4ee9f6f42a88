"""How each kind of answer appears in the data: its classes, its options, and its label for a masked numeral."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from numeracy.errors import UserError
from numeracy.tasks import CLASSES, NUMERALS, OPTIONS, WRITTEN, Task
from numeracy.text.examples import Example, absent_options, as_pair, option_labels, options_of
from numeracy.text.numerals import magnitude

MOST_OPTIONS = 1000


class ClassAnswer:
    """One of a fixed set of classes."""

    is_numeral = False  # whether the model says a numeral at the mask
    has_classes = True
    may_be_written, must_be_written = True, False  # by a model that generates text
    most_inputs = 2

    def labels(self, examples: Iterable[Example]) -> list[str]:
        """Return the classes, in the order of the classifier's outputs."""
        return sorted({example.label for example in examples} - {""})

    def label_of(self, numeral: str) -> str:
        """Return the answer for a masked numeral."""
        return str(magnitude(numeral))

    def option_roles(self, count: int) -> list[str]:
        """Name the options that follow the inputs, where `count` texts do."""
        return []

    def pair(self, others: Sequence[str]) -> str:
        """Join the texts after the first into an example's second segment."""
        return "".join(others)

    def unpaired(self, pair: str) -> list[str]:
        """Return the texts that `pair` joined."""
        return [pair]

    def absent(self, examples: Sequence[Example], classes: int) -> np.ndarray:
        """Return [examples, classes] bool: the classes that cannot be an example's answer."""
        return np.zeros((len(examples), classes), bool)

    def sample(self, task: Task) -> Any:
        """Return an invented input, as a transformers pipeline takes it."""
        if len(task.inputs) > 1:
            return {"text": "The shop sold 1,250 lamps.", "text_pair": "It sold more than 900 lamps."}
        return "The walk took [MASK] minutes." if task.masked else "1250 is larger than 900."


class OptionAnswer(ClassAnswer):
    """One of the options that come with a question. There is a class for each place."""

    most_inputs = 1

    def labels(self, examples: Iterable[Example]) -> list[str]:
        labels, most = super().labels(examples := list(examples)), option_labels(MOST_OPTIONS)
        if not set(labels) <= set(most):
            return labels
        return most[: max(2, *(len(options_of(example.pair, MOST_OPTIONS)) for example in examples))]

    def option_roles(self, count: int) -> list[str]:
        return [f"option{number + 1}" for number in range(max(count, 2))]

    def pair(self, others: Sequence[str]) -> str:
        return as_pair(*others)

    def unpaired(self, pair: str) -> list[str]:
        return options_of(pair, MOST_OPTIONS)

    def absent(self, examples: Sequence[Example], classes: int) -> np.ndarray:
        if any(len(options_of(example.pair, classes + 1)) > classes for example in examples):
            raise UserError(f"The model was trained on at most {classes} options, and can choose no later one.")
        return absent_options(examples, classes)

    def sample(self, task: Task) -> Any:
        return {"text": "A jug holds 3 litres and a pail holds 12. Which holds more?", "options": ["jug", "pail"]}


class WrittenAnswer(ClassAnswer):
    """A number that the model writes. A label is the answer as it should be written, after any working and `####`."""

    has_classes, must_be_written = False, True

    def labels(self, examples: Iterable[Example]) -> list[str]:
        return []

    def label_of(self, numeral: str) -> str:
        return numeral

    def sample(self, task: Task) -> Any:
        return super().sample(task) if task.masked or len(task.inputs) > 1 else "What is 1250 plus 900?"


class NumeralAnswer(WrittenAnswer):
    """The numeral behind a mask."""

    is_numeral, may_be_written, must_be_written = True, False, False


_ANSWERS = {CLASSES: ClassAnswer(), OPTIONS: OptionAnswer(), NUMERALS: NumeralAnswer(), WRITTEN: WrittenAnswer()}


def answer_of(task: Task) -> ClassAnswer:
    return _ANSWERS[task.kind]
