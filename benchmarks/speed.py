"""Numeracy against stock and tuned transformers, in turns: `python -m benchmarks.speed --data DIR`.

Each contestant has a process of its own, for its peak memory, and only one runs at a time.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from benchmarks.baselines import stock, tuned
from benchmarks.ours import ours
from benchmarks.workloads import CASES, Workload, make_workload
from numeracy.system import hardware
from numeracy.workflows.launch.quiet import quieten

CONTESTANTS = {"stock": stock, "tuned": tuned, "ours": ours}


def _now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def multiply_rate(device: str) -> float:
    """The best FLOP/s of a large product, through torch's default kernel and through oneDNN's packed one."""
    dtype, size = hardware.fastest_dtype(torch.device(device)), 8192 if device == "cuda" else 2048
    x, weight = (torch.randn(size, size, device=device, dtype=dtype) for _ in range(2))
    products = [lambda: x @ weight]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, size)
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], ""))
    seconds = []
    for product in products * 10:
        start = _now(device)
        product()
        seconds.append(_now(device) - start)
    return 2 * size**3 / min(seconds)


def _contend(name: str, workload: Workload, referee: Connection) -> None:
    """After the warm-up and after each round, report (seconds, peak bytes) and wait for the next turn."""
    quieten()
    batches, start = count(), 0.0

    def tick() -> None:
        nonlocal start
        if next(batches) % len(workload.shuffled) == 0:
            seconds = _now(workload.device) - start
            on_host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            referee.send((seconds, torch.cuda.max_memory_allocated() if workload.device == "cuda" else on_host))
            referee.recv()
            start = _now(workload.device)

    CONTESTANTS[name](workload, tick)


def compete(workload: Workload, names: list[str]) -> dict[str, list[tuple[float, int]]]:
    context, lines, processes = multiprocessing.get_context("spawn"), {}, []
    for name in names:
        lines[name], theirs = context.Pipe()
        processes.append(context.Process(target=_contend, args=(name, workload, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
    for line in lines.values():
        line.recv()  # warmed up
    rounds: dict[str, list[tuple[float, int]]] = {name: [] for name in names}
    for _ in range(workload.rounds):
        for name, line in lines.items():
            line.send("go")
            rounds[name].append(line.recv())
    for line, process in zip(lines.values(), processes, strict=True):
        line.send("done")
        process.join()
    return rounds


def _row(case: str, workload: Workload, rounds: dict[str, list[tuple[float, int]]], rate: float) -> str:
    seconds = {name: [each for each, _ in results] for name, results in rounds.items()}
    cells = [
        case,
        " / ".join(f"{len(workload.examples) / statistics.median(each):.1f}" for each in seconds.values()),
    ]
    for baseline in list(seconds)[:-1]:
        ratios = [theirs / own for theirs, own in zip(seconds[baseline], seconds["ours"], strict=True)]
        cells.append(f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    cells.append(f"{workload.flops / statistics.median(seconds['ours']) / rate:.0%}")
    cells.append(" / ".join(f"{results[-1][1] / 1e9:.1f}" for results in rounds.values()))
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder above FinNum, DROP and NewsNLI")
    parser.add_argument("--model", default="google-bert/bert-base-uncased", help="one with BERT's architecture")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", choices=("cpu", "cuda"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, help="multiplies the batches in a round: 1 on a CPU, 10 on a GPU")
    parser.add_argument("--only", default="", help="run the cases whose name has this in it")
    parser.add_argument("--against", nargs="*", default=["stock", "tuned"], choices=("stock", "tuned"))
    options = parser.parse_args()
    quieten()
    names, rate = [*options.against, "ours"], multiply_rate(options.device)
    print(f"{hardware.describe()}\n{options.model} on {options.device}; multiply rate {rate / 1e9:,.0f} GFLOP/s\n")
    header = ["case", f"examples/s: {' / '.join(names)}", *(f"× {name}" for name in options.against)]
    header += ["useful share of the multiply rate", "peak GB"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    scale = options.scale or (10 if options.device == "cuda" else 1)
    for case in (case for case in CASES if options.only in case):
        workload = make_workload(case, options.data, options.model, options.device, options.rounds, scale)
        print(_row(case, workload, compete(workload, names), rate), flush=True)


if __name__ == "__main__":
    main()
