"""Lightning Trainers for a run's stages, and a quiet terminal."""

import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import transformers
from huggingface_hub.utils import enable_progress_bars
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy

from numeracy.callbacks.checkpoints import AtomicCheckpointIO, OwnSignals
from numeracy.hardware import tune_cpu_memory
from numeracy.terminal import notes
from numeracy.workflows.launch import Cluster


def quieten() -> None:
    """Hide the libraries' advice on choices that this project makes on purpose."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if notes.is_terminal and "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
        enable_progress_bars()  # those of downloads, which the line above also hides
    for name in ("pytorch_lightning", "lightning_fabric", "huggingface_hub", "faiss"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")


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
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **{"logger": False, "precision": self.precision, **options},
        )
