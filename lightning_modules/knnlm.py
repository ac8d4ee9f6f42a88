"""The kNN-LM evaluator. It works on encoded queries, so scoring again needs no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from numeracy.datamodules.batching import my_share
from numeracy.datastore.retrieve import Retriever
from numeracy.encoder.plain import Encoder
from numeracy.encoder.tokens import Batch, upload
from numeracy.encoder.vocabulary import NumeralVocabulary
from numeracy.encoder.windows import MASK
from numeracy.knnlm.ranking import TOP, Candidates, Mixture
from numeracy.metrics.numerals import NumeralAccuracy, hits
from numeracy.search import Neighbours
from numeracy.system import distributed
from numeracy.text.examples import Example, text_hashes

KNN, LM = "knn", "lm"
BLOCK = 4096
REACH = 4096  # characters on each side of the numeral in a saved prediction...
NEIGHBOUR_REACH = 300  # ...and in each of its neighbours


@dataclass
class Queries:
    """The N encoded examples of a split."""

    examples: list[Example]
    keys: Mapping[str, np.ndarray]  # context range to [N, width]
    lm: np.ndarray | None  # [N, vocabulary values] log p_LM, if the encoder has an LM head
    subsets: dict[str, np.ndarray] = field(default_factory=dict)
    neighbours: dict[str, Neighbours] = field(default_factory=dict)  # by retriever, where already known

    def blocks(self) -> "Blocks":
        size = min(BLOCK, -(-len(self.examples) // distributed.world_size()))
        rows = np.arange(len(self.examples))
        return Blocks(my_share([rows[start : start + size] for start in range(0, len(rows), size)]))


@dataclass
class Blocks:
    """This process's share of the rows. Lightning would take a plain list for a list of loaders."""

    rows: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.rows)


class KnnLM(pl.LightningModule):
    """Run with `trainer.test(module, queries.blocks())`; each process searches for its share of the queries.

    `retrievers["knn"]` is the kNN-LM's. Any others, with other context ranges or datastores, are scored
    by kNN alone under their own names.
    """

    def __init__(
        self,
        queries: Queries,
        retrievers: Mapping[str, Retriever],
        vocabulary: list[str],
        mixture: Mixture | None = None,
    ) -> None:
        super().__init__()
        self.queries, self.retrievers, self.mixture = queries, retrievers, mixture or Mixture()
        stored = {name: retriever.datastore.numerals for name, retriever in retrievers.items()}
        self.candidates = Candidates(vocabulary, [numeral for numerals, _ in stored.values() for numeral in numerals])
        self.value_of_key = {name: self.candidates.ids(numerals)[of_key] for name, (numerals, of_key) in stored.items()}
        self.passages = text_hashes(queries.examples)
        self.accepted = self.candidates.accepted([example.numeral for example in queries.examples])
        counts = np.bincount(self.value_of_key[KNN])
        commonest = np.argsort(-counts, kind="stable")[: min(TOP, np.count_nonzero(counts))]
        self.frequent = np.pad(commonest, (0, TOP - len(commonest)), constant_values=-1)
        systems = [*retrievers, *(["lm", "knnlm"] if queries.lm is not None else []), "frequent"]
        self.accuracy = NumeralAccuracy(["", *queries.subsets], systems)
        self.scores: dict[str, float] = {}
        self.ranked: dict[str, np.ndarray] = {}  # system to [N, TOP] candidate ids
        self._mine: list[tuple[np.ndarray, dict[str, np.ndarray], dict[str, Neighbours]]] = []

    def _neighbours(self, name: str, rows: np.ndarray) -> Neighbours:
        retriever = self.retrievers[name]
        if known := self.queries.neighbours.get(name):
            return Neighbours(known.distances[rows], known.ids[rows])
        return retriever.search(self.queries.keys[retriever.window][rows], self.mixture.k, self.passages[rows])

    def test_step(self, rows: np.ndarray, _index: int) -> None:
        if not len(rows):
            return
        found = {name: self._neighbours(name, rows) for name in self.retrievers}
        ranked = {"frequent": np.broadcast_to(self.frequent, (len(rows), TOP))}
        for name, (distances, ids) in found.items():
            ranked[name] = self.candidates.rank_knn(self.value_of_key[name][ids], distances, self.mixture)
        if self.queries.lm is not None:
            lm, (distances, ids) = self.queries.lm[rows], found[KNN]
            ranked["lm"] = self.candidates.rank_lm(lm)
            ranked["knnlm"] = self.candidates.rank_mixed(
                self.value_of_key[KNN][ids], distances, lm, ranked["lm"], self.mixture
            )
        members = [np.ones(len(rows), bool), *(inside[rows] for inside in self.queries.subsets.values())]
        by_system = [hits(ranked[system], self.accepted[rows]) for system in self.accuracy.systems]
        self.accuracy.update(np.stack(by_system, axis=1), np.stack(members, axis=1))
        self._mine.append((rows, {name: ranked[name] for name in ("lm", "knn", "knnlm") if name in ranked}, found))

    def on_test_epoch_end(self) -> None:
        self.scores = self.accuracy.compute()
        self.scores["in_datastore_count"] = int(np.count_nonzero(self.retrievers[KNN].own_keys(self.passages)))
        self.accuracy.reset()
        rows, ranked, found = zip(*(part for share in distributed.gather(self._mine) for part in share), strict=True)
        order, self._mine = np.argsort(np.concatenate(rows)), []
        self.ranked = {system: np.concatenate([part[system] for part in ranked])[order] for system in ranked[0]}
        for name in self.retrievers:
            columns = zip(*(part[name] for part in found), strict=True)
            self.queries.neighbours[name] = Neighbours(*(np.concatenate(column)[order] for column in columns))

    def predictions(self, shown: int = 5) -> Iterator[dict[str, Any]]:
        """A line of `predictions.jsonl` for each query, with its `shown` nearest passages."""
        distances, ids = self.queries.neighbours[KNN]
        shown, datastore = min(shown, self.mixture.k), self.retrievers[KNN].datastore
        for row, example in enumerate(self.queries.examples):
            nearest = zip(ids[row, :shown].tolist(), distances[row, :shown].tolist(), strict=True)
            yield {
                "text": example.masked(reach=REACH),
                "target": example.numeral,
                **{system: self.candidates.written(ranked[row]) for system, ranked in self.ranked.items()},
                "subsets": [name for name, inside in self.queries.subsets.items() if inside[row]],
                "neighbours": [
                    datastore.neighbour(key, distance, NEIGHBOUR_REACH) for key, distance in nearest if key >= 0
                ],
            }


class KeyEncoder(pl.LightningModule):
    """Predicts a key for each context range and, given a vocabulary, log p_LM from the same pass."""

    def __init__(
        self,
        encoder: Encoder,
        layer: int = -2,
        windows: Sequence[str] = (MASK,),
        vocabulary: NumeralVocabulary | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.layer, self.windows, self.vocabulary = encoder, layer, windows, vocabulary

    def predict_step(self, batch: Batch, _index: int) -> dict[str, Tensor]:
        if not len(batch):
            return {}
        token_ids = upload(self.vocabulary.token_ids, self.device) if self.vocabulary else None
        keys, logits = self.encoder.keys(batch, self.layer, self.windows, token_ids)
        if self.vocabulary is None or logits is None:
            return keys
        return keys | {LM: self.vocabulary.log_probabilities(logits)}
