"""A learned kNN-LM: a small network weighs all the evidence for each candidate number."""
