"""Teach language models numbers, and measure how well they learned. `docs/api.md` lists the public API."""

from typing import TYPE_CHECKING, Any

from numeracy.errors import UserError
from numeracy.text.notations import Notation, reframe
from numeracy.text.numerals import Numeral, find_numerals
from numeracy.text.styles import Style

if TYPE_CHECKING:
    from numeracy.predicting.predictor import Predictor

__version__ = "0.1.0"
__all__ = ["Notation", "Numeral", "Predictor", "Style", "UserError", "find_numerals", "reframe"]


def __getattr__(name: str) -> Any:
    if name != "Predictor":
        raise AttributeError(f"module 'numeracy' has no attribute '{name}'")
    from numeracy.predicting.predictor import Predictor  # it imports torch

    return Predictor
