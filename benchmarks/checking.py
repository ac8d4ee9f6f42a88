"""Time and memory of `numeracy check`, start-up included, on documents of invented sentences.

python -m benchmarks.checking RUN --numerals 1000 10000
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.cost import cost_of
from numeracy import find_numerals

SENTENCES = (Path(__file__).parent.parent / "datamodules" / "demo.txt").read_text().splitlines()


def write_document(path: Path, numerals: int, separator: str) -> None:
    generator, sentences = random.Random(0), []
    while numerals > 0:
        sentences.append(generator.choice(SENTENCES))
        numerals -= len(find_numerals(sentences[-1]))
    path.write_text(separator.join(sentences))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--numerals", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--one-line", action="store_true", help="the worst case: every passage is as long as can be")
    options = parser.parse_args()
    for numerals in options.numerals:
        with tempfile.TemporaryDirectory() as folder:
            document, report = Path(folder, "document.txt"), Path(folder, "report.json")
            write_document(document, numerals, " " if options.one_line else "\n")
            command = [sys.executable, "-m", "numeracy", "check", f"run={options.run}", str(document), f"out={report}"]
            cost, count = cost_of(command), json.loads(report.read_text())["numerals"]
            print(f"{count:,} numerals: {cost.seconds:.1f} s, {cost.peak_gb:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
