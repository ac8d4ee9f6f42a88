"""A logarithmic number line, cut into bins. Sizes beyond its ends count as at them."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from numeracy.text.numerals import canonical

LOWEST, HIGHEST = -4, 12  # powers of ten
PER_DECADE = 16
BINS = (HIGHEST - LOWEST) * PER_DECADE  # on each side of zero
PARTS = 4  # a bin's probability rests on this many points, evenly spread


def as_numbers(numerals: Iterable[str]) -> np.ndarray:
    return np.clip([float(numeral.replace(",", "")) for numeral in numerals], -1e300, 1e300)


def as_numeral(number: float) -> str:
    return canonical(f"{Decimal(f'{number:.15g}'):f}")


def position(numbers: np.ndarray) -> np.ndarray:
    """In decades: 0 for zero, 1 for the lowest size, and mirrored for negative numbers."""
    sizes = np.log10(np.maximum(np.abs(numbers), 1e-300))
    return np.sign(numbers) * (np.clip(sizes + 1e-12, LOWEST, HIGHEST - 1e-9) - LOWEST + 1)


def bin_of(numbers: np.ndarray) -> np.ndarray:
    """From 0 for the lowest positive bin. The negative ones follow, from `BINS` on. Zero shares bin 0."""
    steps = (np.maximum(np.abs(position(numbers)), 1) - 1) * PER_DECADE
    return steps.astype(np.int64) + BINS * (numbers < 0)


def _spread(parts: int) -> np.ndarray:
    sizes = 10 ** (LOWEST + (np.arange(BINS * parts) + 0.5) / (PER_DECADE * parts))
    sizes = np.array([float(f"{size:.3g}") for size in sizes])
    return np.concatenate([sizes, -sizes])


CENTRES, POINTS = _spread(1), _spread(PARTS)


def digits_of(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many significant digits each has, at most 12, and its mantissa, from 1 to 10."""
    mantissas = [f"{abs(number):.11e}"[:13] for number in numbers.tolist()]
    counts = [max(len(mantissa.rstrip("0")) - 1, 1) for mantissa in mantissas]
    return np.array(counts), np.maximum(np.array(mantissas, float), 1)


def share_of_bin(numbers: np.ndarray) -> np.ndarray:
    """The chance of these very digits, given the bin: a quarter for their count, split among all of that count."""
    counts, mantissas = digits_of(numbers)
    return 0.25 / np.maximum(10.0 ** (counts - 1) * mantissas * np.log(10) / PER_DECADE, 1)
