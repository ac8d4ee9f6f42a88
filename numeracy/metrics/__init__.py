"""Scores, each computed once over a whole split."""
