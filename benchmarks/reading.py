"""Reading, reframing, tokenising and checking invented headlines in Numeracy-600K's layout, or long passages.

python -m benchmarks.reading --rows 60000 600000
python -m benchmarks.reading --passages --rows 850 8500
"""

import argparse
import csv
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


def write_passages(path: Path, rows: int) -> None:
    """Rows of 20 KB, with about 450 numerals each."""
    generator = random.Random(0)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([" ".join(generator.choices(WORDS, k=3800))] for _ in range(rows))])


def prepare(path: Path, notation: str) -> tuple[float, float]:
    """Seconds and peak GB, for all that `train.py` does to the data before its first step."""
    from numeracy.datamodules.numeracy600k import Headlines
    from numeracy.datamodules.text import Text
    from numeracy.encoder.source import ModelSource

    tokenizer, start = ModelSource("google-bert/bert-base-uncased").tokenizer, time.perf_counter()
    kind, task = (Text, "mnp") if path.suffix == ".csv" else (Headlines, "qp")
    data = kind(path, task=task, tokenizer=tokenizer, notation=notation)
    for name in data.examples:
        _ = data.split(name).tokens.fingerprint
        data.fingerprint(name)
    data.audit()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[60_000, 600_000])
    parser.add_argument("--notation", default="digit")
    parser.add_argument("--passages", action="store_true", help="a CSV file of long passages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMERACY_CACHE"] = folder
        for rows in options.rows:
            write, name = (write_passages, "passages.csv") if options.passages else (write_headlines, "headlines.json")
            write(path := Path(folder, name), rows)
            for run in ("first run", "second run"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    seconds, peak = fresh.submit(prepare, path, options.notation).result()
                print(f"{rows:,} rows, {run}: {seconds:.1f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
