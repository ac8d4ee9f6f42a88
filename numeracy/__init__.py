"""Teach language models numbers, and measure how well they learned. `docs/api.md` lists the public API."""

from numeracy.errors import UserError
from numeracy.notations import Notation, reframe
from numeracy.numerals import Numeral, find_numerals

__version__ = "0.1.0"
__all__ = ["Notation", "Numeral", "UserError", "find_numerals", "reframe"]
