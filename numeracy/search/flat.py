"""The Faiss backend: its flat index file, and its brute-force search on a CPU or a GPU."""

import functools
import importlib
import importlib.util
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from numeracy.errors import UserError
from numeracy.search.bounds import UNDERFLOW
from numeracy.search.neighbours import Neighbours, merge
from numeracy.search.vectors import ROUNDING, checked_blocks
from numeracy.system import terminal
from numeracy.system.storage import written_aside

GPU_CAP = 2048  # Faiss's largest k on a GPU
PROBE = """
import sys, faiss, numpy
index = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), int(sys.argv[1]), faiss.IndexFlatL2(8))
index.add(numpy.eye(8, dtype="float32"))
sys.exit(index.search(numpy.eye(8, dtype="float32"), 2)[1][:, 0].tolist() != list(range(8)))
"""


def has_faiss() -> bool:
    return importlib.util.find_spec("faiss") is not None


def import_faiss(needed_by: str) -> Any:
    try:
        return importlib.import_module("faiss")
    except ImportError as error:
        raise UserError(
            f"{needed_by} needs Faiss ({error}). Install one of the extras: "
            "pip install 'numeracy[cpu]' or pip install 'numeracy[gpu]'."
        ) from error


def write_flat_index(keys: np.ndarray, path: Path) -> None:
    """Write what `faiss.write_index` would for an `IndexFlatL2`, which could only be built in memory."""
    count, width = keys.shape
    # Type, width, count, two unused fields, is_trained, METRIC_L2, and the number of floats that follow.
    header = struct.pack("<4siqqq?iQ", b"IxF2", width, count, 1 << 20, 1 << 20, True, 1, keys.size)
    with written_aside(path) as aside, aside.open("wb") as file:
        file.write(header)
        for block in checked_blocks(keys):
            file.write(block.data)


def read_index(path: Path, keys: np.ndarray, flags: int = 0) -> Any:
    """Open a Faiss file, refusing one that does not have the shape of `keys`."""
    faiss = import_faiss(f"Reading {path}")
    try:
        index = faiss.read_index(str(path), flags)
    except (RuntimeError, MemoryError) as error:
        raise UserError(f"{path} is missing or damaged. Build the datastore again.") from error
    if (index.ntotal, index.d) != keys.shape:
        raise foreign(path)
    return index


def foreign(path: Path) -> UserError:
    return UserError(f"{path} is not the index of these keys. Build the datastore again.")


def _lower_bounds(distances: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Faiss computes |q|² + |k|² - 2 q·k, off by at most c (|q|² + |k|²); and |k|² ≤ 2 |q|² + 2 |q - k|²."""
    c = 2 * (queries.shape[1] + 8) * ROUNDING
    norms = np.square(queries).sum(1, keepdims=True)
    return np.maximum((distances - 3 * c * norms) / (1 + 3 * c) - UNDERFLOW, 0)


class FlatOnCpu:
    def __init__(self, keys: np.ndarray, path: Path | None) -> None:
        faiss = import_faiss("The search backend 'faiss'")
        self.search = lambda queries, count: faiss.knn(queries, keys, count)
        if path is not None:
            index = read_index(path, keys, faiss.IO_FLAG_MMAP_IFC)
            sample = np.linspace(0, len(keys) - 1, 64).astype(np.int64)
            if not isinstance(index, faiss.IndexFlatL2) or (index.reconstruct_batch(sample) != keys[sample]).any():
                raise foreign(path)
            self.search = index.search

    def propose(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances, ids = self.search(queries, count)
        return _lower_bounds(distances, queries), ids


class FlatOnGpu:
    """Keeps the keys on the GPU if they fit in half of its free memory, or else sends them in blocks."""

    def __init__(
        self,
        keys: np.ndarray,
        device: torch.device,
        beyond_cap: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
    ) -> None:
        faiss = import_faiss("The search backend 'faiss'")
        self.keys, self.beyond_cap = keys, beyond_cap
        config = faiss.GpuIndexFlatConfig()
        config.device = _number(device)
        self.index = faiss.GpuIndexFlatL2(_resources(config.device), keys.shape[1], config)
        self.block = max(1, torch.cuda.mem_get_info(device)[0] // 2 // keys[0].nbytes)
        self.loaded: int | None = None

    def propose(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        if count > GPU_CAP:
            return self.beyond_cap(queries, count)
        starts = range(0, len(self.keys), self.block)
        distances, ids = merge([self._search(start, queries, count) for start in starts], starts, count)
        return _lower_bounds(distances, queries), ids

    def _search(self, start: int, queries: np.ndarray, count: int) -> Neighbours:
        if self.loaded != start:
            self.index.reset()
            self.index.add(self.keys[start : start + self.block])
            self.loaded = start
        distances, ids = self.index.search(queries, min(count, self.index.ntotal))
        return Neighbours(np.maximum(distances, 0), ids)


@functools.cache
def _resources(_gpu: int) -> Any:
    """One for all indexes on a GPU: each takes up to 1.5 GB of scratch memory, and its own streams and handles."""
    return import_faiss("GPU search").StandardGpuResources()


def _number(device: torch.device) -> int:
    return torch.cuda.current_device() if device.index is None else device.index


@functools.cache
def runs_on(device: torch.device) -> bool:
    """Whether Faiss can search on this GPU. A build without its kernels aborts, so a subprocess tries."""
    if not has_faiss() or not hasattr(import_faiss("GPU search"), "StandardGpuResources"):
        return False
    probe = subprocess.run([sys.executable, "-P", "-c", PROBE, str(_number(device))], capture_output=True)
    if probe.returncode:
        terminal.note("This build of Faiss cannot run on this GPU, so it searches on the CPU.")
    return not probe.returncode
