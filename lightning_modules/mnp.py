"""Masked numeral prediction (Sakamoto and Aizawa, section 3)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from numeracy.datamodules.batching import Split
from numeracy.encoder.plain import Encoder
from numeracy.encoder.tokens import Batch, upload
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.errors import UserError
from numeracy.knnlm.ranking import Candidates
from numeracy.lightning_modules.base import Optimisation, TaskModule
from numeracy.metrics.numerals import NumeralAccuracy, exact_accuracy, hits


class MNP(TaskModule):
    """`oov_target` says what to train towards when no token has the numeral's value: nearest, first or skip."""

    monitor = "val/lm/exact_mean"
    token_ids: Tensor
    value_of_token: Tensor

    def __init__(
        self,
        encoder: Encoder,
        vocabulary: NumeralVocabulary,
        optimisation: Optimisation | None = None,
        seed: int = 0,
        oov_target: str = "skip",
    ) -> None:
        super().__init__(encoder, optimisation, seed)
        self.vocabulary, self.oov_target = vocabulary, oov_target
        self.register_buffer("token_ids", vocabulary.token_ids, persistent=False)
        self.register_buffer("value_of_token", vocabulary.value_of_token, persistent=False)

    def on_train_start(self) -> None:
        super().on_train_start()
        loader: Any = self.trainer.train_dataloader
        numerals = [example.numeral for example in loader.split.examples]
        target = {numeral: self.vocabulary.target(numeral, self.oov_target) for numeral in set(numerals)}
        self._targets = np.array([target[numeral] for numeral in numerals])
        if (self._targets < 0).all():
            raise UserError("No token has the value of any training numeral. Train with mnp.oov_target=nearest.")

    def losses(self, batch: Batch) -> Tensor:
        """Cross-entropy over the whole vocabulary, where every token with the right value is right."""
        logits, _ = self.encoder.fill_mask(batch)
        targets = upload(torch.from_numpy(self._targets[batch.rows]), self.device)
        right = self.value_of_token == targets.clamp(min=0)[:, None]
        numerals = logits[:, self.token_ids].masked_fill(~right, -torch.inf)
        return (logits.logsumexp(dim=1) - numerals.logsumexp(dim=1)) * (targets >= 0)

    def outputs(self, batch: Batch) -> Tensor:
        """[B, values] log p_LM."""
        return self.vocabulary.log_probabilities(self.encoder.fill_mask(batch, self.token_ids)[0])

    def score(self, split: Split, outputs: np.ndarray) -> dict[str, float]:
        candidates = Candidates(self.vocabulary.values)
        ranked = candidates.rank_lm(outputs)
        accepted = candidates.accepted([example.numeral for example in split.examples])
        accuracy = NumeralAccuracy([""], ["lm"], sync_on_compute=False)  # every process has all the outputs
        accuracy.update(hits(ranked, accepted)[:, None], np.ones((len(split), 1), bool))
        return accuracy.compute() | {"lm/exact_mean": exact_accuracy(ranked, accepted)}
