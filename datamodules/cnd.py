"""The Comparing Numbers Dataset (Chen et al., section 3.1), generated from a seed."""

import random
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from numeracy.datamodules.base import DataModule
from numeracy.errors import UserError
from numeracy.examples import Example

TEMPLATES = {"equal": "is equal to", "smaller": "is smaller than", "larger": "is larger than"}
FAMILIAR, UNFAMILIAR = range(200_000), range(4_000_000, 5_000_001)
# An order in which any first few are as balanced as they can be, by template and by answer.
KINDS = [(template, index % 2 == 0) for index, template in enumerate([*TEMPLATES] * 2)]


class ComparingNumbers(DataModule):
    """The test split is T1 (numbers like training's) followed by T2 (a magnitude that training never shows)."""

    tasks = ("cnd",)

    def __init__(self, *args: Any, train: int = 80_000, t1: int = 20_000, t2: int = 10_000, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.path:
            raise UserError("CND is generated, and reads no file. Drop data.path, or choose another task.")
        if 2 * (train + t1) > len(FAMILIAR) or 2 * t2 > len(UNFAMILIAR):
            raise UserError(
                "CND uses no number twice, so cnd.train + cnd.t1 is at most 100,000 and cnd.t2 at most 500,000."
            )
        self.sizes = train, t1, t2

    def read(self) -> dict[str, list[Example]]:
        train, t1, t2 = self.sizes
        val = max(train // 10, 1)
        generator = random.Random(self.seed)
        familiar = generator.sample(FAMILIAR, len(FAMILIAR))
        unfamiliar = _distinct(UNFAMILIAR, generator)
        # Training draws from one end of the pool and T1 from the other, so neither depends on the other's size.
        from_start, from_end = iter(familiar), reversed(familiar)
        return {
            "val": _statements(val, from_start, "val"),
            "train": _statements(train - val, from_start, "train"),
            "test": _statements(t1, from_end, "t1") + _statements(t2, unfamiliar, "t2"),
        }

    @cached_property
    def labels(self) -> list[str]:
        return ["false", "true"]

    def subsets(self, name: str) -> dict[str, np.ndarray]:
        sets, templates = np.array([example.group.split("/") for example in self.examples[name]]).T
        subsets = {template: templates == template for template in TEMPLATES}
        for test in ("t1", "t2") if name == "test" else ():
            subsets[test] = sets == test
            subsets |= {f"{test}/{template}": subsets[test] & subsets[template] for template in TEMPLATES}
        return subsets


def _distinct(numbers: range, generator: random.Random) -> Iterator[int]:
    used = set()
    while True:
        if (number := generator.choice(numbers)) not in used:
            used.add(number)
            yield number


def _statements(count: int, numbers: Iterator[int], name: str) -> list[Example]:
    examples = []
    for index in range(count):
        template, true = KINDS[index % len(KINDS)]
        first = next(numbers)
        second = first if template == "equal" and true else next(numbers)
        if template != "equal" and (first < second) != ((template == "smaller") == true):
            first, second = second, first
        text = f"{first} {TEMPLATES[template]} {second}."
        examples.append(Example(text, "true" if true else "false", group=f"{name}/{template}"))
    return examples
