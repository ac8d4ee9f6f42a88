"""Exact search against Faiss's flat index, interleaved: `python -m benchmarks.search`."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks import synthetic_keys
from numeracy.search import open_exact
from numeracy.search.flat import import_faiss, runs_on
from numeracy.system import hardware


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("--keys", type=Path, help="a .npy file of real keys; its last rows are the queries")
    parser.add_argument("--count", type=int, default=520_000, help="how many synthetic keys")
    parser.add_argument("--queries", type=int, default=4096)
    parser.add_argument("--k", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--backend", default="auto", help="ours: auto, faiss or torch")
    return parser.parse_args(arguments)


def load(options: argparse.Namespace) -> tuple[np.ndarray, np.ndarray, str]:
    if options.keys is None:
        keys = np.concatenate(list(synthetic_keys.blocks(options.count)))
        return keys, synthetic_keys.queries(options.queries), synthetic_keys.DESCRIPTION
    rows = np.load(options.keys, mmap_mode="r")
    held_out = min(options.queries, len(rows) // 2)
    return rows[:-held_out], np.array(rows[-held_out:]), f"keys from {options.keys}"


def faiss_flat(keys: np.ndarray, device: torch.device) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """The baseline: all keys in an `IndexFlatL2`, searched with a whole batch of queries."""
    faiss = import_faiss("The baseline")
    index = faiss.IndexFlatL2(keys.shape[1])
    index.add(keys)
    if device.type == "cuda" and runs_on(device):
        index = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), device.index or 0, index)
    elif device.type == "cuda":
        print("This Faiss cannot use the GPU: the baseline runs on the CPU.")
    return index.search


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    keys, queries, source = load(options)
    print(hardware.describe())
    # The OpenBLAS in Faiss's wheels takes a CPU it does not know for an old one, which flatters us.
    print("OPENBLAS_CORETYPE:", os.environ.get("OPENBLAS_CORETYPE", "unset; try SkylakeX or Haswell too"))
    print(f"{len(keys):,} {source}, {keys.shape[1]} wide; {len(queries):,} queries, k = {options.k}")
    searches = {
        "Faiss flat": faiss_flat(keys, options.device),
        "numeracy": open_exact(keys, None, options.backend, options.device).search,
    }
    for search in searches.values():
        search(queries[:256], options.k)
    rates: dict[str, list[float]] = {name: [] for name in searches}
    ids = {}
    for _ in range(options.rounds):
        for name, search in searches.items():
            started = time.perf_counter()
            _, ids[name] = search(queries, options.k)
            rates[name].append(len(queries) / (time.perf_counter() - started))
    for name, values in rates.items():
        gflops = 2 * keys.size * statistics.median(values) / 1e9
        print(f"{name:<11}{spread(values, ',.0f')} queries a second, {gflops:,.0f} GFLOPS")
    ratios = [ours / theirs for theirs, ours in zip(*rates.values(), strict=True)]
    print(f"{'ratio':<11}{spread(ratios, '.2f')}, the median and range of {options.rounds} rounds")
    shared = np.mean([np.isin(ours, theirs).mean() for theirs, ours in zip(*ids.values(), strict=True)])
    print(f"{shared:.3%} of the neighbours are the same; Faiss's rounding and ties decide the rest.")


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


if __name__ == "__main__":
    main()
