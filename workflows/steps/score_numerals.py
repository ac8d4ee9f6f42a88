"""Scoring a model as a kNN-LM: its datastore, its queries, their neighbours, and the mixture."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from numeracy import search
from numeracy.callbacks.progress import Progress
from numeracy.datamodules import DataModule
from numeracy.datastore.manifest import MANIFEST
from numeracy.datastore.read import Datastore
from numeracy.datastore.retrieve import Retriever
from numeracy.encoder.source import ModelSource
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.knnlm.forecast.forecaster import Forecaster
from numeracy.knnlm.ranking import Mixture
from numeracy.knnlm.tuning import LARGEST_K, tune
from numeracy.lightning_modules.knnlm import KNN, KnnLM, Queries
from numeracy.metrics.numerals import unrepeated, vocabulary_subsets
from numeracy.system import distributed
from numeracy.system.storage import fingerprint, written_aside
from numeracy.system.terminal import note
from numeracy.text.examples import text_hashes
from numeracy.workflows.job.stage import Outcome, Stage
from numeracy.workflows.steps.calibrate import Forecasts, fusion_split
from numeracy.workflows.steps.encode import Encoding, content_of, once

SLOW_SEARCH = 300  # seconds
RECALL_SAMPLE = 256


def score_knnlm(stage: Stage) -> Outcome:
    job, knn = stage.job, stage.job.config.knn
    encoding = Encoding(job, stage.model, stage.trainers)
    training = encoding.queries(fusion_split(stage), _cache(stage))[0] if knn.fusion else None
    retrievers = _retrievers(stage, encoding, training)
    datastore = retrievers[KNN].datastore
    _suggest_approximate(stage, datastore, encoding.recipe.width)
    mixture = Mixture(knn.k, knn.lam, knn.temperature, knn.distance == "squared")
    metrics: dict[str, float] = {"datastore/count": datastore.count}
    for name in job.scored_splits:
        queries, cache = _queries(stage, encoding, datastore, name)
        if knn.tune and name == "val":
            widest = replace(mixture, k=max(LARGEST_K, knn.k))
            module = _score(stage, encoding, queries, cache, {KNN: retrievers[KNN]}, widest)
            distances, ids = queries.neighbours[KNN]
            values = module.value_of_key[KNN][ids]
            mixture = tune(module.candidates, values, distances, queries.lm, module.accepted, mixture)
        module = _score(stage, encoding, queries, cache, retrievers, mixture)
        if name == "val":
            without = list(knn.fusion_without) if knn.fusion else None
            vocabulary, signs = encoding.vocabulary.values, job.data.style.signs
            forecaster = Forecaster(retrievers[KNN], vocabulary, encoding.recipe.layer, mixture, signs, without)
            forecasts = Forecasts.fit(stage, forecaster, training, queries)
        scores, lines = forecasts.score(queries)
        metrics |= {f"{name}/{key}": value for key, value in (_named(module.scores, knn.fusion) | scores).items()}
        if knn.index == "approximate" and name == "val":
            metrics["datastore/recall"] = distributed.on_first(partial(_recall, retrievers[KNN], queries, mixture.k))
    metrics |= {"knn/k": mixture.k, "knn/lam": mixture.lam, "knn/temperature": mixture.temperature}
    details = {
        "mixture": asdict(mixture),
        "datastores": [str(folder.resolve()) for folder in datastore.manifests],
    }

    def predictions() -> Iterator[dict[str, Any]]:
        for line, more in zip(module.predictions(knn.shown), lines, strict=True):
            yield _named(line, knn.fusion) | more

    return Outcome(metrics, predictions, details)


def _named(results: dict[str, Any], fused: bool) -> dict[str, Any]:
    """The fusion takes the name `knnlm`, and the paper's mixture then stands beside it."""
    return {name.replace("knnlm", "mixture"): value for name, value in results.items()} if fused else results


def _retrievers(stage: Stage, encoding: Encoding, training: Queries | None) -> dict[str, Retriever]:
    """By the name that their scores get."""
    job, knn = stage.job, stage.job.config.knn
    if knn.datastore:
        datastore = Datastore(knn.datastore, verify=False)  # verified when the job was checked
    else:
        datastore = _built(stage, encoding, job.data, job.config.data.name, training)
    main = Retriever(datastore, knn.window, knn.index == "approximate", knn.backend, knn.probes, job.cluster.device)
    retrievers = {KNN: main}
    for window in encoding.recipe.windows if knn.compare_windows else ():
        retrievers[f"window/{window}/{KNN}"] = replace(main, window=window)
    for name, corpus in job.corpora.items():
        retrievers[f"corpus/{name}/{KNN}"] = replace(main, datastore=_built(stage, encoding, corpus, name))
    for retriever in retrievers.values():
        distributed.on_first(retriever.prepare)
    return retrievers


def _built(stage: Stage, encoding: Encoding, data: DataModule, name: str, encoded: Queries | None = None) -> Datastore:
    """The datastore of a corpus's training part: the run's own if that is it, or else one in its cache."""
    job, train = stage.job, data.split("train")
    recipe, content = encoding.recipe, content_of(train)
    keys = encoded.keys if encoded and len(encoded.examples) == len(train) else None

    def fits(folder: Path) -> bool:
        if not (folder / MANIFEST).exists():
            return False
        found = Datastore([folder])
        same_corpus = [segment.info.content for segment in found.segments] == [content]
        return same_corpus and not found.mismatch(recipe, data.notation)

    folder = (job.scored_run or stage.folder).datastore
    is_own = data is job.data and not job.scored_run
    if is_own or not distributed.on_first(lambda: fits(folder)):
        if not is_own:
            key = fingerprint(recipe.weights, recipe.layer, recipe.windows, content, stage.trainers.precision)
            folder = _cache(stage) / f"datastore-{key[:16]}"
        once(
            folder,
            lambda: fits(folder),
            lambda: encoding.build(train, f"{name} (train)", folder, True, keys),
        )
    return Datastore([folder], verify=False)


def _cache(stage: Stage) -> Path:
    scored = stage.job.scored_run
    return scored.cache if scored and os.access(scored.path, os.W_OK) else stage.folder.cache


def _queries(stage: Stage, encoding: Encoding, datastore: Datastore, name: str) -> tuple[Queries, Path]:
    queries, cache = encoding.queries(stage.job.data.split(name), _cache(stage))
    other = stage.job.config.mnp.vocabulary
    known = (NumeralVocabulary(ModelSource(other).tokenizer) if other else encoding.vocabulary).forms
    subsets = vocabulary_subsets([example.numeral for example in queries.examples], known) | queries.subsets
    subsets["unrepeated"] = unrepeated(queries.examples)
    if "novel" in subsets:
        stored = np.isin(text_hashes(queries.examples, ignore_numerals=True), datastore.wordings)
        subsets["novel"] = subsets["novel"] & ~stored
    return replace(queries, subsets=subsets), cache


def _score(
    stage: Stage,
    encoding: Encoding,
    queries: Queries,
    cache: Path,
    retrievers: dict[str, Retriever],
    mixture: Mixture,
) -> KnnLM:
    """Neighbours are cached under the datastore's fingerprint, and serve any k up to their own."""
    mixture = replace(mixture, k=min(mixture.k, max(retriever.datastore.count for retriever in retrievers.values())))
    paths = {name: cache / f"neighbours-{_search_key(r, mixture.k)}.npz" for name, r in retrievers.items()}
    known = distributed.on_first(lambda: {name: _load(path, mixture.k) for name, path in paths.items()})
    queries.neighbours = {name: found for name, found in known.items() if found}
    module = KnnLM(queries, retrievers, encoding.vocabulary.values, mixture)
    stage.trainers([Progress("Searching")], precision="32-true").test(module, queries.blocks(), verbose=False)
    for name, path in paths.items() if distributed.rank() == 0 else ():
        if not known[name]:
            with written_aside(path) as aside:
                np.savez(aside, **queries.neighbours[name]._asdict())
    return module


def _search_key(retriever: Retriever, k: int) -> str:
    # An approximate search for more neighbours can find other first ones, so each k has its own.
    approximate = (retriever.probes, k) if retriever.approximate else None
    return fingerprint(retriever.datastore.fingerprint, retriever.window, approximate)[:16]


def _load(path: Path, k: int) -> search.Neighbours | None:
    with (
        suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file) as arrays,
    ):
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
