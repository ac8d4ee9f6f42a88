"""The values that a rounded numeral can stand for, and arithmetic on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

HUGE = 1e100  # stands for infinity, whose product with zero is not a number


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float

    @classmethod
    def around(cls, value: float, reach: float = 0) -> "Bounds":
        return cls(value - reach, value + reach)

    @classmethod
    def total(cls, parts: Iterable["Bounds"]) -> "Bounds":
        return sum(parts, cls(0, 0))

    def __add__(self, other: "Bounds") -> "Bounds":
        return Bounds(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Bounds":
        return Bounds(-self.high, -self.low)

    def __sub__(self, other: "Bounds") -> "Bounds":
        return self + -other

    def __mul__(self, other: "Bounds | float") -> "Bounds":
        factors = (other.low, other.high) if isinstance(other, Bounds) else (other,)
        ends = [end * factor for end in (self.low, self.high) for factor in factors]
        return Bounds(max(min(ends), -HUGE), min(max(ends), HUGE))

    def __truediv__(self, other: "Bounds") -> "Bounds":
        return Bounds(-HUGE, HUGE) if other.low <= 0 <= other.high else self * Bounds(1 / other.high, 1 / other.low)

    def __abs__(self) -> "Bounds":
        return Bounds(max(self.low, -self.high, 0), max(-self.low, self.high))

    def meets(self, other: "Bounds") -> bool:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return low <= high or math.isclose(low, high, rel_tol=1e-13, abs_tol=1e-13)


def share(part: Bounds, whole: Bounds) -> Bounds:
    """In percent, without its sign."""
    return abs(part / whole) * 100


def change(old: Bounds, new: Bounds) -> Bounds:
    """In percent, without its sign."""
    return abs(new / old - Bounds(1, 1)) * 100
