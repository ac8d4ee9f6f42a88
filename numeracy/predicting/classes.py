"""A classifier's answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from numeracy.encoder.saved import saved_encoder
from numeracy.errors import UserError
from numeracy.predicting.model import SavedModel
from numeracy.tasks import OPTIONS
from numeracy.text.examples import Example, among_options, options_of


class Classes:
    def __init__(self, model: SavedModel) -> None:
        self.model, self.labels = model, model.card.labels
        self.encoder = saved_encoder(model.source, self.labels, model.fast).eval().to(model.device)

    def __call__(self, examples: Sequence[Example]) -> Iterator[dict[str, Any]]:
        relations, labels, choosing = self.model.source.relations, self.labels, self.model.task.kind == OPTIONS
        if choosing and any(len(options_of(example.pair, len(labels) + 1)) > len(labels) for example in examples):
            raise UserError(f"The model was trained on at most {len(labels)} options, and can choose no later one.")
        (outputs,) = self.model.run(examples, lambda batch: [self.encoder.classify(batch).log_softmax(dim=1)])
        outputs = relations.adjust(examples, outputs) if relations else outputs
        for example, logs in zip(examples, among_options(examples, outputs) if choosing else outputs, strict=True):
            order = [at for at in np.argsort(-logs, kind="stable") if logs[at] > -np.inf]
            yield {
                "text": f"{example.text}\n{example.pair}".rstrip("\n"),
                "prediction": labels[logs.argmax()],
                "probabilities": {labels[at]: float(np.exp(logs[at])) for at in order},
            }
