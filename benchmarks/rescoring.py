"""Scoring a run with the fusion a second time, start-up included, beside an unpacked release.

python -m benchmarks.rescoring RELEASE data=finnum data.path=DIR model=tiny
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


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
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(code.resolve())}
    _, failed, usage = os.wait4(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL).pid, 0)
    if failed:
        sys.exit(f"{name} failed.")
    seconds, scores = time.perf_counter() - start, json.loads((folder / "metrics.json").read_text())
    shown = " | ".join(f"{100 * scores[f'val/{key}']:.2f}" for key in ("knnlm/top1_err0", "slips/auroc"))
    print(f"| {name} | {seconds:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {shown} |", flush=True)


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
