"""Lightning Trainers for a run's stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy

from numeracy.callbacks.checkpoints import AtomicCheckpointIO, OwnSignals
from numeracy.system.hardware import tune_cpu_memory
from numeracy.workflows.launch.cluster import Cluster


@dataclass
class Trainers:
    cluster: Cluster
    precision: str

    def __call__(self, callbacks: Sequence[pl.Callback], find_unused: bool = False, **options: Any) -> pl.Trainer:
        if self.cluster.accelerator == "cpu":
            tune_cpu_memory()
        several = self.cluster.size > 1
        strategy = DDPStrategy(
            find_unused_parameters=find_unused, gradient_as_bucket_view=True, broadcast_buffers=False
        )
        return pl.Trainer(
            accelerator=self.cluster.accelerator,
            devices=self.cluster.devices,
            num_nodes=self.cluster.nodes,
            strategy=strategy if several else "auto",
            # Naming the environment keeps Lightning from acting on Slurm's variables by itself.
            plugins=[TorchElasticEnvironment() if several else LightningEnvironment(), AtomicCheckpointIO()],
            callbacks=[OwnSignals(), *callbacks],
            enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
            enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
            enable_model_summary=False,
            **{"logger": False, "num_sanity_val_steps": 0, "precision": self.precision, **options},
        )
