"""Exact and approximate search over millions of synthetic keys: `python -m benchmarks.scale`."""

import argparse
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks import synthetic_keys
from numeracy import search
from numeracy.system import hardware

K = 50
CPU = torch.device("cpu")


@dataclass
class Cost:
    seconds: float = 0
    private_gb: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s, {self.private_gb:.2f} GB private"


def private_gb() -> float:
    """Resident memory that is not the page cache's. Only Linux reports it."""
    status = Path("/proc/self/status")
    match = re.search(r"RssAnon:\s+(\d+) kB", status.read_text() if status.exists() else "")
    return int(match[1]) * 1024 / 1e9 if match else float("nan")


@contextmanager
def measured() -> Iterator[Cost]:
    """Time the block, and sample its private memory every 20 ms."""
    cost, done = Cost(private_gb=private_gb()), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            cost.private_gb = max(cost.private_gb, private_gb())

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        done.set()
        watcher.join()


def timed_search(index: search.Index, queries: np.ndarray, rounds: int) -> tuple[search.Neighbours, Cost]:
    """The neighbours, the median time and the peak memory, after a warm-up."""
    with measured() as whole:
        index.search(queries[:64], K)
        seconds = []
        for _ in range(rounds):
            started = time.perf_counter()
            found = index.search(queries, K)
            seconds.append(time.perf_counter() - started)
    return found, Cost(statistics.median(seconds), whole.private_gb)


def run(keys: np.ndarray, queries: np.ndarray, folder: Path, rounds: int) -> None:
    print(f"\n{len(keys):,} keys ({keys.nbytes / 1e9:.1f} GB), {len(queries):,} queries, k = {K}")
    exact, exact_cost = timed_search(search.open_exact(keys, None, "auto", CPU), queries, rounds)
    print(f"  exact search        {exact_cost}, {len(queries) / exact_cost.seconds:,.0f} queries a second")

    path = folder / "index.faiss"
    with measured() as cost:
        search.write_approximate_index(keys, path)
    print(f"  approximate build   {cost}, a file of {path.stat().st_size / 1e9:.2f} GB")
    found, cost = timed_search(search.open_approximate(keys, path), queries, rounds)
    print(
        f"  approximate search  {cost}, {len(queries) / cost.seconds:,.0f} queries a second: "
        f"{exact_cost.seconds / cost.seconds:.1f}× exact, at recall@{K} {search.recall(found, exact):.3f}"
    )

    with measured() as cost:
        search.write_flat_index(keys, path)
        found = search.open_exact(keys, path, "faiss", CPU).search(queries[:256], K)
    same = all(np.array_equal(ours, theirs[:256]) for ours, theirs in zip(found, exact, strict=True))
    print(f"  flat index          {cost} to write it and search 256 queries; same neighbours: {same}")
    path.unlink()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--queries", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the keys here for the next run; 6 GB a million")
    options = parser.parse_args(arguments)
    print(hardware.describe())
    print(f"These are {synthetic_keys.DESCRIPTION}, {synthetic_keys.WIDTH} wide.")
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        keys = synthetic_keys.keys(max(options.counts), options.folder or Path(scratch))
        for count in options.counts:
            run(keys[:count], synthetic_keys.queries(options.queries), Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
