import importlib
from pathlib import Path

from numeracy.errors import UserError, did_you_mean

USAGE = """Usage: numeracy report RUN... [out=FILE ...] [baseline=RUN]

Prints the papers' tables from run folders, with 95% intervals and the published figures.

  RUN           a run folder, or any folder above runs
  out=FILE      also write FILE.html, FILE.md, FILE.tex or FILE.csv; repeat it for several
  baseline=RUN  test each run against this one, on the saved predictions; or a folder with one run a test set

  numeracy report runs out=report.html out=tables.tex
"""
WRITERS = {".html": "page", ".htm": "page", ".md": "markdown", ".tex": "latex", ".csv": "spreadsheet"}


def main(arguments: list[str]) -> None:
    paths, outs, baseline_paths = _parse(arguments)
    from numeracy.system.terminal import note
    from numeracy.workflows.report.runs.loading import load_runs
    from numeracy.workflows.report.sections.build import build
    from numeracy.workflows.report.writers.terminal import show

    baselines, unusable = load_runs(baseline_paths)
    if baseline_paths and not baselines:
        raise UserError("\n".join(["The baseline has no finished run.", *unusable]))
    runs, left_out = load_runs([*paths, *baseline_paths])
    if not runs:
        raise UserError("\n".join(["There is no finished run to report on.", *left_out]))
    report = build(runs, left_out, baselines)
    for out in outs:  # before printing, which a closed pipe would cut short
        importlib.import_module(f"numeracy.workflows.report.writers.{WRITERS[out.suffix.lower()]}").write(report, out)
    show(report)
    for out in outs:
        note(f"Wrote {out}")


def _parse(arguments: list[str]) -> tuple[list[Path], list[Path], list[Path]]:
    paths: list[Path] = []
    options: dict[str, list[Path]] = {"out": [], "baseline": []}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and key.lstrip("-") in options:
            if not value:
                raise UserError(f"{argument} needs a path. See --help.")
            options[key.lstrip("-")].append(Path(value).expanduser())
        elif equals and "/" not in key and not Path(argument).exists():
            raise UserError(f"Unknown setting '{key}'.{did_you_mean(key, options)} report takes out= and baseline=.")
        else:
            paths.append(Path(argument).expanduser())
    if not paths:
        raise UserError("Name a run folder, or a folder above runs: numeracy report runs")
    for out in options["out"]:
        if out.suffix.lower() not in WRITERS:
            raise UserError(f"out={out} must end in .html, .md, .tex or .csv, which chooses the format.")
        if out.is_dir() or any(parent.is_file() for parent in out.parents):
            raise UserError(f"out={out} is a folder, or lies under a file. Choose another name.")
    return paths, options["out"], options["baseline"]
