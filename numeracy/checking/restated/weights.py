"""How signs add up to points. The weights are figures only, fitted by benchmarks/restatements.py."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from numeracy.checking.quantities import Quantity
from numeracy.system.storage import read_versioned

FORMAT = 1
SHIPPED = Path(__file__).with_name("weights.json")
Signs = Mapping[str, float]


def points(place: Literal["prose", "table"], signs: Signs) -> float:
    """Above 0, the two are taken for one quantity."""
    weights = _weights()[place]
    return weights["start"] + sum(weights.get(name, 0) * value for name, value in signs.items() if value)


@cache
def _weights() -> dict[str, Any]:
    return read_versioned(SHIPPED, FORMAT)


def digit_signs(quantity: Quantity, value: float) -> Signs:
    """Whether it looks like a slip for `value`. The more digits they have, the rarer that is by chance."""
    own, other = (str(round(abs(each) / quantity.step)) for each in (quantity.value, value))
    figures = min(max(len(own.rstrip("0")), len(other.rstrip("0"))), 4)
    differing = sum(x != y for x, y in zip(own, other, strict=True)) if len(own) == len(other) else 0
    is_scaled = figures > 1 and quantity.digits == f"{abs(value):e}".partition("e")[0].replace(".", "").rstrip("0")
    is_swap = quantity.slip_to(value) == "swap"
    return {
        "swap": is_swap,
        "swap, by length": is_swap * (figures - 2),
        "one digit": differing == 1,
        "one digit, by length": (differing == 1) * (figures - 1),
        "same digits": is_scaled * (figures - 1),
        "figures": figures,
        "small": min(len(own), len(other)) == 1,
        "ratio": 0 if is_scaled or is_swap or differing == 1 else min(abs(math.log(abs(quantity.value / value))), 2),
        "no slip, and close": not (is_swap or differing == 1) and abs(abs(quantity.value / value) - 1) < 0.08,
    }
