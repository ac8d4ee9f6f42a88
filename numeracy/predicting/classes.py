"""A classifier's answers: one of its classes, or one of a question's options."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from numeracy.encoder.decoder import context_length
from numeracy.encoder.description import notation_fingerprint
from numeracy.encoder.prompted import Prompts
from numeracy.errors import UserError
from numeracy.predicting.model import SavedModel, is_rounded
from numeracy.system.plugins import is_import_path
from numeracy.text.answers import OptionAnswer
from numeracy.text.examples import Example, among_options

REPLAYED = 64


class Classes:
    has_options = False

    def __init__(self, model: SavedModel) -> None:
        self.model, self.labels = model, model.description.labels
        self.encoder = model.encoder(self.labels)
        if is_import_path(name := model.description.notation):  # only a user's own can have been edited
            recorded = model.description.reframed
            if not (recorded == notation_fingerprint(model.tokeniser.notation) if recorded else self._replays()):
                raise UserError(
                    f"The notation {name} changed since {model.folder.path} was made. Restore it, or train again."
                )

    def require_room(self, examples: Sequence[Example]) -> None:
        """Refuse texts that leave no room for the model's shots, unless it was stored with more than ever fit."""
        source, description = self.model.source, self.model.description
        if description.shots:
            prompts = Prompts(source.tokenizer, description, context_length(source.config))
            if len(prompts.backend.encode("".join(prompts.shots))) < prompts.limit:
                prompts.require_room(examples)

    def predict(self, examples: Sequence[Example], coverage: float = 0) -> Iterator[dict[str, Any]]:
        for example, logs in zip(examples, self.outputs(examples), strict=True):
            order = [at for at in np.argsort(-logs, kind="stable") if logs[at] > -np.inf]
            yield {
                "text": f"{example.text}\n{example.pair}".rstrip("\n"),
                "prediction": self.labels[logs.argmax()],
                "probabilities": {self.labels[at]: float(np.exp(logs[at])) for at in order},
            }

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """Return [N, classes] log-probabilities."""
        (outputs,) = self.model.run(examples, lambda batch: [self.encoder.classify(batch).log_softmax(dim=1)])
        relations = self.model.source.relations
        return relations.adjust(examples, outputs) if relations else outputs

    def checker(self) -> NoReturn:
        raise UserError(f"Checking needs a run of task=mnp, and this is one of task={self.model.task.name}.")

    def _replays(self) -> bool:
        """Tell whether the run's saved predictions come out again, for a model with no fingerprint of its notation."""
        run, task = self.model.folder, self.model.task
        lines, examples, has_pair = list[dict](), [], len(task.inputs) > 1 or self.has_options
        for line in islice(run.predictions(), 16 * REPLAYED) if run.finished else ():
            text, _, pair = line["text"].partition("\n")
            # A text with a line break of its own cannot be told from a pair, and a long one was saved cut.
            is_whole = line["text"].count("\n") == has_pair and len(text) < 4096
            if is_whole and not line.get("fold") and len(lines) < REPLAYED:
                at = text.find("[MASK]")
                lines.append(line)
                examples.append(Example(text, "", pair, (at, at + len("[MASK]")) if task.masked else None))
        rounding = 0.1 if is_rounded(run) else 0.005
        answers = zip(lines, self.predict(examples) if examples else (), strict=True)
        return all(abs(now["probabilities"][was["prediction"]] - was["probability"]) < rounding for was, now in answers)


class Options(Classes):
    has_options = True

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        OptionAnswer().absent(examples, len(self.labels))  # refuses too many options
        return among_options(examples, super().outputs(examples))
