"""Progress bars, training curves, and the stop on a NaN loss."""

import math
import time
from contextlib import ExitStack
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from numeracy.errors import RunError
from numeracy.system import distributed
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
    """Also logs the curves. The loss is read every `every` steps, since reading it waits for the GPU."""

    def __init__(self, description: str, steps_per_epoch: int, every: int = 10) -> None:
        super().__init__(description)
        self.steps_per_epoch, self.every = steps_per_epoch, every
        self._losses: list[Tensor] = []
        self._examples, self._status = 0, ""

    def on_train_start(self, trainer: pl.Trainer, _module: pl.LightningModule) -> None:
        self._open(trainer.max_steps, trainer.global_step)
        self._since = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, _module: Any, outputs: Any, batch: Any, _index: int) -> None:
        self._losses.append(outputs["loss"])
        self._examples += len(batch.rows)
        step = trainer.global_step
        if step % self.every == 0 or step == trainer.max_steps or trainer.is_last_batch:
            loss = sum(distributed.gather(float(sum(self._losses)))) / len(self._losses)
            if not math.isfinite(loss):
                raise RunError(
                    f"The loss turned NaN or infinite by step {step}, so the run has stopped. "
                    "Lower optim.lr, or try trainer.precision=32."
                )
            curves = {
                "train/loss": loss,
                "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
                "train/examples_per_second": self._examples / max(time.monotonic() - self._since, 1e-9),
                "train/epoch": step / self.steps_per_epoch,
            }
            for logger in trainer.loggers:
                logger.log_metrics(curves, step)
            self._losses, self._examples, self._since = [], 0, time.monotonic()
            self._status = f"loss {loss:.3f}"
        self._advance(status=self._status)

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        self._advance(0, "validating")

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        for logger in trainer.loggers:
            logger.log_metrics(pl_module.scores, trainer.global_step)
        epoch, score = trainer.global_step / self.steps_per_epoch, pl_module.scores[pl_module.monitor]
        note(f"{self.description}, epoch {epoch:.3g}: {pl_module.monitor} {100 * score:.2f}")
        self._since = time.monotonic()
