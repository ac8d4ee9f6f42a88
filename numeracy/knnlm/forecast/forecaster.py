"""All that turns an encoded mask into a calibrated belief, saved in a run's `calibration/` folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from numeracy.datastore.read import Datastore
from numeracy.datastore.retrieve import Retriever
from numeracy.errors import UserError
from numeracy.knnlm.forecast.calibration import Calibration
from numeracy.knnlm.forecast.mixture import MixtureBeliefs, Query, as_queries
from numeracy.knnlm.fusion.beliefs import FusedBeliefs
from numeracy.knnlm.fusion.evidence import Evidence, K
from numeracy.knnlm.fusion.network import Scorer
from numeracy.knnlm.ranking import Mixture
from numeracy.search import Neighbours
from numeracy.system.storage import read_versioned, write_json, written_aside
from numeracy.text.examples import Example, text_hashes

FORMAT, SETTINGS, WEIGHTS = 1, "calibration.json", "fusion.safetensors"
BLOCK = 2048


@dataclass
class Forecaster:
    """`without` is None for the paper's mixture. For the fusion it names the evidence that is left out."""

    retriever: Retriever
    vocabulary: Sequence[str]
    layer: int
    mixture: Mixture
    signs: bool
    without: list[str] | None
    scorer: Scorer | None = None

    @cached_property
    def evidence(self) -> Evidence:
        retriever = self.retriever
        return Evidence(retriever.datastore, retriever.window, self.vocabulary, self.signs, self.without or ())

    @cached_property
    def beliefs(self) -> MixtureBeliefs | FusedBeliefs:
        if self.scorer is None:
            return MixtureBeliefs(self.retriever.datastore, self.vocabulary, self.mixture, self.signs)
        return FusedBeliefs(self.evidence, self.scorer)

    def queries(
        self,
        examples: Sequence[Example],
        keys: np.ndarray,
        lm: np.ndarray | None,
        rows: np.ndarray | None = None,
        found: Neighbours | None = None,
    ) -> Iterator[Query]:
        """Search for each of `rows`, unless enough of its neighbours are `found` already."""
        k = min(self.mixture.k if self.without is None else K, self.retriever.datastore.count)
        rows = np.arange(len(examples)) if rows is None else rows
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            some = [examples[row] for row in block]
            if found and found.ids.shape[1] >= k:
                near = Neighbours(found.distances[block, :k], found.ids[block, :k])
            else:
                near = self.retriever.search(keys[block], k, text_hashes(some))
            yield from as_queries(some, keys[block], None if lm is None else lm[block], near)

    def save(self, folder: Path, calibration: Calibration, model: Path) -> None:
        """Paths within the model's run are relative, so that the run can be moved."""

        def place(path: Path) -> str:
            inside = all(end.resolve().is_relative_to(model.resolve().parent) for end in (path, folder))
            return os.path.relpath(path.resolve(), folder.resolve()) if inside else str(path.resolve())

        retriever = self.retriever
        settings = {
            "format": FORMAT,
            "model": place(model),
            "datastores": list(map(place, retriever.datastore.manifests)),
            "fingerprint": retriever.datastore.fingerprint,
            "search": {"window": retriever.window, "approximate": retriever.approximate, "probes": retriever.probes},
            "mixture": asdict(self.mixture),
            "layer": self.layer,
            "signs": self.signs,
            "without": self.without,
            **asdict(calibration),
        }
        with written_aside(folder) as aside:
            write_json(aside / SETTINGS, settings)
            if self.scorer is not None:
                save_file(self.scorer.state_dict(), aside / WEIGHTS)

    @staticmethod
    def model_of(folder: Path) -> Path:
        return (folder / read_versioned(folder / SETTINGS, FORMAT)["model"]).resolve()

    @classmethod
    def load(cls, folder: Path, vocabulary: Sequence[str], device: torch.device) -> tuple["Forecaster", Calibration]:
        saved = read_versioned(folder / SETTINGS, FORMAT)
        datastore = Datastore([(folder / path).resolve() for path in saved["datastores"]])
        if datastore.fingerprint != saved["fingerprint"]:
            raise UserError(
                f"The datastore {', '.join(map(str, datastore.manifests))} has changed since {folder} was calibrated. "
                "Calibrate again with `numeracy evaluate run=RUN knn.datastore=DIR`, and use the folder that it writes."
            )
        retriever = Retriever(datastore, **saved["search"], device=device)
        retriever.prepare()
        scorer = None if saved["without"] is None else _load_scorer(folder / WEIGHTS)
        settings = saved["layer"], Mixture(**saved["mixture"]), saved["signs"], saved["without"]
        return cls(retriever, vocabulary, *settings, scorer), Calibration(saved["depths"], saved["suspicions"])


def _load_scorer(path: Path) -> Scorer:
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error
    with torch.random.fork_rng(devices=[]):
        scorer = Scorer(tensors["first.weight"].shape[1], len(tensors["centre"]))
    scorer.load_state_dict(tensors)
    return scorer.eval()
