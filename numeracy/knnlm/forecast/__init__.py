"""A distribution over all numbers for a masked numeral, and what follows from it: rankings, intervals and slips."""
