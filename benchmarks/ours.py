"""Numeracy in the speed benchmark: its own modules and Trainer, as `train.py` runs them."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl

from benchmarks.baselines import Tick
from benchmarks.workloads import Workload
from numeracy.callbacks.datastore import RowWriter
from numeracy.configs.schema import TrainerConfig
from numeracy.datamodules.base import DataModule
from numeracy.datamodules.batching import ScoringBatches, Split, Step
from numeracy.encoder.source import ModelSource
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.weights import load_classifier, load_masked_lm
from numeracy.lightning_modules import MNP, Classifier, KeyEncoder, TaskModule
from numeracy.system.row_log import RowLog
from numeracy.workflows.job.trainers import Trainers
from numeracy.workflows.launch.cluster import find_cluster


class Given:
    """Batches made ahead, like the baselines'."""

    def __init__(self, split: Split, batches: list[Any]) -> None:
        self.split, self.batches = split, batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Any:
        return iter(self.batches)


def ours(workload: Workload, tick: Tick) -> None:
    source, cluster = ModelSource(workload.model), find_cluster(TrainerConfig(accelerator=workload.device))
    trainers = Trainers(cluster, cluster.precision("auto"))
    data = DataModule(task="qnli" if workload.labels else "mnp", tokenizer=source.tokenizer)
    data.labels = workload.labels
    split = data.encode("train", workload.examples)
    if workload.work == "keys":
        _keys(workload, split, source, trainers, tick)
        return
    module: TaskModule
    if workload.labels:
        module = Classifier(load_classifier(source, workload.labels).encoder)
    else:
        module = MNP(load_masked_lm(source).encoder, NumeralVocabulary(source.tokenizer), oov_target="first")
    steps = [
        Step(
            [split.batch(run) for run in split.tokens.runs(split.tokens.by_length(rows), cluster.max_tokens)],
            rows,
            False,
        )
        for rows in np.arange(len(split)).reshape(len(workload.shuffled), -1)
    ]
    ticker = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: tick())
    trainers([ticker], max_epochs=1).fit(module, Given(split, [steps[-1], *steps * workload.rounds]))


def _keys(workload: Workload, split: Split, source: ModelSource, trainers: Trainers, tick: Tick) -> None:
    """Batches are cut by tokens, so a round's ticks all come at its end. Writing the keys to disk is timed too."""
    batches = list(ScoringBatches(split, trainers.cluster.scoring_tokens))

    def after_batch(_trainer: Any, _module: Any, _outputs: Any, _batch: Any, index: int, *_: Any) -> None:
        for _tick in range(1 if index == 0 else len(workload.shuffled) * (index % len(batches) == 0)):
            tick()

    with tempfile.TemporaryDirectory() as folder:
        writer = RowWriter(RowLog(Path(folder), len(split), {"mask": source.config.hidden_size}), lambda: None)
        trainer = trainers([writer, pl.callbacks.LambdaCallback(on_predict_batch_end=after_batch)])
        loader = Given(split, [batches[-1], *batches * workload.rounds])
        trainer.predict(KeyEncoder(load_masked_lm(source).encoder), loader, return_predictions=False)
