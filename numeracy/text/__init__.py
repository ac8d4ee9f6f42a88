"""Numerals, the ways to write them, and the examples that hold them."""
