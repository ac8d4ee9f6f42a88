"""kNN accuracy against the size of a datastore, and what the approximate index costs on its real keys.

python -m benchmarks.datastore_size DATASTORE --plot size.png

A twentieth of the passages is held out as queries. Passages with one wording stay together.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from numeracy import search
from numeracy.datastore.read import Datastore
from numeracy.knnlm.ranking import Candidates, Mixture, best
from numeracy.metrics.numerals import hits

# name: (index into TOLERANCES, index into TOPS)
SCORES = {
    "top-1, exact": (0, 0),
    "top-1, within 10%": (1, 0),
    "top-10, exact": (0, 3),
    "top-10, within 10%": (1, 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datastore", type=Path, help="one with a single corpus")
    parser.add_argument("--plot", type=Path, required=True)
    options = parser.parse_args()
    datastore = Datastore([options.datastore])
    (segment,) = datastore.segments
    keys, (numerals, numeral_of_key) = segment.keys("mask"), datastore.numerals
    # Hashes are as good as a shuffle, and each smaller datastore lies within the larger ones.
    wording = datastore.wordings[segment.passage]
    held_out = wording % 20 == 0
    queries, stored = np.flatnonzero(held_out), np.flatnonzero(~held_out)
    stored = stored[np.argsort(wording[stored], kind="stable")]
    candidates, mixture = Candidates([], numerals, numeral_of_key), Mixture()
    accepted = candidates.accepted([numerals[index] for index in numeral_of_key[queries]])

    def accuracy(found: search.Neighbours) -> list[float]:
        ranked = best(*candidates.mix(candidates.of_key[stored[found.ids]], found.distances, None, mixture))
        shares = hits(ranked, accepted).mean(0)
        return [100 * shares[cell] for cell in SCORES.values()]

    def show(name: str, scores: list[float]) -> None:
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} |")

    print(f"{len(queries):,} queries of {datastore.count:,} keys\n| keys | {' | '.join(SCORES)} |")
    sizes, curves = [len(stored) // 2**halvings for halvings in range(7, -1, -1)], []
    for size in sizes:
        exact = search.open_exact(keys[stored[:size]], None, "auto", torch.device("cpu")).search(
            keys[queries], mixture.k
        )
        curves.append(accuracy(exact))
        show(f"{size:,}", curves[-1])
    with tempfile.TemporaryDirectory() as folder:
        search.write_approximate_index(keys[stored], path := Path(folder, "index"))
        found = search.open_approximate(keys[stored], path).search(keys[queries], mixture.k)
    show(f"{len(stored):,}, approximate, recall {search.recall(found, exact):.3f}", accuracy(found))
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(sizes, curves, marker="o", label=list(SCORES))
    axes.set(xlabel="keys in the datastore", ylabel="kNN accuracy (%)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(options.plot, dpi=110)


if __name__ == "__main__":
    main()
