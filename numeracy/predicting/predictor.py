"""The public `Predictor`. docs/checking.md describes what it returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from numeracy.encoder.tokens import Batch
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.weights import load_masked_lm
from numeracy.encoder.windows import MASK
from numeracy.errors import UserError
from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.belief import Belief
from numeracy.knnlm.forecast.calibration import COVERAGE, FALSE_ALARMS
from numeracy.knnlm.forecast.forecaster import Forecaster
from numeracy.knnlm.forecast.mixture import Query
from numeracy.knnlm.forecast.slips import Verdict, judge
from numeracy.predicting.classes import Classes
from numeracy.predicting.documents import Place, places_in
from numeracy.predicting.inputs import example_of
from numeracy.predicting.model import SavedModel
from numeracy.runs import RunFolder
from numeracy.system.terminal import progress, warn
from numeracy.text.examples import Example
from numeracy.text.styles import Style

CHUNK = 128  # examples in memory at once
NEIGHBOURS, REACH = 3, 120


@dataclass
class Checked:
    """What `Predictor.check` found."""

    findings: list[dict[str, Any]]  # most suspicious first
    numerals: int  # how many were checked
    false_alarms: float  # the share of correct numerals that the threshold flags, on text like the run's own


class Predictor:
    """A finished run of any task. `style` replaces the way in which the run's own data wrote numerals."""

    def __init__(
        self, run: str | Path, *, style: Style | None = None, device: str = "auto", trust_remote_code: bool = False
    ) -> None:
        folder, self._device = RunFolder(run), _device(device)
        calibrated = folder.calibration.is_dir()
        model = Forecaster.model_of(folder.calibration) if calibrated else RunFolder.trained(run).model
        self._model = SavedModel(model, folder, self._device, trust_remote_code)
        self.task, self._trained = self._model.card.task, Style(**self._model.card.style)
        self.style = style or self._trained
        if self.task == "mnp":
            if not calibrated:
                raise UserError(
                    f"{run} is not calibrated. Finish it, or name the folder that `evaluate run={run}` writes."
                )
            self._vocabulary = NumeralVocabulary(self._model.source.tokenizer)
            self._encoder = load_masked_lm(self._model.source, self._model.fast).encoder.eval().to(self._device)
            vocabulary = self._vocabulary.values
            self._forecaster, self._calibration = Forecaster.load(folder.calibration, vocabulary, self._device)
        else:
            self._classes = Classes(self._model)

    def predict(self, *texts: str, coverage: float = COVERAGE) -> dict[str, Any]:
        """One text; for QNLI a premise and a hypothesis; for QQA a question and two options."""
        return next(self.predict_all([texts], coverage=coverage))

    def predict_all(
        self, inputs: Iterable[str | Sequence[str]], *, coverage: float = COVERAGE
    ) -> Iterator[dict[str, Any]]:
        """`predict` in batches. All inputs are checked before the first is answered."""
        _check_share("coverage", coverage)
        examples = [example_of(self.task, parts, self.style) for parts in inputs]
        if self.task == "mnp":
            return (self._numerals(query, belief, coverage) for query, belief in self._beliefs(examples))
        return (answer for chunk in _chunks(examples) for answer in self._classes(chunk))

    def check(self, document: str, *, false_alarms: float = FALSE_ALARMS, unit: str = "line") -> Checked:
        """Mask each numeral in turn, and list those that look wrong. Its context is its `line` or `paragraph`."""
        if self.task != "mnp":
            raise UserError(f"Checking needs a run of task=mnp, and this is one of task={self.task}.")
        _check_share("false_alarms", false_alarms)
        if (self.style.words, self.style.scales) != (self._trained.words, self._trained.scales):
            warn("The run was calibrated with other numerals.words or numerals.scales, so its rate may not hold.")
        if false_alarms < (lowest := self._calibration.lowest_rate):
            count = len(self._calibration.suspicions)
            warn(f"The run's {count:,} validation numerals can promise no fewer than {lowest:.2%} false alarms.")
        places, threshold = places_in(document, self.style, unit), self._calibration.threshold(false_alarms)
        findings, examples = [], [self._as_trained(place.example) for place in places]
        with progress("Checking", len(places)) as advance:
            for place, (query, belief) in zip(places, self._beliefs(examples), strict=True):
                verdict = judge(belief, scale.as_numbers([query.example.numeral])[0])
                if verdict.suspicion > threshold:
                    findings.append(self._finding(place, query, belief, verdict))
                advance()
        findings.sort(key=lambda finding: -finding["suspicion"])
        return Checked(findings, len(places), max(false_alarms, lowest))

    def _as_trained(self, example: Example) -> Example:
        """A run that knows no negative numerals sees the sign as context, and judges the size."""
        start, end = example.span or (0, 0)
        return example if self._forecaster.signs else example._replace(span=(start + (example.text[start] == "-"), end))

    def _beliefs(self, examples: Sequence[Example]) -> Iterator[tuple[Query, Belief]]:
        forecaster = self._forecaster
        layer, window = forecaster.layer, forecaster.retriever.window
        token_ids = self._vocabulary.token_ids.to(self._device) if self._model.card.lm_head else None

        def step(batch: Batch) -> list[torch.Tensor]:
            keys, logits = self._encoder.keys(batch, layer, [window], token_ids)
            return [keys[window], *([] if logits is None else [self._vocabulary.log_probabilities(logits)])]

        for chunk in _chunks(examples):
            keys, *found = self._model.run(chunk, step, window != MASK)
            lm = found[0] if found else None
            yield from ((query, forecaster.beliefs(query)) for query in forecaster.queries(chunk, keys, lm))

    def _numerals(self, query: Query, belief: Belief, coverage: float) -> dict[str, Any]:
        ranked = belief.ranked(self._forecaster.beliefs.nearness)
        chances = belief.exact[np.searchsorted(belief.numbers, ranked)].tolist()
        return {
            "text": query.example.text,
            "prediction": scale.as_numeral(ranked[0]) if len(ranked) else None,
            "probabilities": dict(zip(map(scale.as_numeral, ranked), chances, strict=True)),
            "interval": list(map(scale.as_numeral, self._calibration.interval(belief, coverage))),
            "coverage": coverage,
            "neighbours": self._neighbours(query),
        }

    def _finding(self, place: Place, query: Query, belief: Belief, verdict: Verdict) -> dict[str, Any]:
        sign = 1 if query.example == place.example else -1
        example, expected = place.example, sorted(sign * end for end in self._calibration.interval(belief))
        return {
            "line": place.line,
            "column": place.column,
            "numeral": place.written,
            "suspicion": round(verdict.suspicion, 3),
            "expected": list(map(scale.as_numeral, expected)),
            "slip": verdict.slip,
            "suggestion": None if verdict.meant is None else scale.as_numeral(sign * verdict.meant),
            "text": example.marked(REACH),
            "neighbours": self._neighbours(query),
        }

    def _neighbours(self, query: Query) -> list[dict[str, Any]]:
        nearest = zip(query.ids[:NEIGHBOURS].tolist(), query.distances.tolist(), strict=False)
        return [self._forecaster.retriever.datastore.neighbour(key, distance, REACH) for key, distance in nearest]


def _chunks(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    return (examples[start : start + CHUNK] for start in range(0, len(examples), CHUNK))


def _check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise UserError(f"{name}={value} must be a share between 0 and 1, such as 0.05 for 5%.")


def _device(name: str) -> torch.device:
    try:
        return torch.zeros(
            1, device=("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name
        ).device
    except (RuntimeError, AssertionError):
        raise UserError(f"device={name} is not available here. Write auto, cpu or cuda.") from None
