"""Refusing jobs whose scores would be wrong or meaningless."""

from pathlib import Path

import numpy as np

from numeracy.configs.loader import Request
from numeracy.encoder.weights import has_lm_head
from numeracy.errors import UserError
from numeracy.runs import RunFolder
from numeracy.search import has_faiss
from numeracy.system.terminal import note, warn
from numeracy.text.examples import text_hashes
from numeracy.workflows.job.prepare import CONTENT, Job
from numeracy.workflows.steps.encode import open_datastores, recipe_of

FEWEST_FOR_FUSION = 20


def check(job: Job, request: Request) -> None:
    config = job.config
    if config.task == "mnp":
        recipe_of(job, job.source, weights=False)  # checks the layer
        if (config.knn.index == "approximate" or config.knn.backend == "faiss") and not has_faiss():
            raise UserError("This search needs Faiss. Install numeracy with its extra [cpu] or [gpu].")
        if config.knn.datastore:
            open_datastores(job, job.source)
        _check_shares(job)
        if not has_lm_head(job.source):
            outcome = "a new one is trained from scratch" if job.trains else "it is scored by kNN alone"
            note(f"{config.model.label} has no masked-LM head, so {outcome}.")
    elif job.source.tokenizer.pad_token_id is None or job.source.config.is_encoder_decoder:
        raise UserError(f"{config.model.label} is not an encoder. Choose one, such as model=bert.")
    elif not job.trains:
        _check_head(job)
    if job.scored_run and not any(
        key.startswith(("data", "notation", "numerals.", "cnd.", "preset", "experiment")) for key in request.given
    ):
        _check_unchanged(job)
    earlier = config.run or config.init_from
    if earlier and RunFolder(earlier).fold(0).path.exists() and not (config.run and job.folds):
        note(f"{earlier} was cross-validated. This uses the model of its first fold.")
    for part in job.folds or [job]:
        _check_unseen(part, whole_dataset=bool(job.folds) and part.source is job.source)
    (job.folds or [job])[0].data.warn_of_unseen_labels()
    start = earlier or job.source.name
    if config.overwrite and Path(start).resolve().is_relative_to(job.folder.path.resolve()):
        raise UserError(f"overwrite=true would discard {start}, which this run starts from. Choose another run_dir.")


def _check_shares(job: Job) -> None:
    config = job.config
    if not config.knn.fusion and config.mnp.finetune_share == 1:
        return
    unseen = ~np.isin(text_hashes(job.data.examples["train"]), job.source.seen)
    if job.trains:
        if not len(trained := job.data.trained_rows):
            raise UserError(f"mnp.finetune_share={config.mnp.finetune_share} leaves no passage. Raise it, or set 0.")
        unseen[trained] = False
    if config.knn.fusion and unseen.sum() < FEWEST_FOR_FUSION:
        raise UserError(
            f"knn.fusion learns from training numerals that the model was not fine-tuned on. It needs "
            f"{FEWEST_FOR_FUSION}, and has {unseen.sum()}. Train with a lower mnp.finetune_share, or give more text."
        )


def _check_head(job: Job) -> None:
    card, task = job.source.card, job.config.task
    if card is None or card.task != task:
        raise UserError(
            f"{job.config.model.label} has no trained head for task={task}, and a random one would give meaningless "
            f"scores. Run train task={task} first, then evaluate run=RUN."
        )


def _check_unchanged(job: Job) -> None:
    """Changed data is split differently, which would put training rows in the test set."""
    assert job.scored_run is not None
    before = job.scored_run.record()["identity"]
    for key, value in job.identity.items():
        if key.startswith((f"{CONTENT}data", f"{CONTENT}tokens")) and "datastore" not in key and before[key] != value:
            raise UserError(
                f"The {key.removeprefix(CONTENT)} changed since {job.config.run} was made. Restore what it used, "
                "or name data.path or notation yourself to score it on the changed input."
            )


def seen_in_training(job: Job, whole_dataset: bool = False) -> int:
    """How many test examples an earlier run trained the starting model on.

    Repeats within this dataset's own splits are the audit's to report, and are not counted.
    """
    seen = job.source.seen
    if not len(seen):
        return 0
    test = text_hashes(job.data.examples["test"])
    own = np.empty(0, np.uint64) if whole_dataset else text_hashes(job.data.examples["train"])
    return int((np.isin(test, seen) & ~np.isin(test, own)).sum())


def _check_unseen(job: Job, whole_dataset: bool) -> None:
    if count := seen_in_training(job, whole_dataset):
        message = (
            f"The model has seen {count:,} of {len(job.data.examples['test']):,} test examples of "
            f"{job.config.data.name} in training ({', '.join(job.trained_on)})"
        )
        if job.config.task not in ("cnd", "mnp"):
            raise UserError(f"{message}, so its score would be inflated. Start from another model.")
        warn(f"{message}, which inflates its score.")
