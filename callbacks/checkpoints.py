"""The best weights by validation score, and checkpoints to resume from. Both hold tensors and primitives only."""

import signal
import time
import zipfile
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from numeracy.system import distributed
from numeracy.system.signals import Interrupted, listener
from numeracy.system.storage import written_aside
from numeracy.system.terminal import warn

KEPT = 2


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes straight to disk; Lightning's own first builds the whole file in memory."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with written_aside(Path(path)) as aside, aside.open("wb") as file:
            torch.save(checkpoint, file)


def is_whole(path: Path) -> bool:
    """Checks the CRCs of a checkpoint's archive, which `torch.load` does not."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile, EOFError):
        return False


class BestWeights(pl.Callback):
    """Keeps `best.ckpt`. Of equal scores the later wins, having trained longer."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "best.ckpt"

    def load(self) -> dict[str, Any]:
        return torch.load(self.path, "cpu", weights_only=True, mmap=True)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # so that Lightning validates even in the middle of an epoch

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        score = pl_module.scores[pl_module.monitor]
        # The file, not this object, remembers the best score, so the two agree after any kill.
        if trainer.is_global_zero and (not self.path.exists() or score >= self.load()["score"]):
            best = {"state_dict": pl_module.state_dict(), "score": score, "global_step": trainer.global_step}
            AtomicCheckpointIO().save_checkpoint(best, self.path)


class ResumePoints(pl.Callback):
    """Saves every so many minutes or steps, and when a signal asks the run to stop.

    The checkpoints leave out the state of Lightning's loops: `TrainingSteps` finds its place from the step.
    """

    def __init__(self, folder: Path, minutes: float = 5.0, steps: int | None = None) -> None:
        self.folder, self.seconds, self.steps = folder, 60 * minutes, steps

    def all(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.ckpt"))

    def latest(self) -> Path | None:
        """The newest whole checkpoint. Damaged ones are reported and removed."""
        best = self.folder / "best.ckpt"
        if best.exists() and not is_whole(best):
            warn(f"{best} is damaged, so training starts again from the beginning.")
            for path in (*self.all(), best):
                path.unlink()
        for path in reversed(self.all()):
            if is_whole(path):
                return path
            warn(f"{path} is damaged. Falling back to the checkpoint before it, or to the start.")
            path.unlink()
        return None

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        # After an epoch's last step, validation comes first, or a resumed run would skip it.
        if not trainer.is_last_batch:
            self._save_if_due(trainer)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._save_if_due(trainer)

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        del checkpoint["loops"]

    def on_load_checkpoint(self, trainer: pl.Trainer, _module: Any, checkpoint: dict[str, Any]) -> None:
        steps = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
        steps.total.ready = steps.total.completed = checkpoint["global_step"]

    def _save_if_due(self, trainer: pl.Trainer) -> None:
        step = trainer.global_step
        if step == trainer.max_steps:
            return
        due = time.monotonic() - self._saved_at >= self.seconds or bool(self.steps and step % self.steps == 0)
        stop, due = distributed.on_any(bool(listener.received), due)
        if stop or due:
            trainer.save_checkpoint(self.folder / f"step-{step:09d}.ckpt", weights_only=False)
            self._saved_at = time.monotonic()
            for path in self.all()[:-KEPT] if trainer.is_global_zero else []:
                path.unlink()
        if stop:
            raise Interrupted(max(distributed.gather(listener.received)) or signal.SIGTERM)


class OwnSignals(pl.Callback):
    """Lightning installs a SIGTERM handler at the start of each loop. This puts ours back."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        listener.install()

    on_test_start = on_predict_start = on_train_start
