"""Scientific notation as one vector: the sign, the exponent and the significant digits, counted from the first."""

import math
from decimal import Decimal

from numeracy.encoder.embeddings.base import NumberEmbedding

DIGITS, POWERS = 16, range(-8, 20)


def _point(angle: float, radius: float) -> tuple[float, float]:
    return radius * math.sin(angle), radius * math.cos(angle)


# Earlier digits are louder. Much larger features would drown the token's position.
_DIGITS = [[_point(digit / 4.5 - 1, max(2 * 0.7**place, 0.3)) for digit in range(10)] for place in range(DIGITS)]


class Significand(NumberEmbedding):
    """`4,521,000` has the digits of `45,210`, so what is learnt of one size can hold for another.

    Each part is a point on an arc. That keeps its order, and gives the features of all numerals one length.
    """

    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return bool(value) and (value.adjusted() not in POWERS or any(value.as_tuple().digits[DIGITS:]))

    def features(self, value: Decimal) -> list[float]:
        power = min(max(value.adjusted(), POWERS[0]), POWERS[-1]) if value else POWERS[0] - 1
        features = [-0.4 if value < 0 else 0.4, *_point((power - 5) / 12, 2.4)]
        for points, digit in zip(_DIGITS, (*value.as_tuple().digits, *[0] * DIGITS), strict=False):
            features += points[digit]
        return features
