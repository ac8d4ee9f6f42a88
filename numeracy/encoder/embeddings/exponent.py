"""Exponent (Thawani et al. 2021): one learned vector for each power of ten, and one for zero."""

from decimal import Decimal

from numeracy.encoder.embeddings.base import NumberEmbedding

POWERS = range(-6, 16)


class Exponent(NumberEmbedding):
    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return bool(value) and value.adjusted() not in POWERS

    def features(self, value: Decimal) -> list[float]:
        own = min(max(value.adjusted(), POWERS[0]), POWERS[-1]) if value else None
        return [len(POWERS) ** 0.5 * (power == own) for power in (None, *POWERS)]
