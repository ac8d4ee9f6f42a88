"""Fitting the fusion, and asking it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.belief import Belief
from numeracy.knnlm.forecast.mixture import Query
from numeracy.knnlm.fusion.evidence import Evidence, K
from numeracy.knnlm.fusion.features import describe
from numeracy.knnlm.fusion.network import Case, Scorer, train
from numeracy.system.terminal import progress


@dataclass
class FusedBeliefs:
    evidence: Evidence
    scorer: Scorer
    nearness: ClassVar[float] = 0.3  # see `Belief.ranked`; chosen on FinNum's validation data
    k: ClassVar[int] = K

    @classmethod
    def fit(
        cls, evidence: Evidence, training: Sequence[Query], validation: Sequence[Query], seed: int
    ) -> "FusedBeliefs":
        with progress("Gathering evidence", len(training) + len(validation)) as advance:

            def case(query: Query) -> Case:
                advance()
                described = describe(evidence, query)
                answer = described.index_of(scale.as_numbers([query.example.numeral])[0])
                return Case(described.features, query.key, answer)

            cases = [list(map(case, queries)) for queries in (training, validation)]
        return cls(evidence, train(cases[0], cases[1], seed, use_keys="key" not in evidence.without))

    def __call__(self, query: Query) -> Belief:
        numbers, features = describe(self.evidence, query)
        with torch.no_grad():
            chances = np.exp(self.scorer([Case(features, query.key)])[0].double().numpy())
        exact, bins = np.split(chances / chances.sum(), [len(numbers)])
        return Belief(numbers, exact, bins)
