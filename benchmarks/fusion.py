"""The fusion's cost for one query as the datastore grows, beside an unpacked release. Keys and passages are synthetic.

python -m benchmarks.fusion RELEASE --counts 5000 52000 523000

A query's cost is its evidence and the network, in CPU time. The search by embedding is `benchmarks.scale`'s.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks import synthetic_keys
from numeracy.datastore.manifest import Manifest, Recipe
from numeracy.datastore.write import Addition
from numeracy.text.examples import Example
from numeracy.text.notations import get_notation
from numeracy.text.styles import Style

QUERIES, WORDS, VOCABULARY = 200, 18, 100_000
SHARED = """
import json, sys, time, numpy as np
from numeracy.datastore.read import Datastore
from numeracy.datastore.retrieve import Retriever
store, vocabulary = Datastore([sys.argv[1]], verify=False), [str(n) for n in range(900)]
examples = [Example(text, "", span=tuple(span)) for text, span in json.load(open(sys.argv[2]))]
keys, lm = np.load(sys.argv[3]), np.log(np.random.default_rng(0).dirichlet(np.ones(900), len(examples)))
{}
times = []
for _ in range(3):
    start = time.process_time()
    for query in queries:
        belief(query)
    times.append(time.process_time() - start)
print(1000 * min(times) / len(queries))
"""
THEN = "from numeracy.examples import Example" + SHARED.format("""
from numeracy.forecast.forecaster import Forecaster
from numeracy.fusion.features import describe
from numeracy.fusion.network import Scorer
forecaster = Forecaster(Retriever(store), vocabulary, 1, None, False, [])
queries = list(forecaster.queries(examples, keys, lm))
forecaster.scorer = Scorer(describe(forecaster.evidence, queries[0]).features.shape[1], keys.shape[1]).eval()
belief = forecaster.beliefs
""")
NOW = "from numeracy.text.examples import Example" + SHARED.format("""
from numeracy.knnlm.forecaster import Forecaster
from numeracy.knnlm.network import Scorer
from numeracy.knnlm.queries import own_passages
forecaster = Forecaster(Retriever(store), vocabulary, without=[])
queries = list(forecaster.search(examples, own_passages(examples), keys, lm))
forecaster.scorer = Scorer(forecaster.evidence.describe(queries[0]).features.shape[1], keys.shape[1]).eval()
belief = forecaster.belief
""")


def passages(count: int, seed: int) -> list[Example]:
    """Words of Zipf-distributed frequency, a fifth of them capitalised, around a log-normal numeral."""
    generator, shares = np.random.default_rng(seed), 1 / np.arange(1, VOCABULARY + 1)
    names = [f"{'W' if rank % 5 == 4 else 'w'}{rank}" for rank in range(VOCABULARY)]
    rows, examples = generator.choice(VOCABULARY, (count, WORDS), p=shares / shares.sum()).tolist(), []
    for row, value in zip(rows, generator.lognormal(3, 2, count).round(1).tolist(), strict=True):
        left, right = (" ".join(names[word] for word in side) for side in (row[: WORDS // 2], row[WORDS // 2 :]))
        examples.append(Example(f"{left} {value} {right}", "", span=(len(left) + 1, len(f"{left} {value}"))))
    return examples


def build(folder: Path, keys: np.ndarray) -> None:
    """In format 1, which the release reads too."""
    recipe = Recipe("none", "original", "", "", 1, ["mask"], keys.shape[1])
    addition = Addition(
        folder, recipe, get_notation("original"), Style(), "synthetic", passages(len(keys), 0), "", "32"
    )
    addition.commit_keys({"mask": keys})
    manifest = Manifest.load(folder)
    manifest.segments[0].style = {}
    content = {"format": 1, "count": manifest.count, "fingerprint": manifest.fingerprint, **asdict(manifest)}
    del content["segments"][0]["style"]
    (folder / "manifest.json").write_text(json.dumps(content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[5_000, 52_000, 523_000])
    parser.add_argument("--width", type=int, default=synthetic_keys.WIDTH, help="768 takes 7 GB of disk for a while")
    options = parser.parse_args()
    print("| keys | the release, ms a query | now |")
    with tempfile.TemporaryDirectory() as scratch:
        texts, queries = Path(scratch, "queries.json"), Path(scratch, "queries.npy")
        texts.write_text(json.dumps([(example.text, example.span) for example in passages(QUERIES, 1)]))
        np.save(queries, synthetic_keys.queries(QUERIES)[:, : options.width])
        keys = synthetic_keys.keys(max(options.counts), Path(scratch))
        for count in options.counts:
            build(store := Path(scratch, str(count)), keys[:count, : options.width])
            costs = []
            for code, script in ((options.release, THEN), (Path(__file__).parent.parent, NOW)):
                command = [sys.executable, "-P", "-c", script, str(store), str(texts), str(queries)]
                environment = os.environ | {"PYTHONPATH": str(code.resolve()), "OMP_NUM_THREADS": "1"}
                costs.append(float(subprocess.check_output(command, env=environment)))
            print(f"| {count:,} | {costs[0]:.1f} | {costs[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
