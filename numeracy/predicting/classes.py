"""A classifier's answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from numeracy.encoder.weights import load_classifier
from numeracy.predicting.model import SavedModel
from numeracy.text.examples import Example


class Classes:
    def __init__(self, model: SavedModel) -> None:
        self.model, self.labels = model, model.card.labels
        loaded = load_classifier(model.source, self.labels, new_head=False, fast=model.fast)
        self.encoder = loaded.encoder.eval().to(model.device)

    def __call__(self, examples: Sequence[Example]) -> Iterator[dict[str, Any]]:
        (outputs,) = self.model.run(examples, lambda batch: [self.encoder.classify(batch).log_softmax(dim=1)])
        relations, labels = self.model.source.relations, self.labels
        for example, logs in zip(examples, relations.adjust(examples, outputs) if relations else outputs, strict=True):
            yield {
                "text": f"{example.text}\n{example.pair}".rstrip("\n"),
                "prediction": labels[logs.argmax()],
                "probabilities": {labels[at]: float(np.exp(logs[at])) for at in np.argsort(-logs, kind="stable")},
            }
