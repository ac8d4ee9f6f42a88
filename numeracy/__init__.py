"""Teach language models numbers, and measure how well they learned. `docs/api.md` lists the public API."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numeracy.errors import RunError, UserError
from numeracy.text.notations import Notation, reframe
from numeracy.text.numerals import Numeral, find_numerals
from numeracy.text.styles import Style

if not Path(__file__).with_name("workflows").is_dir():
    raise ImportError(
        "numeracy comes from a clone without symbolic links, and so lacks its top-level folders. Clone it again with "
        "`git clone -c core.symlinks=true`, which on Windows needs Developer Mode, and install it from there."
    )

__version__ = "0.2.0"
__all__ = [
    "Checker", "Notation", "Numeral", "Predictor", "Run", "RunError", "Style", "UserError", "evaluate", "find_numerals",
    "reframe", "train",
]  # fmt: skip
_LATER = {
    "Checker": "checking.checker",
    "Predictor": "predicting.predictor",
    **dict.fromkeys(("Run", "train", "evaluate"), "workflows.api"),
}

if TYPE_CHECKING:
    from numeracy.checking.checker import Checker
    from numeracy.predicting.predictor import Predictor
    from numeracy.workflows.api import Run, evaluate, train


def __getattr__(name: str) -> Any:
    """These are imported when first used, as they are slow to import."""
    if name not in _LATER:
        raise AttributeError(f"module 'numeracy' has no attribute '{name}'")
    return getattr(importlib.import_module(f"numeracy.{_LATER[name]}"), name)
