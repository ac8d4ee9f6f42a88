"""A run's forecasts: fitting the fusion, calibrating on validation data, and scoring what that gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from numeracy.datamodules.batching import Split
from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.calibration import Calibration
from numeracy.knnlm.forecast.forecaster import Forecaster
from numeracy.knnlm.forecast.mixture import Query
from numeracy.knnlm.forecast.slips import judge, shifted
from numeracy.knnlm.fusion.beliefs import FusedBeliefs
from numeracy.lightning_modules.knnlm import KNN, Queries
from numeracy.metrics.forecasts import forecast_scores
from numeracy.metrics.numerals import written_accuracy
from numeracy.system import distributed
from numeracy.system.terminal import progress
from numeracy.text.examples import text_hashes
from numeracy.workflows.job.stage import Stage

# The fusion holds about 0.1 MB for each numeral that it learns from or validates on.
MOST_TRAINING, MOST_VALIDATION = 12_000, 4_000


def fusion_split(stage: Stage) -> Split:
    """Training numerals of passages that the model never trained on: it would know the others' answers."""
    train = stage.job.data.split("train")
    unseen = np.flatnonzero(~np.isin(text_hashes(train.examples), stage.model.seen))
    rows = unseen[_sample(len(unseen), MOST_TRAINING)]
    return train if len(rows) == len(train) else stage.job.data.some_of("train", rows)


def _sample(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


@dataclass
class Forecasts:
    forecaster: Forecaster
    calibration: Calibration
    tolerance: int | None  # percent

    @classmethod
    def fit(cls, stage: Stage, forecaster: Forecaster, training: Queries | None, validation: Queries) -> "Forecasts":
        def on_first() -> tuple[Any, Calibration]:
            held = list(_searched(forecaster, validation, _sample(len(validation.examples), MOST_VALIDATION)))
            if training:
                learnt = list(_searched(forecaster, training))
                forecaster.scorer = FusedBeliefs.fit(forecaster.evidence, learnt, held, stage.job.config.seed).scorer
            truths = scale.as_numbers(query.example.numeral for query in held)
            calibration = Calibration.fit(map(forecaster.beliefs, held), truths)
            forecaster.save(stage.folder.calibration, calibration, Path(stage.model.name))
            return forecaster.scorer, calibration

        forecaster.scorer, calibration = distributed.on_first(on_first)
        return cls(forecaster, calibration, stage.job.config.knn.tolerance)

    def score(self, queries: Queries) -> tuple[dict[str, float], list[dict[str, Any]]]:
        """The scores of a split, and what each of its predictions gains."""
        rows = np.array_split(np.arange(len(queries.examples)), distributed.world_size())[distributed.rank()]
        mine = []
        with progress("Forecasting", len(rows)) as advance:
            for query in _searched(self.forecaster, queries, rows):
                mine.append(self._line(query))
                advance()
        lines = [line for share in distributed.gather(mine) for line in share]
        targets = [example.numeral for example in queries.examples]
        systems: list[str] = [system for system in ("knnlm", "tolerant") if system in lines[0]]
        rankings = {system: [line[system] for line in lines] for system in systems}
        scores = {
            name: value
            for name, value in written_accuracy(rankings, targets, queries.subsets).items()
            if "tolerant/" not in name or name.endswith(f"_err{self.tolerance}")
        }
        ends, truths = np.array([scale.as_numbers(line["interval"]) for line in lines]), scale.as_numbers(targets)
        covered = (ends[:, 0] <= truths) & (truths <= ends[:, 1])
        suspicions, threshold = np.array([line["suspicion"] for line in lines], float), self.calibration.threshold()
        scores |= forecast_scores(covered, suspicions, threshold, text_hashes(queries.examples))
        if (alone := queries.subsets["unrepeated"]).any():
            subset = forecast_scores(covered[alone], suspicions[alone], threshold)
            scores |= {f"unrepeated/{name}": value for name, value in subset.items()}
        return scores, lines

    def _line(self, query: Query) -> dict[str, Any]:
        beliefs, truth = self.forecaster.beliefs, scale.as_numbers([query.example.numeral])[0]
        belief = beliefs(query)
        numbers = {"interval": self.calibration.interval(belief)}
        if self.forecaster.scorer is not None:
            numbers["knnlm"] = belief.ranked(beliefs.nearness).tolist()
        if self.tolerance:
            numbers["tolerant"] = belief.covering(self.tolerance / 100).tolist()
        slips = [judge(belief, shifted(truth, power)).suspicion if truth else None for power in (1, -1)]
        written = {name: list(map(scale.as_numeral, values)) for name, values in numbers.items()}
        return written | {"suspicion": [judge(belief, truth).suspicion, *slips]}


def _searched(forecaster: Forecaster, queries: Queries, rows: np.ndarray | None = None) -> Iterator[Query]:
    keys = queries.keys[forecaster.retriever.window]
    return forecaster.queries(queries.examples, keys, queries.lm, rows, queries.neighbours.get(KNN))
