"""Progress bars."""

import math
from contextlib import ExitStack
from typing import Any

import pytorch_lightning as pl

from numeracy.system.terminal import note, progress


class Progress(pl.Callback):
    """One bar for a loop of scoring or encoding."""

    def __init__(self, description: str) -> None:
        self.description, self._bars = description, ExitStack()

    def _open(self, total: float, done: int = 0) -> None:
        self._advance = self._bars.enter_context(progress(self.description, total, done))

    def on_test_start(self, trainer: pl.Trainer, _module: pl.LightningModule) -> None:
        self._open(sum(trainer.num_test_batches))

    def on_predict_start(self, trainer: pl.Trainer, _module: pl.LightningModule) -> None:
        self._open(sum(trainer.num_predict_batches))

    def on_test_batch_end(self, *_: Any, **__: Any) -> None:
        self._advance()

    def teardown(self, *_: Any, **__: Any) -> None:
        self._bars.close()

    on_predict_batch_end = on_test_batch_end
    on_exception = teardown


class TrainingProgress(Progress):
    def on_train_start(self, trainer: pl.Trainer, _module: pl.LightningModule) -> None:
        self._open(trainer.max_steps, trainer.global_step)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: Any, *_: Any) -> None:
        loss = pl_module.curves.loss
        self._advance(status="" if math.isnan(loss) else f"loss {loss:.3f}")

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            epoch, score = trainer.global_step / trainer.num_training_batches, pl_module.scores[pl_module.monitor]
            note(f"{self.description}, epoch {epoch:.3g}: {pl_module.monitor} {100 * score:.2f}")
