"""Searching a datastore, leaving each query's own passage out."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from numeracy import search
from numeracy.datastore.read import Datastore, OpenSegment, Own
from numeracy.search.neighbours import Neighbours, nearest, no_neighbours
from numeracy.system.locks import locked
from numeracy.system.storage import fingerprint_file, write_text
from numeracy.system.terminal import note

MOST_SPARE = 1 << 18  # neighbours that the queries of one passage may find only to drop them
COPIED = 1 << 15  # keys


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
        device = torch.device(self.device)
        return [
            search.open_approximate(segment.keys(self.window), self._approximate_path(segment), self.probes)
            if self.approximate
            else search.open_exact(segment.keys(self.window), segment.flat_index(self.window), self.backend, device)
            for segment in self.datastore.segments
        ]

    def search(self, queries: np.ndarray, k: int, own: Sequence[Own] | None = None) -> Neighbours:
        """The k nearest keys of each query, but for those of its own passages."""
        if own is None:
            return search.merge([index.search(queries, k) for index in self._indexes], self.datastore.offsets, k)
        found, by_passage, by_spare = no_neighbours(len(queries), k), defaultdict(list), defaultdict(list)
        for row, passages in enumerate(own):
            by_passage[passages].append(row)
        for passages, rows in by_passage.items():
            keys = self.datastore.keys_of(passages)
            if len(keys) * len(rows) > MOST_SPARE:
                found.distances[rows], found.ids[rows] = self._without(keys, queries[rows], k)
            else:  # spare neighbours make up for its keys; a power of two of them, so that few searches are needed
                by_spare[len(keys) and 1 << (len(keys) - 1).bit_length()] += rows
        for spare, rows in by_spare.items():
            distances, ids = self.search(queries[rows], k + spare)
            for at, row in enumerate(rows if spare else ()):
                dropped = np.isin(self.datastore.passage_hashes[ids[at]], np.array(own[row], np.uint64))
                distances[at, dropped], ids[at, dropped] = np.inf, -1
            found.distances[rows], found.ids[rows] = nearest(distances, ids, k)
        return found

    def _without(self, keys: np.ndarray, queries: np.ndarray, k: int) -> Neighbours:
        """An exact search of copies of all the other keys, a part at a time."""
        others, best = np.delete(np.arange(self.datastore.count), keys), no_neighbours(len(queries), k)
        for start in range(0, len(others), COPIED):
            part = others[start : start + COPIED]
            index = search.open_exact(self.datastore.keys(self.window, part), None, "torch", torch.device(self.device))
            distances, ids = index.search(queries, k)
            best = search.merge([best, Neighbours(distances, np.where(ids < 0, -1, part[ids]))], [0, 0], k)
        return best


def _is_whole(path: Path) -> bool:
    with suppress(OSError):
        return path.with_suffix(".hash").read_text() == fingerprint_file(path)
    return False
