"""BitTokens (Kreitner et al.): the 64 bits of the IEEE 754 value, as ±1."""

import struct
import sys
from decimal import Decimal

from numeracy.encoder.embeddings.base import NumberEmbedding

LARGEST = sys.float_info.max


class Bits(NumberEmbedding):
    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return Decimal(repr(float(value))) != value

    def features(self, value: Decimal) -> list[float]:
        bits = int.from_bytes(struct.pack(">d", min(max(float(value), -LARGEST), LARGEST)))
        return [1.0 if bit == "1" else -1.0 for bit in f"{bits:064b}"]
