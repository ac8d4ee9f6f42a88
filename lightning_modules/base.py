"""What the tasks share: the optimiser step, and scoring each split once over all processes."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.strategies import ParallelStrategy
from torch import Tensor

from numeracy.datamodules.batching import Split, Step
from numeracy.encoder.plain import Encoder
from numeracy.encoder.tokens import Batch
from numeracy.errors import RunError
from numeracy.system import distributed
from numeracy.text.examples import hash_text


@dataclass(frozen=True)
class Optimisation:
    lr: float = 5e-5
    weight_decay: float = 0.0
    warmup: float = 0.06  # the share of all steps over which the rate rises
    schedule: str = "linear"  # or "constant"
    clip: float = 1.0  # the largest gradient norm, or 0 for any

    def rate(self, step: int, total: float) -> float:
        rising = self.warmup * total
        if step + 1 < rising:
            return self.lr * (step + 1) / rising
        return self.lr * (min((total - step) / max(total - rising, 1), 1) if self.schedule == "linear" else 1)


class TaskModule(pl.LightningModule):
    """Subclasses give `losses`, `outputs` and `score`.

    One Lightning batch is one optimiser step, however many forward passes it takes, and its dropout and
    learning rate follow from its number. So nothing but weights and the optimiser is needed to resume.
    """

    monitor: ClassVar[str]  # the validation score that chooses the best checkpoint

    def __init__(self, encoder: Encoder, optimisation: Optimisation | None = None, seed: int = 0) -> None:
        super().__init__()
        self.encoder, self.optimisation, self.seed = encoder, optimisation or Optimisation(), seed
        self.automatic_optimization = False
        self.scores: dict[str, float] = {}  # of the latest validation or test
        self.results: dict[str, np.ndarray] = {}  # its `outputs` for each split, in the examples' order
        self._collected: dict[int, list[tuple[np.ndarray, Tensor]]] = defaultdict(list)

    def losses(self, batch: Batch) -> Tensor:
        """[B]"""
        raise NotImplementedError

    def outputs(self, batch: Batch) -> Tensor:
        """[B, ...] what `score` needs."""
        raise NotImplementedError

    def score(self, split: Split, outputs: np.ndarray) -> dict[str, float]:
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.dim() > 1], "weight_decay": self.optimisation.weight_decay},
            {"params": [p for p in trained if p.dim() <= 1], "weight_decay": 0.0},
        ]
        # A fused optimiser would undo fp16's loss scaling only after the gradients were clipped.
        fused = self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed"
        return torch.optim.AdamW(groups, lr=self.optimisation.lr, fused=fused)

    def on_train_start(self) -> None:
        self.train()
        self._total_steps = self.trainer.estimated_stepping_batches

    def training_step(self, step: Step, _index: int) -> Tensor:
        """Returns this process's share of the step's mean loss."""
        _seed(hash_text(f"{self.seed} {self.global_step} {self.global_rank}") >> 1, self.device)
        optimizer: Any = self.optimizers()
        for group in optimizer.param_groups:
            group["lr"] = self.optimisation.rate(self.global_step, self._total_steps)
        total = torch.zeros((), device=self.device)
        for part in step.parts:
            with self._exchanging(part is step.parts[-1]):
                loss = self.losses(part).sum() * (0.0 if step.idle else 1 / len(step.rows))
                self.manual_backward(loss * self.trainer.world_size)  # DDP averages over the processes
            total += loss.detach()
        optimizer.step()
        optimizer.zero_grad()
        return total

    def _exchanging(self, gradients: bool) -> AbstractContextManager:
        strategy = self.trainer.strategy
        return (
            strategy.block_backward_sync()
            if isinstance(strategy, ParallelStrategy) and not gradients
            else nullcontext()
        )

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        if not self.optimisation.clip:
            return
        if optimizer.defaults["fused"]:  # it divides by `grad_scale` as it reads the gradients, saving a pass
            norm = torch.nn.utils.get_total_norm([p.grad for p in self.parameters() if p.grad is not None])
            optimizer.grad_scale = ((norm + 1e-6) / self.optimisation.clip).clamp(min=1.0)
        else:
            torch.nn.utils.clip_grad_norm_(self.parameters(), self.optimisation.clip)

    def validation_step(self, batch: Batch, _index: int, dataloader_idx: int = 0) -> None:
        if len(batch):
            self._collected[dataloader_idx].append((batch.rows, self.outputs(batch)))

    def test_step(self, batch: Batch, _index: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, _index, dataloader_idx)

    def on_validation_epoch_end(self) -> None:
        self._score_all(self.trainer.val_dataloaders)

    def on_test_epoch_end(self) -> None:
        self._score_all(self.trainer.test_dataloaders)

    def _score_all(self, loaders: Any) -> None:
        collected, self._collected = self._collected, defaultdict(list)
        if self.trainer.sanity_checking:
            return
        self.scores = {}
        for index, loader in enumerate(loaders if isinstance(loaders, list | tuple) else [loaders]):
            split = loader.split
            rows, outputs = gather_in_order(collected[index])
            if not np.array_equal(rows, np.arange(len(split))):
                raise RunError(f"{len(rows)} outputs for {len(split)} {split.name} examples: score whole splits only.")
            self.results[split.name] = outputs
            if split.examples[0].label:
                self.scores |= {f"{split.name}/{name}": value for name, value in self.score(split, outputs).items()}
        self.log_dict({name: float(value) for name, value in self.scores.items()}, logger=False)


def gather_in_order(parts: list[tuple[np.ndarray, Tensor]]) -> tuple[np.ndarray, np.ndarray]:
    """Every process's (rows, outputs), sorted by row."""
    mine = [(rows, outputs.cpu().numpy()) for rows, outputs in parts]
    rows, outputs = map(
        np.concatenate, zip(*(part for share in distributed.gather(mine) for part in share), strict=True)
    )
    if np.isnan(outputs).any():
        raise RunError("The model's outputs are NaN, so training has diverged. Lower optim.lr.")
    order = np.argsort(rows)
    return rows[order], outputs[order]


def _seed(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` for one device; it would otherwise queue a call for every unused kind of device."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    elif device.type == "cuda":
        torch.cuda.manual_seed(seed)
    else:
        torch.manual_seed(seed)
