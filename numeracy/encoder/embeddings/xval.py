"""xVal (Golkar et al. 2023): one vector, times the value."""

import math
from collections.abc import Sequence
from decimal import Decimal

import torch
from torch import Tensor

from numeracy.encoder.embeddings.base import NumberEmbedding
from numeracy.encoder.tokens import upload

LARGEST = Decimal(10**15)


class XVal(NumberEmbedding):
    """The paper scales its data to ±5. Real text spans too much for that, so a signed logarithm is scaled."""

    @classmethod
    def clips(cls, value: Decimal) -> bool:
        return value.copy_abs() > LARGEST

    def forward(self, token: Tensor, values: Sequence[Decimal]) -> Tensor:
        logs = [math.copysign(math.log1p(min(value.copy_abs(), LARGEST)), value) for value in values]
        return token * upload(torch.tensor(logs) * (5 / math.log1p(LARGEST)), token.device)[:, None]
