"""FoNE (Zhou et al. 2025): the cosine and sine of 2πx / 10ⁱ, for each place i."""

import math
from decimal import Decimal

from numeracy.encoder.embeddings.base import NumberEmbedding
from numeracy.text.numerals import EXACT

WHOLE, DECIMALS = 12, 6


class FoNE(NumberEmbedding):
    """The remainders are taken of integers: a float would lose the last digits, and decoding would not invert.

    It embeds the size, and leaves the sign to its own token.
    """

    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return value.copy_abs() >= 10**WHOLE or bool(EXACT.remainder(EXACT.scaleb(value, DECIMALS), 1))

    def features(self, value: Decimal) -> list[float]:
        places = WHOLE + DECIMALS
        units = int(min(EXACT.scaleb(value.copy_abs(), DECIMALS), 10**places - 1))
        turns = (units % 10**place / 10**place for place in range(1, places + 1))
        return [wave(2 * math.pi * turn) for turn in turns for wave in (math.cos, math.sin)]
