"""Generated sums, differences, products and comparisons in words, for pre-finetuning (after Geva et al., 2020)."""

import random
from typing import Any

from numeracy.datamodules.base import DataModule
from numeracy.errors import UserError
from numeracy.tasks import ARITHMETIC
from numeracy.text.examples import Example

THINGS = ("bolts", "stamps", "tiles", "seedlings", "tickets", "crates", "beads", "lamps", "envelopes", "bricks")
PLACES = ("depot", "workshop", "museum", "harbour", "library", "market", "mill", "station")
# A premise about a and b, and a claim about c. A comparison's claim has no c.
STORIES = {
    "sum": [
        ("The {here} had {a} {things} and received {b} more.", "The {here} now has {c} {things}."),
        ("The {here} has {a} {things} and the {there} has {b}.", "Together they have {c} {things}."),
    ],
    "difference": [
        ("The {here} had {a} {things} and gave away {b}.", "The {here} has {c} {things} left."),
        ("The {here} has {a} {things} and the {there} has {b}.", "The {here} has {c} more than the {there}."),
    ],
    "product": [("The {here} has {a} shelves with {b} {things} on each.", "The shelves hold {c} {things} in all.")],
    "more": [("The {here} has {a} {things} and the {there} has {b}.", "The {here} has more {things}.")],
    "fewer": [("The {here} has {a} {things} and the {there} has {b}.", "The {here} has fewer {things}.")],
}


class Arithmetic(DataModule):
    """Half the claims are false. Problems with the same two numbers stay in one split."""

    tasks = (ARITHMETIC.name,)
    built_in = True

    def __init__(self, *args: Any, size: int = 100_000, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.path:
            raise UserError("This data is generated, and reads no file. Drop data.path.")
        self.size = size

    def read(self) -> dict[str, list[Example]]:
        generator, kinds = random.Random(f"{self.seed} arithmetic"), list(STORIES)
        return {"all": [_problem(generator, kinds[at % len(kinds)], at % 2 == 0) for at in range(self.size)]}


def _operands(generator: random.Random, digits: int) -> list[int]:
    """Two different numbers, the larger first."""
    return sorted(generator.sample(range(2, 10**digits), 2), reverse=True)


def _problem(generator: random.Random, kind: str, true: bool) -> Example:
    """A false result is the true one of another such problem, so the claim alone tells nothing."""
    digits = generator.randint(1, 2 if kind == "product" else 4)
    a, b = _operands(generator, digits)
    results = {"sum": int.__add__, "difference": int.__sub__, "product": int.__mul__}
    c = right = results[kind](a, b) if kind in results else None
    while kind in results and not true and c == right:
        c = results[kind](*_operands(generator, digits))
    group = f"{a} {b}"
    if {"more": not true, "fewer": true, "difference": False}.get(kind, generator.random() < 0.5):
        a, b = b, a
    here, there = generator.sample(PLACES, 2)
    words = {"a": a, "b": b, "c": c, "here": here, "there": there, "things": generator.choice(THINGS)}
    premise, claim = (text.format(**words) for text in generator.choice(STORIES[kind]))
    return Example(premise, "true" if true else "false", claim, group=group)
