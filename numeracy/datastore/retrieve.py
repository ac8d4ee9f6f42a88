"""Searching a datastore, leaving each query's own passage out."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from numeracy import search
from numeracy.datastore.read import Datastore, OpenSegment
from numeracy.search import Neighbours
from numeracy.system.locks import locked
from numeracy.system.storage import fingerprint_file, write_text
from numeracy.system.terminal import note


@dataclass
class Retriever:
    datastore: Datastore
    window: str = "mask"
    approximate: bool = False
    backend: str = "auto"
    probes: int | None = None
    device: str | torch.device = "cpu"

    def prepare(self) -> None:
        """Train each approximate index that is missing or damaged. One process calls this."""
        for segment in self.datastore.segments if self.approximate else []:
            path = self._approximate_path(segment)
            if not _is_whole(path):
                with locked(segment.folder, wait=True):
                    if not _is_whole(path):
                        note(f"Training an approximate index of {segment.info.count:,} keys.")
                        search.write_approximate_index(segment.keys(self.window), path)
                        write_text(path.with_suffix(".hash"), fingerprint_file(path))

    def _approximate_path(self, segment: OpenSegment) -> Path:
        return segment.folder / f"approximate-{self.window}.faiss"

    @cached_property
    def _indexes(self) -> list[search.Index]:
        return [
            search.open_approximate(segment.keys(self.window), self._approximate_path(segment), self.probes)
            if self.approximate
            else search.open_exact(
                segment.keys(self.window),
                segment.flat_index(self.window),
                self.backend,
                torch.device(self.device),
            )
            for segment in self.datastore.segments
        ]

    @cached_property
    def _sorted_passages(self) -> np.ndarray:
        return np.sort(self.datastore.passage_hashes)

    def own_keys(self, passages: np.ndarray) -> np.ndarray:
        """For each of these `text_hashes`, how many keys come from that same passage."""
        stored = self._sorted_passages
        return np.searchsorted(stored, passages, "right") - np.searchsorted(stored, passages, "left")

    def search(self, queries: np.ndarray, k: int, passages: np.ndarray | None = None) -> Neighbours:
        """The k nearest keys of each query, but for those of its own passage."""
        if passages is None:
            parts = [index.search(queries, k) for index in self._indexes]
            return search.merge(parts, self.datastore.offsets, k)
        found = Neighbours(np.full((len(queries), k), np.inf, np.float32), np.full((len(queries), k), -1, np.int64))
        # Ask for enough spare neighbours, rounded up to a power of two so that few searches are needed.
        own = self.own_keys(passages)
        spare = np.where(own, 2 ** np.ceil(np.log2(np.maximum(own, 1))), 0).astype(np.int64)
        for extra in np.unique(spare):
            rows = np.flatnonzero(spare == extra)
            distances, ids = self.search(queries[rows], k + int(extra))
            dropped = (ids < 0) | (self.datastore.passage_hashes[ids] == passages[rows, None])
            kept = np.argsort(dropped, axis=1, kind="stable")[:, :k]
            found.distances[rows] = np.take_along_axis(np.where(dropped, np.inf, distances), kept, 1)
            found.ids[rows] = np.take_along_axis(np.where(dropped, -1, ids), kept, 1)
        return found


def _is_whole(path: Path) -> bool:
    with suppress(OSError):
        return path.with_suffix(".hash").read_text() == fingerprint_file(path)
    return False
