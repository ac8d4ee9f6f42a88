"""Scientific notation as one vector: the sign, the exponent and the significant digits, counted from the first."""

import math
from decimal import Decimal

from numeracy.encoder.embeddings.base import NumberEmbedding

DIGITS, POWERS = 16, range(-8, 20)
SIZES = [10, *(max(5 * 0.7**place, 1) for place in range(DIGITS))]  # of the exponent's part, and each digit's


class Significand(NumberEmbedding):
    """`4,521,000` has the digits of `45,210`, so what is learnt of one size holds for another.

    Each part is an angle. That keeps their order, and gives all numerals one length, which a layer norm then leaves be.
    """

    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return bool(value) and (value.adjusted() not in POWERS or any(value.as_tuple().digits[DIGITS:]))

    def features(self, value: Decimal) -> list[float]:
        power = min(max(value.adjusted(), POWERS[0]), POWERS[-1]) if value else POWERS[0] - 1
        digits = (*value.as_tuple().digits, *[0] * DIGITS)[:DIGITS]
        angles = [(power - 5) / 12, *((digit - 4.5) / 4.5 for digit in digits)]
        waves = [size * wave(angle) for wave in (math.sin, math.cos) for size, angle in zip(SIZES, angles, strict=True)]
        return [-1.0 if value < 0 else 1.0, *waves]
