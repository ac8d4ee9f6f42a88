"""Teach language models numbers, and measure how well they learned. `docs/api.md` lists the public API."""

import importlib
from typing import TYPE_CHECKING, Any

from numeracy.errors import UserError
from numeracy.text.notations import Notation, reframe
from numeracy.text.numerals import Numeral, find_numerals
from numeracy.text.styles import Style

if TYPE_CHECKING:
    from numeracy.checking.checker import Checker
    from numeracy.predicting.predictor import Predictor

__version__ = "0.1.0"
__all__ = ["Checker", "Notation", "Numeral", "Predictor", "Style", "UserError", "find_numerals", "reframe"]
_SLOW_TO_IMPORT = {"Checker": "numeracy.checking.checker", "Predictor": "numeracy.predicting.predictor"}


def __getattr__(name: str) -> Any:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module 'numeracy' has no attribute '{name}'")
    return getattr(importlib.import_module(_SLOW_TO_IMPORT[name]), name)
