"""Training, or resuming it, and saving the weights that did best on validation data."""

from dataclasses import asdict

import numpy as np
import pytorch_lightning as pl
import torch

from numeracy.callbacks import InnumeracyTrace
from numeracy.callbacks.checkpoints import BestWeights, ResumePoints
from numeracy.callbacks.progress import TrainingProgress
from numeracy.encoder.packed import PackedEncoder
from numeracy.encoder.source import Card
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.weights import Loaded, load_classifier, load_masked_lm
from numeracy.errors import UserError
from numeracy.lightning_modules import CND, MNP, QNLI, QP, QQA, Classifier, Optimisation, TaskModule
from numeracy.system import distributed
from numeracy.system.signals import deferred
from numeracy.system.storage import remove
from numeracy.system.terminal import note
from numeracy.text.examples import text_hashes
from numeracy.workflows.job.prepare import Job
from numeracy.workflows.job.stage import Stage

CLASSIFIERS: dict[str, type[Classifier]] = {"cnd": CND, "qp": QP, "qnli": QNLI, "qqa": QQA}


def fit(stage: Stage) -> None:
    job, folder, settings = stage.job, stage.folder, stage.job.config.trainer
    loaded, module = _fresh_module(job)
    job.data.trainer = None
    per_epoch = job.data.train_dataloader().per_epoch
    steps = per_epoch * settings.max_epochs
    best = BestWeights(folder.checkpoints)
    points = ResumePoints(folder.checkpoints, settings.checkpoint_minutes, settings.checkpoint_steps)
    bar = TrainingProgress(stage.label or "Training", per_epoch, settings.log_every_n_steps)
    trainer = stage.trainers(
        [bar, *_observers(stage), best, points],
        find_unused="find_unused" in settings.strategy or not isinstance(loaded.encoder, PackedEncoder),
        logger=stage.tracker,
        max_epochs=-1,
        max_steps=steps if settings.max_steps < 0 else min(steps, settings.max_steps),
        reload_dataloaders_every_n_epochs=1,  # a resumed epoch is shorter than the next
    )
    if resume_from := distributed.on_first(points.latest):
        note(f"Resuming from {resume_from}.")

    def save_best() -> None:
        module.load_state_dict(best.load()["state_dict"])
        loaded.has_lm_head |= job.config.task == "mnp"
        loaded.save(folder.model, card_of(job), text_hashes(job.data.training().examples))
        for path in [folder.checkpoints] if stage.fold_of else points.all():
            remove(path)

    with deferred():
        trainer.fit(module, datamodule=job.data, ckpt_path=resume_from, weights_only=True)
        distributed.on_first(save_best)
    job.data.trainer = None  # it would keep the optimiser's memory alive


def keep_pretrained(stage: Stage) -> None:
    """Without training, the run folder still gets the model, which its datastore belongs to."""
    job = stage.job

    def save() -> None:
        if job.config.task == "mnp":
            loaded = load_masked_lm(job.source)
        else:
            loaded = load_classifier(job.source, job.data.labels, new_head=False)
        loaded.save(
            stage.folder.model, card_of(job), np.empty(0, np.uint64), job.source.relations if job.data.labels else None
        )

    distributed.on_first(save)


def card_of(job: Job) -> Card:
    config = job.config
    trained_on = job.trained_on + ([f"{config.task}:{config.data.name}"] if job.trains else [])
    return Card(config.task, config.notation, job.data.max_length, job.data.labels, trained_on, asdict(job.data.style))


def _fresh_module(job: Job) -> tuple[Loaded, TaskModule]:
    config = job.config
    torch.manual_seed(config.seed)
    optimisation = Optimisation(**vars(config.optim))
    module: TaskModule
    if config.task == "mnp":
        loaded = load_masked_lm(job.source, config.model.fast, config.model.dropout)
        vocabulary = NumeralVocabulary(job.source.tokenizer)
        module = MNP(loaded.encoder, vocabulary, optimisation, config.seed, config.mnp.oov_target)
    else:
        loaded = load_classifier(job.source, job.data.labels, True, config.model.fast, config.model.dropout)
        module = CLASSIFIERS[config.task](loaded.encoder, optimisation, config.seed)
    if config.model.freeze_embeddings:
        loaded.encoder.model.get_input_embeddings().requires_grad_(False)
    if config.model.gradient_checkpointing:
        try:
            loaded.encoder.checkpoint_gradients()
        except ValueError:
            raise UserError(
                f"{config.model.label} cannot checkpoint gradients. Lower data.max_tokens instead."
            ) from None
    return loaded, module


def _observers(stage: Stage) -> list[pl.Callback]:
    config, data = stage.job.config, stage.job.data
    if config.task != "cnd" or config.split != "test" or not config.cnd.trace_points:
        return []
    test = data.test_dataloader()
    if not all(name in test.split.subsets and test.split.subsets[name].any() for name in ("t1", "t2")):
        return []
    return [InnumeracyTrace(test, stage.folder.path, config.cnd.trace_points, config.cnd.trace_size)]
