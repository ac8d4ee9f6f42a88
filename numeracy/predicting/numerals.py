"""A kNN-LM's answers: the numeral for a mask, and whether a written one looks wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from torch import Tensor

from numeracy.datastore.read import Own
from numeracy.encoder.tokens import Batch
from numeracy.encoder.windows import MASK
from numeracy.errors import UserError
from numeracy.knnlm.queries import Queries, Query, own_passages
from numeracy.knnlm.saved import AGAIN
from numeracy.knnlm.slips import judge, negated
from numeracy.predicting.model import SavedModel
from numeracy.predicting.own import OwnPassages
from numeracy.text.examples import Example

NEIGHBOURS, REACH = 3, 120


class Numerals:
    def __init__(self, model: SavedModel) -> None:
        run = model.folder
        if not (saved := model.calibration):
            raise UserError(
                f"{run.path} is not calibrated. Finish it, or name the folder that `evaluate run={run.path}` writes."
            )
        scored = run.record()["identity"].get("content of the model's weights")
        if model.source.fingerprint != (model.description.files if run.model.is_dir() else scored):
            raise UserError(f"The model {model.source.name} has changed since {run.path} was calibrated. {AGAIN}")
        self.model, self.vocabulary = model, model.source.vocabulary()
        self.forecaster = saved.load(self.vocabulary.values, model.style, model.device)
        self.datastore, self.calibration = self.forecaster.retriever.datastore, self.forecaster.calibration
        wanted = replace(self.datastore.recipe, tokenizer=model.tokeniser.fingerprint, windows=[])
        if cause := self.datastore.mismatch(wanted, model.tokeniser.notation):
            raise UserError(f"{cause}\nOr restore what the run used. {AGAIN}")
        self.encoder = model.encoder([])
        if (module := getattr(self.encoder, "module", None)) and not module.has_own_outputs:
            self.encoder = module.encoder  # which also gives the numerals that it decodes
        self.token_ids = self.vocabulary.token_ids.to(model.device) if model.description.lm_head else None

    def require_room(self, examples: Sequence[Example]) -> None:
        """Accept any text, since a long one is cut around its mask."""

    def predict(self, examples: Sequence[Example], coverage: float) -> Iterator[dict[str, Any]]:
        for query in self._queries(examples, own_passages(examples)):
            belief = self.forecaster.belief(query)
            ranked = self.forecaster.ranked(belief)
            yield {
                "text": query.example.text,
                "prediction": next(iter(ranked), None),
                "probabilities": ranked,
                "interval": self.calibration.interval(belief, coverage),
                "coverage": coverage,
                "neighbours": self._neighbours(query),
            }

    def checker(self) -> "Numerals":
        if not self.calibration.suspicions:
            raise UserError(
                "This run had no validation numeral to calibrate on, since its model had trained on them all. "
                "Calibrate it on other text with `numeracy evaluate run=RUN data.path=FILE`."
            )
        return self

    def judge(self, examples: Sequence[Example]) -> Iterator[dict[str, Any]]:
        """Yield a finding for each numeral, whatever its suspicion, with all fields but its place."""
        own = {text: self._own(text) for text in {example.text for example in examples}}
        queries = self._queries(list(map(self._as_trained, examples)), [own[example.text] for example in examples])
        for example, query in zip(examples, queries, strict=True):
            belief, signed = self.forecaster.belief(query), str if query.example == example else negated
            verdict = judge(belief, query.example.numeral)
            yield {
                "suspicion": verdict.suspicion,
                "expected": sorted(map(signed, self.calibration.interval(belief)), key=Decimal),
                "slip": verdict.slip,
                "suggestion": verdict.meant and signed(verdict.meant),
                "text": example.marked(REACH),
                "neighbours": self._neighbours(query),
            }

    @cached_property
    def _own(self) -> OwnPassages:
        return OwnPassages(self.datastore)

    def _as_trained(self, example: Example) -> Example:
        """A run that knows no negative numerals sees the sign as context, and judges the size."""
        start, end = example.span or (0, 0)
        return example._replace(span=(start + (example.text[start] == "-" and not self.model.style.signs), end))

    def _queries(self, examples: Sequence[Example], own: Sequence[Own]) -> Queries:
        window = self.forecaster.retriever.window

        def step(batch: Batch) -> list[Tensor]:
            keys, logits = self.encoder.keys(batch, self.datastore.recipe.layer, [window], self.token_ids)
            return [keys[window], *([] if logits is None else [self.vocabulary.log_probabilities(logits)])]

        keys, *lm = self.model.run(examples, step, at_mask=True, words=window != MASK)
        return self.forecaster.search(examples, own, keys, lm[0] if lm else None)

    def _neighbours(self, query: Query) -> list[dict[str, Any]]:
        return self.datastore.neighbours(query.ids[:NEIGHBOURS], query.distances, REACH)
