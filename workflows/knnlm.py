"""Scoring a model as a kNN-LM: its datastore, its queries, their neighbours, and the mixture."""

import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from numeracy import distributed, search
from numeracy.callbacks.progress import Progress
from numeracy.datastore.manifest import MANIFEST
from numeracy.datastore.read import Datastore
from numeracy.datastore.retrieve import Retriever
from numeracy.encoder.source import ModelSource
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.examples import text_hashes
from numeracy.files import fingerprint, written_aside
from numeracy.lightning_modules.knnlm import KnnLM, Queries
from numeracy.metrics.numerals import vocabulary_subsets
from numeracy.ranking import Mixture
from numeracy.terminal import note
from numeracy.tuning import LARGEST_K, tune
from numeracy.workflows.keys import Encoding, content_of, once
from numeracy.workflows.outcome import Outcome, Stage

SLOW_SEARCH = 300  # seconds
RECALL_SAMPLE = 256


def score_knnlm(stage: Stage) -> Outcome:
    job, knn = stage.job, stage.job.config.knn
    encoding = Encoding(job, stage.model, stage.trainers)
    datastore = _datastore(stage, encoding)
    retrievers = [
        Retriever(datastore, window, knn.index == "approximate", knn.backend, knn.probes, job.cluster.device)
        for window in encoding.recipe.windows
    ]
    for retriever in retrievers:
        distributed.on_first(retriever.prepare)
    _suggest_approximate(stage, datastore, encoding.recipe.width)
    mixture = Mixture(knn.k, knn.lam, knn.temperature, knn.distance == "squared")
    metrics: dict[str, float] = {"datastore/count": datastore.count}
    for name in job.scored_splits:
        queries, cache = _queries(stage, encoding, datastore, name)
        if knn.tune and name == "val":
            module = _score(stage, encoding, queries, cache, retrievers, replace(mixture, k=max(LARGEST_K, knn.k)))
            distances, ids = queries.neighbours[knn.window]
            mixture = tune(module.candidates, module.value_of_key[ids], distances, queries.lm, module.accepted, mixture)
        module = _score(stage, encoding, queries, cache, retrievers, mixture)
        metrics |= {f"{name}/{key}": value for key, value in module.scores.items()}
        if knn.index == "approximate" and name == "val":
            metrics["datastore/recall"] = distributed.on_first(lambda q=queries: _recall(retrievers[0], q, knn.k))  # type: ignore[misc]
    metrics |= {"knn/k": mixture.k, "knn/lam": mixture.lam, "knn/temperature": mixture.temperature}
    details = {"mixture": asdict(mixture), "datastores": [str(folder.resolve()) for folder in datastore.manifests]}
    return Outcome(metrics, lambda: module.predictions(knn.shown), details)


def _datastore(stage: Stage, encoding: Encoding) -> Datastore:
    """The ones named; or the scored run's, if it is what would be built; or this run's own."""
    job = stage.job
    if job.config.knn.datastore:
        return Datastore(job.config.knn.datastore, verify=False)  # verified when the job was checked
    train = job.data.split("train")

    def fits(folder: Path) -> bool:
        if not (folder / MANIFEST).exists():
            return False
        found = Datastore([folder])
        same_corpus = [segment.info.content for segment in found.segments] == [content_of(train)]
        return same_corpus and not found.mismatch(encoding.recipe, job.data.notation)

    if job.scored_run and distributed.on_first(lambda: fits(job.scored_run.datastore)):  # type: ignore[union-attr]
        return Datastore([job.scored_run.datastore], verify=False)
    folder = stage.folder.datastore
    if job.scored_run:  # shared by all who score this run on this corpus
        recipe = encoding.recipe
        key = fingerprint(recipe.weights, recipe.layer, recipe.windows, content_of(train), stage.trainers.precision)
        folder = _cache(stage) / f"datastore-{key[:16]}"
    once(folder, lambda: fits(folder), lambda: encoding.build(train, folder, replace=True))
    return Datastore([folder], verify=False)


def _cache(stage: Stage) -> Path:
    scored = stage.job.scored_run
    return scored.cache if scored and os.access(scored.path, os.W_OK) else stage.folder.cache


def _queries(stage: Stage, encoding: Encoding, datastore: Datastore, name: str) -> tuple[Queries, Path]:
    queries, cache = encoding.queries(stage.job.data.split(name), _cache(stage))
    other = stage.job.config.mnp.vocabulary
    known = (NumeralVocabulary(ModelSource(other).tokenizer) if other else encoding.vocabulary).forms
    subsets = vocabulary_subsets([example.numeral for example in queries.examples], known) | queries.subsets
    if "novel" in subsets:
        stored = np.isin(text_hashes(queries.examples, ignore_numerals=True), datastore.wordings)
        subsets["novel"] = subsets["novel"] & ~stored
    return replace(queries, subsets=subsets), cache


def _score(
    stage: Stage, encoding: Encoding, queries: Queries, cache: Path, retrievers: list[Retriever], mixture: Mixture
) -> KnnLM:
    """Neighbours are cached under the datastore's fingerprint, and serve any k up to their own."""
    paths = {r.window: cache / f"neighbours-{_search_key(r, mixture.k)}.npz" for r in retrievers}
    known = distributed.on_first(lambda: {window: _load(path, mixture.k) for window, path in paths.items()})
    queries.neighbours = {window: found for window, found in known.items() if found}
    module = KnnLM(queries, retrievers, encoding.vocabulary.values, mixture)
    stage.trainers([Progress("Searching")], precision="32-true").test(module, queries.blocks(), verbose=False)
    for window, path in paths.items() if distributed.rank() == 0 else ():
        if not known[window]:
            with written_aside(path) as aside:
                np.savez(aside, **queries.neighbours[window]._asdict())
    return module


def _search_key(retriever: Retriever, k: int) -> str:
    # An approximate search for more neighbours can find other first ones, so each k has its own.
    approximate = (retriever.probes, k) if retriever.approximate else None
    return fingerprint(retriever.datastore.fingerprint, retriever.window, approximate)[:16]


def _load(path: Path, k: int) -> search.Neighbours | None:
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file, np.load(file) as arrays:
        found = search.Neighbours(**arrays)
        if found.ids.shape[1] >= k:
            return search.Neighbours(found.distances[:, :k], found.ids[:, :k])
    return None


def _recall(retriever: Retriever, queries: Queries, k: int) -> float:
    keys = queries.keys[retriever.window]
    sample = keys[np.sort(np.random.default_rng(0).permutation(len(keys))[:RECALL_SAMPLE])]
    return search.recall(retriever.search(sample, k), replace(retriever, approximate=False).search(sample, k))


def _suggest_approximate(stage: Stage, datastore: Datastore, width: int) -> None:
    job = stage.job
    queries = sum(len(job.data.examples[name]) for name in job.scored_splits)
    seconds = search.exact_seconds(datastore.count, queries, width, job.cluster.device) / job.cluster.size
    if job.config.knn.index == "exact" and seconds > SLOW_SEARCH:
        note(f"Exact search may take about {seconds / 60:.0f} minutes here. knn.index=approximate is much faster.")
