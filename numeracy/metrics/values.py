"""Numerals as ids that ascend with their exact values, so that no comparison goes through a float."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from numeracy.text.numerals import EXACT, canonical, value_of

TOP, TOPS = 10, (1, 3, 5, 10)
TOLERANCES = (0, 10, 30, 50)  # percent


class Values:
    def __init__(self, numerals: Iterable[str]) -> None:
        self.values = sorted(set(map(canonical, numerals)), key=Decimal)
        self.index = {value: index for index, value in enumerate(self.values)}

    def ids(self, numerals: Iterable[str]) -> np.ndarray:
        return np.array([self.index[canonical(written)] for written in numerals], np.int64)

    def find(self, values: Iterable[str]) -> np.ndarray:
        """The ids of canonical numerals, with -1 for each that is not here."""
        return np.array([self.index.get(value, -1) for value in values], np.int64)

    def written(self, ids: np.ndarray) -> list[str]:
        return [self.values[index] for index in ids.tolist() if index >= 0]

    def accepted(self, truths: Sequence[str]) -> np.ndarray:
        """[N, tolerances, 2]: the half-open range of ids with |value - truth| <= tolerance * |truth|, exactly."""
        numbers, ranges = list(map(Decimal, self.values)), {}
        for written in set(truths):
            truth = value_of(written)
            hundredth = EXACT.scaleb(truth.copy_abs(), -2)
            ranges[written] = [
                (
                    bisect_left(numbers, EXACT.fma(hundredth, -percent, truth)),
                    bisect_right(numbers, EXACT.fma(hundredth, percent, truth)),
                )
                for percent in TOLERANCES
            ]
        return np.array([ranges[written] for written in truths], np.int64).reshape(-1, len(TOLERANCES), 2)
