"""Streaming a model's predictions to disk: a datastore's keys, or a split's queries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import BasePredictionWriter
from torch import Tensor

from numeracy.datastore.write import Addition
from numeracy.encoder.tokens import Batch
from numeracy.errors import RunError
from numeracy.system import distributed
from numeracy.system.row_log import RowLog


class RowWriter(BasePredictionWriter):
    """Each process logs the rows it predicts; when all are done, rank 0 calls `finish`.

    Call `trainer.predict` with `return_predictions=False`, or Lightning keeps them all in memory.
    """

    def __init__(self, log: RowLog, finish: Callable[[], None]) -> None:
        super().__init__("batch")
        self.rows, self.finish = log, finish
        self._pending: tuple[np.ndarray, dict[str, Tensor], Any] | None = None

    def write_on_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        prediction: dict[str, Tensor],
        batch_indices: Sequence[int] | None,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int,
    ) -> None:
        if not len(batch):
            return
        # A GPU's rows are written one batch late, so that it computes while the host writes.
        on_gpu = pl_module.device.type == "cuda"
        copies = {name: tensor.to("cpu", non_blocking=on_gpu) for name, tensor in prediction.items()}
        copied = torch.cuda.current_stream().record_event() if on_gpu else None
        self._write_pending()
        self._pending = batch.rows, copies, copied
        if not on_gpu:
            self._write_pending()

    def _write_pending(self) -> None:
        if self._pending is None:
            return
        (rows, copies, copied), self._pending = self._pending, None
        if copied is not None:
            copied.synchronize()
        arrays = {name: tensor.numpy() for name, tensor in copies.items()}
        if not all((array < np.inf).all() for array in arrays.values()):
            raise RunError("The model's outputs are NaN or infinite. Try trainer.precision=32, or train it again.")
        self.rows.append(rows, arrays)

    def on_predict_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._write_pending()
        self.rows.close()
        distributed.barrier()
        distributed.on_first(self.finish)

    def on_exception(self, trainer: pl.Trainer, pl_module: pl.LightningModule, exception: BaseException) -> None:
        self.rows.close()


class DatastoreWriter(RowWriter):
    """Builds a datastore from `trainer.predict` on a `KeyEncoder`. Every command builds one this way."""

    def __init__(self, addition: Addition) -> None:
        super().__init__(addition.log(), addition.commit)
