"""Reading, reframing, tokenising and checking invented headlines in Numeracy-600K's layout.

python -m benchmarks.reading --rows 60000 600000
"""

import argparse
import json
import multiprocessing
import os
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from numeracy.text.numerals import magnitude

WORDS = (Path(__file__).parent.parent / "datamodules" / "demo.txt").read_text().split()


def write_headlines(path: Path, rows: int) -> None:
    generator = random.Random(0)
    with path.open("w") as file:
        for index in range(rows):
            before, after = (" ".join(generator.choices(WORDS, k=5)) for _ in range(2))
            number = str(int(10 ** generator.uniform(0, 5)))
            row = {
                "id": index,
                "title": f"{before} {number} {after}",
                "publish_date": "20150101",
                "number": number,
            }
            marks = {"offset": len(before) + 1, "length": len(number), "magnitude": magnitude(number)}
            file.write(("," if index else "[") + json.dumps(row | marks))
        file.write("]")


def prepare(path: Path, notation: str) -> tuple[float, float]:
    """Seconds and peak GB, for all that `train.py` does to the data before its first step."""
    from numeracy.datamodules.numeracy600k import Headlines
    from numeracy.encoder.source import ModelSource

    tokenizer, start = ModelSource("google-bert/bert-base-uncased").tokenizer, time.perf_counter()
    data = Headlines(path, task="qp", tokenizer=tokenizer, notation=notation)
    for name in data.examples:
        data.split(name)
        data.fingerprint(name)
    data.audit()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[60_000, 600_000])
    parser.add_argument("--notation", default="digit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMERACY_CACHE"] = folder
        for rows in options.rows:
            write_headlines(path := Path(folder, "headlines.json"), rows)
            for run in ("first run", "second run"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    seconds, peak = fresh.submit(prepare, path, options.notation).result()
                print(f"{rows:,} rows, {run}: {seconds:.1f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
