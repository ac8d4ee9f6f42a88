"""Scoring a run with the fusion a second time, start-up included, beside an unpacked release.

python -m benchmarks.rescoring RELEASE data=finnum data.path=DIR model=tiny
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.cost import cost_of


def evaluate(code: Path, name: str, folder: Path, *settings: str) -> None:
    command = [
        sys.executable,
        "-P",
        "-m",
        "numeracy",
        "evaluate",
        *settings,
        f"run_dir={folder}",
        "wandb.mode=disabled",
    ]
    cost = cost_of(command, os.environ | {"PYTHONPATH": str(code.resolve())})
    if cost.exit_code:
        sys.exit(f"{name} failed.")
    scores = json.loads((folder / "metrics.json").read_text())
    shown = " | ".join(f"{100 * scores[f'val/{key}']:.2f}" for key in ("knnlm/top1_err0", "slips/auroc"))
    print(f"| {name} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {shown} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("settings", nargs="+")
    options, ours = parser.parse_args(), Path(__file__).parent.parent
    print("| scoring | seconds | CPU seconds | validation top-1 | validation AUROC |")
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        for code, name, run in ((options.release, "the release", old), (ours, "now", new)):
            evaluate(code, f"{name}, first", run, "task=mnp", "knn.fusion=true", *options.settings)
            evaluate(code, f"{name}, second", run / "second", f"run={run}")
        evaluate(ours, "now, second, with another knn.tolerance", new / "third", f"run={new}", "knn.tolerance=30")
        evaluate(ours, "now, on the release's run", old / "third", f"run={old}")


if __name__ == "__main__":
    main()
