"""Number embeddings: a numeral is one token, whose vector is made from its value."""

from numeracy.encoder.embeddings.base import NumberEmbedding

__all__ = ["NumberEmbedding"]
