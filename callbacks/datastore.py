"""Streaming a model's predictions to disk: a datastore's keys, or a split's queries."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from numeracy.datamodules.base import DataModule
from numeracy.datamodules.batching import ScoringBatches
from numeracy.datastore.manifest import MANIFEST, Manifest, layer_index
from numeracy.datastore.write import Addition, check_writable, content_of
from numeracy.encoder.tokens import Batch
from numeracy.encoder.windows import MASK
from numeracy.errors import RunError, UserError
from numeracy.lightning_modules.knnlm import KeyEncoder
from numeracy.system import distributed
from numeracy.system.locks import locked
from numeracy.system.row_log import RowLog

CORPUS = "training data, by BuildDatastore"


class RowWriter(pl.Callback):
    """Each process logs the rows it predicts; when all are done, rank 0 calls `finish`.

    Call `trainer.predict` with `return_predictions=False`, or Lightning keeps them all in memory.
    """

    def __init__(self, log: RowLog | None = None, finish: Callable[[], None] = lambda: None) -> None:
        self.rows, self.finish = log, finish
        self._pending: tuple[np.ndarray, dict[str, Tensor], Any] | None = None

    def done(self) -> np.ndarray | None:
        """[N] bool: the rows that were written before a kill."""
        return distributed.on_first(self.rows.done) if self.rows else None

    def on_predict_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, batch: Batch, *_: Any, **__: Any
    ) -> None:
        if self.rows is None or not len(batch):
            return
        # A GPU's rows are written one batch late, so that it computes while the host writes.
        on_gpu = pl_module.device.type == "cuda"
        copies = {name: tensor.to("cpu", non_blocking=on_gpu) for name, tensor in outputs.items()}
        copied = torch.cuda.current_stream().record_event() if on_gpu else None
        self._write_pending()
        self._pending = batch.rows, copies, copied
        if not on_gpu:
            self._write_pending()

    def _write_pending(self) -> None:
        if self.rows is None or self._pending is None:
            return
        (rows, copies, copied), self._pending = self._pending, None
        if copied is not None:
            copied.synchronize()
        arrays = {name: tensor.numpy() for name, tensor in copies.items()}
        if not all((array < np.inf).all() for array in arrays.values()):
            raise RunError("The model's outputs are NaN or infinite. Try trainer.precision=32, or train it again.")
        self.rows.append(rows, arrays)

    def on_predict_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.rows is not None:
            self._write_pending()
            self._close()
            distributed.barrier()
            distributed.on_first(self.finish)

    def _close(self, *_: Any, **__: Any) -> None:
        if self.rows is not None:
            self.rows.close()
        self.rows = self._pending = None

    on_exception = _close


class BuildDatastore(RowWriter):
    """When `trainer.fit(module, data)` ends, builds a datastore of the training numerals in `folder`.

    If a `ModelCheckpoint` monitors a score, the module first gets its best weights back, and keeps them.
    A datastore that this callback built before is replaced. Any other needs `overwrite`.
    """

    def __init__(
        self, folder: str | Path, layer: int = -2, windows: Sequence[str] = (MASK,), overwrite: bool = False
    ) -> None:
        super().__init__()
        self.folder, self.layer, self.windows = Path(folder).expanduser(), layer, list(windows)
        self.overwrite = overwrite

    def adding(self, addition: Addition) -> Self:
        """Take the keys of the next `trainer.predict` on a `KeyEncoder`. Every command builds a datastore so."""
        self.rows, self.finish = addition.log(), addition.commit
        return self

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        """Mistakes surface before training."""
        data = trainer.datamodule
        if not isinstance(data, DataModule) or not data.split("train").at_mask:
            raise UserError("BuildDatastore needs `trainer.fit(module, data)`, with a DataModule that serves MNP.")
        if self.windows != [MASK] and not data.words:
            raise UserError(f"The context ranges {', '.join(self.windows)} need a DataModule with words=True.")
        layer_index(self.layer, pl_module.encoder.depth)
        check_writable(self.folder, [data.path])
        if (self.folder / MANIFEST).exists() and not self.overwrite:
            corpora = [segment.corpus for segment in Manifest.load(self.folder).segments]
            if corpora != [CORPUS]:
                raise UserError(f"{self.folder} holds {', '.join(corpora)}. Name another, or pass overwrite=True.")

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        """The model is still on its device. By `on_fit_end`, Lightning has moved it to the CPU."""
        saver, data = trainer.checkpoint_callback, trainer.datamodule
        if getattr(saver, "monitor", None) and saver.best_model_path:
            pl_module.load_state_dict(torch.load(saver.best_model_path, "cpu", weights_only=True)["state_dict"])
        keys, split = KeyEncoder(pl_module.encoder, self.layer, self.windows), data.split("train")
        if trainer.fast_dev_run:
            split = replace(split, examples=split.examples[: data.batch_size * int(trainer.fast_dev_run)])
        reading, content = (keys.recipe(data), data.notation, data.style), content_of(split.examples, split.tokens)
        addition = Addition(self.folder, *reading, CORPUS, split.examples, content, trainer.precision, True)
        with ExitStack() as stack, torch.no_grad(), trainer.precision_plugin.predict_step_context():
            stack.callback(pl_module.train, pl_module.training)
            distributed.on_first(lambda: bool(stack.enter_context(locked(self.folder))))
            keys.eval()
            for batch in ScoringBatches(split, data.scoring_tokens, done=self.adding(addition).done()):
                self.on_predict_batch_end(trainer, pl_module, keys.predict_step(batch.to(pl_module.device), 0), batch)
            self.on_predict_epoch_end(trainer, pl_module)
