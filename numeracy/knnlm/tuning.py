"""Choosing k, lambda and the temperature from cached neighbours. Give it validation data only."""

from dataclasses import replace
from itertools import product

import numpy as np

from numeracy.knnlm.queries import Queries
from numeracy.knnlm.ranking import Candidates, Mixture, best
from numeracy.metrics.numerals import exact_accuracy
from numeracy.system.terminal import progress

LARGEST_K = 256
KS = (16, 50, 128, LARGEST_K)
LAMBDAS = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
SPREADS = (0.03, 0.1, 0.2, 0.4, 0.8, 1.6)  # temperatures, as shares of the neighbours' spread in distance


def tune(candidates: Candidates, queries: Queries, start: Mixture) -> Mixture:
    """The grid's best by `exact_accuracy`, or `start` unless one beats it."""
    values, distances, lm = candidates.of_key[queries.ids], queries.distances, queries.lm
    accepted = candidates.accepted([example.numeral for example in queries.examples])
    lm_best = None if lm is None else candidates.rank_lm(lm)

    # Distances scale with the model and the layer, so the temperatures follow them.
    nearest = np.ma.masked_invalid(distances[:, :50] if start.squared else np.sqrt(distances[:, :50]))
    spread = float(np.ma.filled(np.ma.median(nearest.max(axis=1) - nearest.min(axis=1)), 0)) or 1.0
    temperatures = [float(f"{share * spread:.2g}") for share in SPREADS]
    grid = [start] + [
        replace(start, k=k, temperature=temperature, lam=lam)
        for k, temperature, lam in product(KS, temperatures, LAMBDAS if lm is not None else [start.lam])
    ]
    scores = []
    with progress("Tuning on validation data", len(grid)) as advance:
        for mixture in grid:
            scores.append(exact_accuracy(best(*candidates.mix(values, distances, lm, mixture, lm_best)), accepted))
            advance()
    return grid[int(np.argmax(scores))]
