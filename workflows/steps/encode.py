"""Encoding for the kNN-LM: a corpus into a datastore, and a split into cached queries."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytorch_lightning as pl

from numeracy.callbacks.datastore import DatastoreWriter, RowWriter
from numeracy.callbacks.progress import Progress
from numeracy.datamodules.batching import ScoringBatches, Split
from numeracy.datastore.manifest import Recipe
from numeracy.datastore.read import Datastore
from numeracy.datastore.write import Addition
from numeracy.encoder.plain import Encoder
from numeracy.encoder.source import ModelSource
from numeracy.encoder.tokenise import Tokeniser
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.weights import backbone_fingerprint, has_lm_head, load_masked_lm
from numeracy.errors import UserError
from numeracy.lightning_modules.knnlm import LM, KeyEncoder, Queries
from numeracy.system import distributed
from numeracy.system.locks import locked
from numeracy.system.row_log import RowLog
from numeracy.system.storage import fingerprint, fingerprint_texts, remove, written_aside
from numeracy.workflows.job.prepare import Job, windows_of
from numeracy.workflows.job.trainers import Trainers

CACHE_FORMAT = 1


def recipe_of(job: Job, model: ModelSource, weights: bool = True) -> Recipe:
    config, depth = job.config, model.config.num_hidden_layers
    if not -depth - 1 <= config.knn.layer <= depth:
        raise UserError(f"knn.layer={config.knn.layer}, but this model's layers go from {-depth - 1} to {depth}.")
    return Recipe(
        model=str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name,
        notation=config.notation,
        weights=backbone_fingerprint(model) if weights else "",
        tokenizer=Tokeniser(job.data.tokenizer, job.data.notation, job.data.max_length).fingerprint,
        layer=config.knn.layer % (depth + 1),
        windows=windows_of(config),
        width=model.config.hidden_size,
    )


def open_datastores(job: Job, model: ModelSource) -> Datastore:
    """Those that `knn.datastore` names, if they are whole and this model's."""
    folders = job.config.knn.datastore
    distributed.on_first(lambda: Datastore(folders).count)
    datastore = Datastore(folders, verify=False)
    if cause := datastore.mismatch(recipe_of(job, model), job.data.notation):
        raise UserError(cause)
    return datastore


def content_of(split: Split) -> str:
    """A hash of all that a datastore takes from a split."""
    texts = fingerprint_texts(dict.fromkeys(example.text for example in split.examples))
    return fingerprint(
        texts, split.tokens.fingerprint, fingerprint_texts(example.numeral for example in split.examples)
    )


@dataclass
class Encoding:
    """One model's encoding work. The model is loaded only if something is not on disk already."""

    job: Job
    model: ModelSource
    trainers: Trainers

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.job, self.model)

    @cached_property
    def vocabulary(self) -> NumeralVocabulary:
        return NumeralVocabulary(self.job.data.tokenizer)

    @cached_property
    def encoder(self) -> Encoder:
        self.model.tokenizer = self.job.data.tokenizer  # it has the notation's tokens
        return load_masked_lm(self.model, self.job.config.model.fast).encoder

    def _predict(self, module: pl.LightningModule, split: Split, writer: RowWriter, description: str) -> None:
        batches = ScoringBatches(split, self.job.data.scoring_tokens, done=distributed.on_first(writer.rows.done))
        self.trainers([writer, Progress(description)]).predict(module, batches, return_predictions=False)

    def build(
        self, split: Split, corpus: str, folder: Path, replace: bool, keys: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Add a split to the datastore in `folder`, whose lock rank 0 holds. After a kill it goes on.

        `keys` are the split's, where it has been encoded already.
        """
        notation, precision = self.job.data.notation, self.trainers.precision
        addition = Addition(
            folder, self.recipe, notation, corpus, split.examples, content_of(split), precision, replace
        )
        if keys is not None:
            return distributed.on_first(lambda: addition.commit_keys(keys))
        module = KeyEncoder(self.encoder, self.recipe.layer, self.recipe.windows)
        self._predict(module, split, DatastoreWriter(addition), "Building the datastore")

    def queries(self, split: Split, cache: Path) -> tuple[Queries, Path]:
        """A split's keys and p_LM, and the folder that caches them."""
        recipe, with_lm = self.recipe, has_lm_head(self.model)
        made_by = (self.model.fingerprint, self.job.config.model.fast, self.trainers.precision)
        key = fingerprint(CACHE_FORMAT, made_by, recipe.layer, recipe.windows, content_of(split))
        folder = cache / f"queries-{key[:16]}"
        widths = dict.fromkeys(recipe.windows, recipe.width) | ({LM: len(self.vocabulary.values)} if with_lm else {})
        log = RowLog(cache / f"encoding-{key[:16]}", len(split), widths)

        def collect() -> None:
            with written_aside(folder) as aside:
                aside.mkdir()
                log.collect({name: aside / f"{name}.npy" for name in widths})
            remove(log.folder)

        def is_cached() -> bool:
            return all(has_rows(folder / f"{name}.npy", len(split)) for name in widths)

        def encode() -> None:
            module = KeyEncoder(self.encoder, recipe.layer, recipe.windows, self.vocabulary if with_lm else None)
            part = split.name.partition("-")[0]  # a hash follows, for some of its rows
            self._predict(module, split, RowWriter(log, collect), f"Encoding the {part} numerals")

        once(cache, is_cached, encode)
        arrays = {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in widths}
        lm = arrays.pop(LM, None)
        return Queries(split.examples, arrays, lm, dict(split.subsets)), folder


def once(folder: Path, is_done: Callable[[], bool], work: Callable[[], None]) -> None:
    """All processes do `work` unless it is done. Another job that wants the same waits, then finds it done."""
    with ExitStack() as stack:

        def claim() -> bool:
            if is_done():
                return False
            stack.enter_context(locked(folder, wait=True))
            return not is_done()

        if distributed.on_first(claim):
            work()


def has_rows(path: Path, count: int) -> bool:
    try:
        return len(np.load(path, mmap_mode="r")) == count
    except (OSError, ValueError, EOFError):
        return False
