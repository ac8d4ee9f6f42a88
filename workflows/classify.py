"""Scoring a saved classifier."""

from numeracy.callbacks.progress import Progress
from numeracy.encoder.weights import load_classifier
from numeracy.metrics.classes import confusion
from numeracy.workflows.fit import CLASSIFIERS
from numeracy.workflows.outcome import Outcome, Stage


def score_classifier(stage: Stage) -> Outcome:
    job = stage.job
    loaded = load_classifier(stage.model, job.data.labels, new_head=False, fast=job.config.model.fast)
    module = CLASSIFIERS[job.config.task](loaded.encoder)
    loaders = [job.data.scoring_batches(name) for name in job.scored_splits]
    stage.trainers([Progress(f"{stage.label} Scoring".strip())]).test(module, loaders, verbose=False)
    matrices = {
        loader.split.name: confusion(
            loader.split.targets, module.results[loader.split.name].argmax(axis=1), len(module.labels)
        ).tolist()
        for loader in loaders
        if loader.split.targets is not None
    }
    details = {"labels": module.labels, "confusion": matrices}
    return Outcome(module.scores, lambda: module.predictions(loaders[-1].split), details)
