"""Nearest neighbours by squared L2 distance, exact or approximate, among memory-mapped keys."""

from numeracy.search.approximate import open_approximate
from numeracy.search.exact import exact_seconds, open_exact
from numeracy.search.flat import has_faiss, write_flat_index
from numeracy.search.neighbours import Index, Neighbours, merge, recall
from numeracy.search.training import write_approximate_index

__all__ = [
    "Index",
    "Neighbours",
    "exact_seconds",
    "has_faiss",
    "merge",
    "open_approximate",
    "open_exact",
    "recall",
    "write_approximate_index",
    "write_flat_index",
]
