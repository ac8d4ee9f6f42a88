"""Number heads: from the state at a mask to a distribution over values, whether or not a token has them."""

from numeracy.encoder.heads.base import NumberHead

__all__ = ["NumberHead"]
