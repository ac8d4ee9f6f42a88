"""A saved model, run on examples without a Trainer."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from numeracy.encoder.source import CARD, ModelSource
from numeracy.encoder.tokenise import Tokeniser
from numeracy.encoder.tokens import Batch
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.weights import load_classifier, load_masked_lm
from numeracy.encoder.windows import MASK
from numeracy.errors import RunError, UserError
from numeracy.system.hardware import fastest_dtype
from numeracy.system.terminal import warn
from numeracy.text.examples import Example
from numeracy.text.notations import get_notation

TOKENS = {"cpu": 2048, "cuda": 16384}  # in a forward pass


class SavedModel:
    def __init__(self, folder: Path, device: torch.device, trust_remote_code: bool) -> None:
        self.source, self.device = ModelSource(folder, None, trust_remote_code), device
        if (card := self.source.card) is None:
            raise UserError(f"{folder} has no {CARD}, so numeracy did not save it. Name a run folder that train wrote.")
        self.card, self.tokeniser = card, Tokeniser(self.source.tokenizer, get_notation(card.notation), card.max_length)
        if card.task == "mnp":
            loaded, self.vocabulary = load_masked_lm(self.source), NumeralVocabulary(self.source.tokenizer)
        else:
            loaded = load_classifier(self.source, card.labels, new_head=False)
        self.encoder = loaded.encoder.eval().to(device)

    def classify(self, examples: Sequence[Example]) -> np.ndarray:
        """[N, labels] log-probabilities."""
        (logs,) = self._run(examples, False, lambda batch: [self.encoder.classify(batch).log_softmax(dim=1)])
        return self.source.relations.adjust(examples, logs) if self.source.relations else logs

    def encode(self, examples: Sequence[Example], layer: int, window: str) -> tuple[np.ndarray, np.ndarray | None]:
        """[N, width] keys and, if the model has an LM head, [N, values] log p_LM."""
        token_ids = self.vocabulary.token_ids.to(self.device) if self.card.lm_head else None

        def step(batch: Batch) -> list[Tensor]:
            keys, logits = self.encoder.keys(batch, layer, [window], token_ids)
            return [keys[window], *([] if logits is None else [self.vocabulary.log_probabilities(logits)])]

        keys, *lm = self._run(examples, window != MASK, step)
        return keys, lm[0] if lm else None

    def _run(self, examples: Sequence[Example], words: bool, step: Callable[[Batch], list[Tensor]]) -> list[np.ndarray]:
        tokens, is_mnp = self.tokeniser(examples, words), self.card.task == "mnp"
        if not is_mnp and tokens.cut.any():
            warn(f"{tokens.cut.sum():,} texts are cut to the model's {self.card.max_length} tokens.")
        runs = tokens.runs(tokens.by_length(np.arange(len(examples))), TOKENS.get(self.device.type, TOKENS["cpu"]))
        dtype = fastest_dtype(self.device)
        with torch.no_grad(), torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
            parts = [step(tokens.batch(rows, at_mask=is_mnp).to(self.device)) for rows in runs]
        order = np.argsort(np.concatenate(runs))
        arrays = [torch.cat(column).float().cpu().numpy()[order] for column in zip(*parts, strict=True)]
        if any(np.isnan(array).any() for array in arrays):
            raise RunError(f"The outputs of {self.source.name} are NaN. Train it again.")
        return arrays
