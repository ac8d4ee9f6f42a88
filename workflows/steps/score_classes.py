"""Scoring a saved classifier."""

import numpy as np
from scipy.special import log_softmax

from numeracy.callbacks.progress import Progress
from numeracy.encoder.weights import last_layer, load_classifier
from numeracy.metrics.classes import confusion
from numeracy.workflows.job.stage import Outcome, Stage
from numeracy.workflows.steps.finetune import CLASSIFIERS
from numeracy.workflows.steps.frozen_head import vectors_of


def score_classifier(stage: Stage) -> Outcome:
    job = stage.job
    loaded = load_classifier(stage.model, job.data.labels, new_head=False, fast=job.config.model.fast)
    module = CLASSIFIERS[job.config.task](loaded.encoder)
    names = list(dict.fromkeys([*job.scored_splits, job.predicted_split]))
    splits = [job.data.split(name) for name in names]
    if job.trains and job.config.model.frozen:  # the saved last layer is all that has changed
        weight, bias = (part.detach().numpy() for part in last_layer(loaded.encoder.model)[1].parameters())
        outputs = [log_softmax(part @ weight.T + bias, axis=1) for part in vectors_of(stage, names)]
    else:
        loaders = [job.data.scoring_batches(name) for name in names]
        stage.trainers([Progress(f"{stage.label} Scoring".strip())]).test(module, loaders, verbose=False)
        outputs = [module.results[name] for name in names]
    metrics: dict[str, float] = {}
    matrices, relations = {}, stage.model.relations
    for split, logs in zip(splits, outputs, strict=True):
        module.results[split.name] = logs = relations.adjust(split.examples, logs) if relations else logs
        if split.targets is None:
            continue
        metrics |= {f"{split.name}/{name}": value for name, value in module.score(split, logs).items()}
        matrices[split.name] = confusion(np.asarray(split.targets), logs.argmax(axis=1), len(module.labels)).tolist()
    return Outcome(metrics, lambda: module.predictions(splits[-1]), {"labels": module.labels, "confusion": matrices})
